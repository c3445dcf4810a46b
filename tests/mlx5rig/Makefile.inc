if HAVE_MLX5RIG
check_PROGRAMS += tests/mlx5rig/libmlx5rig.so tests/mlx5rig/floor tests/mlx5rig/selftest tests/mlx5rig/doorbells
endif

tests_mlx5rig_libmlx5rig_so_SOURCES = \
	tests/mlx5rig/card.c tests/mlx5rig/cm.c tests/mlx5rig/cm_address.c tests/mlx5rig/cm_connect.c \
	tests/mlx5rig/cm_events.h tests/mlx5rig/cqe.c tests/mlx5rig/device.c tests/mlx5rig/events.c \
	tests/mlx5rig/files.c tests/mlx5rig/hooks.c tests/mlx5rig/host.c tests/mlx5rig/memory.c \
	tests/mlx5rig/methods.c tests/mlx5rig/objects.c tests/mlx5rig/port.c tests/mlx5rig/qp.c \
	tests/mlx5rig/queues.c tests/mlx5rig/receive.c tests/mlx5rig/registers.c tests/mlx5rig/report.c \
	tests/mlx5rig/requester.c tests/mlx5rig/responder.c tests/mlx5rig/rig.h tests/mlx5rig/settings.c \
	tests/mlx5rig/store.c tests/mlx5rig/sysfs.c tests/mlx5rig/transitions.c tests/mlx5rig/trap.c \
	tests/mlx5rig/uverbs.c tests/mlx5rig/wqe.c \
	tests/mlx5rig/efa/complete.c tests/mlx5rig/efa/device.c tests/mlx5rig/efa/efa.h tests/mlx5rig/efa/execute.c \
	tests/mlx5rig/efa/queues.c
tests_mlx5rig_libmlx5rig_so_CFLAGS = $(AM_CFLAGS) -U_FORTIFY_SOURCE -fno-strict-aliasing -fPIC -fvisibility=hidden
tests_mlx5rig_libmlx5rig_so_LDFLAGS = -shared -Wl,-Bsymbolic,-z,now
tests_mlx5rig_libmlx5rig_so_LDADD =

tests_mlx5rig_floor_SOURCES = tests/mlx5rig/floor.c tests/mlx5rig/loopback.h
tests_mlx5rig_floor_CFLAGS = $(AM_CFLAGS) -fno-strict-aliasing
tests_mlx5rig_floor_LDADD = -lmlx5 -libverbs

tests_mlx5rig_selftest_SOURCES = tests/mlx5rig/selftest.c tests/mlx5rig/loopback.h
tests_mlx5rig_selftest_CFLAGS = $(AM_CFLAGS) -fno-strict-aliasing
tests_mlx5rig_selftest_LDADD = -lmlx5 -libverbs

tests_mlx5rig_doorbells_SOURCES = tests/mlx5rig/doorbells.c tests/mlx5rig/loopback.h
tests_mlx5rig_doorbells_CFLAGS = $(AM_CFLAGS) -fno-strict-aliasing
tests_mlx5rig_doorbells_LDADD = -lmlx5 -libverbs
