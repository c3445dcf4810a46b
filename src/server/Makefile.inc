librdmabench_a_SOURCES += \
	src/server/client_conn.c \
	src/server/log.c \
	src/server/log.h \
	src/server/port_lister.c \
	src/server/port_lister.h \
	src/server/server.c \
	src/server/server.h \
	src/server/state.h
