librdmabench_a_SOURCES += \
	src/sweep/analysis.c \
	src/sweep/analysis.h \
	src/sweep/background.c \
	src/sweep/background.h \
	src/sweep/exit_status.c \
	src/sweep/exit_status.h \
	src/sweep/gate.c \
	src/sweep/gate.h \
	src/sweep/paths.c \
	src/sweep/paths.h \
	src/sweep/rail_pairing.c \
	src/sweep/rail_pairing.h \
	src/sweep/rails.c \
	src/sweep/rails.h \
	src/sweep/repeats.c \
	src/sweep/repeats.h \
	src/sweep/runner.c \
	src/sweep/runner.h \
	src/sweep/test_sweep.c \
	src/sweep/test_sweep.h \
	src/sweep/thresholds.c \
	src/sweep/thresholds.h
