librdmabench_a_SOURCES += \
	src/perftest/args.c \
	src/perftest/args.h \
	src/perftest/banner.c \
	src/perftest/banner.h \
	src/perftest/client.c \
	src/perftest/counters.c \
	src/perftest/counters.h \
	src/perftest/figures.c \
	src/perftest/figures.h \
	src/perftest/flags.c \
	src/perftest/flags.h \
	src/perftest/json.c \
	src/perftest/json.h \
	src/perftest/merge.c \
	src/perftest/merge.h \
	src/perftest/perftest.c \
	src/perftest/perftest.h \
	src/perftest/printer.c \
	src/perftest/printer.h \
	src/perftest/roles.h \
	src/perftest/rows.c \
	src/perftest/rows.h \
	src/perftest/server.c \
	src/perftest/translate.c \
	src/perftest/translate.h \
	src/perftest/usage.c \
	src/perftest/usage.h
