librdmabench_a_SOURCES += \
	src/ctrl/channel.c \
	src/ctrl/channel.h \
	src/ctrl/cm.c \
	src/ctrl/cm.h \
	src/ctrl/connect.c \
	src/ctrl/connect.h \
	src/ctrl/greeting.c \
	src/ctrl/greeting.h \
	src/ctrl/hello.c \
	src/ctrl/hello.h \
	src/ctrl/iwarp_cm.c \
	src/ctrl/iwarp_cm.h \
	src/ctrl/key.c \
	src/ctrl/key.h \
	src/ctrl/listen.c \
	src/ctrl/listen.h \
	src/ctrl/messages.c \
	src/ctrl/messages.h \
	src/ctrl/over_qp.c \
	src/ctrl/over_qp.h \
	src/ctrl/over_tcp.c \
	src/ctrl/over_tcp.h \
	src/ctrl/port_list.c \
	src/ctrl/port_list.h \
	src/ctrl/tlv.c \
	src/ctrl/tlv.h \
	src/ctrl/transport.h
