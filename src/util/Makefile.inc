librdmabench_a_SOURCES += \
	src/util/address.c \
	src/util/address.h \
	src/util/barriers.h \
	src/util/base.h \
	src/util/buffer.c \
	src/util/buffer.h \
	src/util/cgroup.c \
	src/util/cgroup.h \
	src/util/clock.c \
	src/util/clock.h \
	src/util/entropy.h \
	src/util/error.c \
	src/util/error.h \
	src/util/latch.h \
	src/util/save.c \
	src/util/save.h \
	src/util/sysfs.c \
	src/util/sysfs.h \
	src/util/text.c \
	src/util/text.h \
	src/util/topology.c \
	src/util/topology.h \
	src/util/units.c \
	src/util/units.h \
	src/util/wait.c \
	src/util/wait.h
