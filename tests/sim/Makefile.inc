check_PROGRAMS += tests/sim/libsimnic.so tests/sim/libsimclock.so tests/sim/floor
EXTRA_DIST += tests/sim/README.md

tests_sim_libsimnic_so_SOURCES = \
	tests/sim/builder.c tests/sim/cm.h tests/sim/cm_connect.c tests/sim/cm_id.c tests/sim/cq.c \
	tests/sim/device.c tests/sim/engine.c tests/sim/link.c tests/sim/memory.c tests/sim/node.c \
	tests/sim/qp.c tests/sim/receive.c tests/sim/report.c tests/sim/send.c tests/sim/simnic.h \
	tests/sim/transfer.c
tests_sim_libsimnic_so_CFLAGS = $(AM_CFLAGS) -fPIC -pthread
tests_sim_libsimnic_so_LDFLAGS = -shared

tests_sim_libsimclock_so_SOURCES = \
	tests/sim/clock/clock.h tests/sim/clock/counter.c tests/sim/clock/hooks.h tests/sim/clock/read.c \
	tests/sim/clock/schedule.c tests/sim/clock/settings.c tests/sim/clock/sleep.c tests/sim/clock/spin.c
tests_sim_libsimclock_so_CFLAGS = $(AM_CFLAGS) -fPIC -pthread -ftls-model=initial-exec
tests_sim_libsimclock_so_LDFLAGS = -shared

tests_sim_floor_SOURCES = tests/sim/floor.c
tests_sim_floor_LDADD = -libverbs

if HAVE_CMOCKA
check_PROGRAMS += tests/sim/selftest
tests_sim_selftest_SOURCES = tests/sim/selftest.c
tests_sim_selftest_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS)
tests_sim_selftest_LDADD = -lrdmacm -libverbs $(CMOCKA_LIBS)
endif
