librdmabench_a_SOURCES += \
	src/cmd/watch/metrics.c \
	src/cmd/watch/metrics.h \
	src/cmd/watch/path_log.c \
	src/cmd/watch/path_log.h \
	src/cmd/watch/peers.c \
	src/cmd/watch/peers.h \
	src/cmd/watch/prober.c \
	src/cmd/watch/prober.h \
	src/cmd/watch/watch.c \
	src/cmd/watch/watch.h
