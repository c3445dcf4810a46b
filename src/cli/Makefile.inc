librdmabench_a_SOURCES += \
	src/cli/args.c \
	src/cli/args.h \
	src/cli/chart.c \
	src/cli/chart.h \
	src/cli/cmdline.c \
	src/cli/cmdline.h \
	src/cli/commands.c \
	src/cli/commands.h \
	src/cli/help.c \
	src/cli/help.h \
	src/cli/options.c \
	src/cli/options.h \
	src/cli/plan_file.c \
	src/cli/plan_file.h \
	src/cli/terminal.c \
	src/cli/terminal.h
