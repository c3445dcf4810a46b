librdmabench_a_SOURCES += \
	src/datapath/commands.c \
	src/datapath/commands.h \
	src/datapath/general.c \
	src/datapath/general.h \
	src/datapath/loops.c \
	src/datapath/loops.def \
	src/datapath/loops.h \
	src/datapath/pacer.c \
	src/datapath/pacer.h \
	src/datapath/pattern.c \
	src/datapath/pattern.h \
	src/datapath/poll.h \
	src/datapath/post.h \
	src/datapath/qp_ctx.h \
	src/datapath/qp_names.c \
	src/datapath/qp_names.h \
	src/datapath/round.c \
	src/datapath/round.h \
	src/datapath/verify.c \
	src/datapath/verify.h \
	src/datapath/wc_errors.c \
	src/datapath/wc_errors.h \
	src/datapath/wr.c \
	src/datapath/wr.h
