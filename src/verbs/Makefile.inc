librdmabench_a_SOURCES += \
	src/verbs/addresses.c \
	src/verbs/addresses.h \
	src/verbs/counters.c \
	src/verbs/counters.h \
	src/verbs/device.c \
	src/verbs/device.h \
	src/verbs/mcast.c \
	src/verbs/mcast.h \
	src/verbs/mr.c \
	src/verbs/mr.h \
	src/verbs/path.c \
	src/verbs/path.h \
	src/verbs/port.c \
	src/verbs/port.h \
	src/verbs/probe.c \
	src/verbs/probe.h \
	src/verbs/queues.c \
	src/verbs/queues.h \
	src/verbs/rlimits.c \
	src/verbs/rlimits.h \
	src/verbs/scatter_to_cqe.c \
	src/verbs/scatter_to_cqe.h
