librdmabench_a_SOURCES += \
	src/results/analysis.c \
	src/results/analysis.h \
	src/results/columns.c \
	src/results/columns.def \
	src/results/columns.h \
	src/results/exit_status.c \
	src/results/exit_status.h \
	src/results/figures.c \
	src/results/figures.h \
	src/results/gate.c \
	src/results/gate.h \
	src/results/message_counts.c \
	src/results/message_counts.h \
	src/results/repeats.c \
	src/results/repeats.h \
	src/results/row.c \
	src/results/row.h \
	src/results/thresholds.c \
	src/results/thresholds.h
