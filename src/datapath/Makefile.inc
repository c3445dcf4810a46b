librdmabench_a_SOURCES += \
	src/datapath/credits.c \
	src/datapath/credits.h \
	src/datapath/fast_loops.c \
	src/datapath/fast_loops.h \
	src/datapath/pacer.c \
	src/datapath/pacer.h \
	src/datapath/pattern.c \
	src/datapath/pattern.h \
	src/datapath/poll.h \
	src/datapath/post.h \
	src/datapath/post_mode.h \
	src/datapath/qp_ctx.h \
	src/datapath/round.c \
	src/datapath/round.h \
	src/datapath/slow_path.c \
	src/datapath/slow_path.h \
	src/datapath/verify.c \
	src/datapath/verify.h \
	src/datapath/wc_errors.c \
	src/datapath/wc_errors.h \
	src/datapath/wr.c \
	src/datapath/wr.h
