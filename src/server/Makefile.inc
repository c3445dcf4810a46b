librdmabench_a_SOURCES += \
	src/server/client_conn.c \
	src/server/echo.c \
	src/server/echo.h \
	src/server/log.c \
	src/server/log.h \
	src/server/server.c \
	src/server/server.h \
	src/server/sharing.c \
	src/server/sharing.h \
	src/server/state.h
