librdmabench_a_SOURCES += \
	src/session/client.c \
	src/session/client.h \
	src/session/connect_qps.c \
	src/session/connect_qps.h \
	src/session/connect_test.c \
	src/session/connect_test.h \
	src/session/handshake.c \
	src/session/handshake.h \
	src/session/observer.c \
	src/session/observer.h \
	src/session/parts.c \
	src/session/parts.h \
	src/session/per_qp.c \
	src/session/per_qp.h \
	src/session/point_run.c \
	src/session/point_run.h \
	src/session/point_wait.c \
	src/session/point_wait.h \
	src/session/register_test.c \
	src/session/register_test.h \
	src/session/result.c \
	src/session/result.h \
	src/session/setup_times.c \
	src/session/setup_times.h
