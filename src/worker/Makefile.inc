librdmabench_a_SOURCES += \
	src/worker/progress.c \
	src/worker/progress.h \
	src/worker/setup.c \
	src/worker/setup.h \
	src/worker/thread.c \
	src/worker/thread.h \
	src/worker/transfers.c \
	src/worker/transfers.h \
	src/worker/workers.c \
	src/worker/workers.h
