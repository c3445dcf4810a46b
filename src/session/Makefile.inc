librdmabench_a_SOURCES += \
	src/session/client.c \
	src/session/client.h \
	src/session/connect_qps.c \
	src/session/connect_qps.h \
	src/session/find_path.c \
	src/session/find_path.h \
	src/session/handshake.c \
	src/session/handshake.h \
	src/session/interval.c \
	src/session/interval.h \
	src/session/notes.c \
	src/session/notes.h \
	src/session/observer.c \
	src/session/observer.h \
	src/session/per_qp.c \
	src/session/per_qp.h \
	src/session/point_run.c \
	src/session/point_run.h \
	src/session/point_wait.c \
	src/session/point_wait.h \
	src/session/result.c \
	src/session/result.h \
	src/session/verified.c \
	src/session/verified.h
