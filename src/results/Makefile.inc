librdmabench_a_SOURCES += \
	src/results/axes.c \
	src/results/axes.h \
	src/results/columns.c \
	src/results/columns.def \
	src/results/columns.h \
	src/results/figures.c \
	src/results/figures.h \
	src/results/gate.c \
	src/results/gate.h \
	src/results/match.c \
	src/results/match.h \
	src/results/message_counts.c \
	src/results/message_counts.h \
	src/results/recorder.c \
	src/results/recorder.h \
	src/results/repeats.c \
	src/results/repeats.h \
	src/results/row.c \
	src/results/row.h \
	src/results/store.c \
	src/results/store.h \
	src/results/thresholds.c \
	src/results/thresholds.h
