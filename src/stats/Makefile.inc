librdmabench_a_SOURCES += \
	src/stats/counters.c \
	src/stats/counters.def \
	src/stats/counters.h \
	src/stats/histogram.c \
	src/stats/histogram.h \
	src/stats/side_stats.c \
	src/stats/side_stats.h \
	src/stats/spread.c \
	src/stats/spread.h
