librdmabench_a_SOURCES += \
	src/cli/ambiguous.c \
	src/cli/ambiguous.h \
	src/cli/args.c \
	src/cli/args.h \
	src/cli/chart.c \
	src/cli/chart.h \
	src/cli/cmdline.c \
	src/cli/cmdline.h \
	src/cli/commands.c \
	src/cli/commands.h \
	src/cli/dry_run.c \
	src/cli/dry_run.h \
	src/cli/help.c \
	src/cli/help.h \
	src/cli/option_values.c \
	src/cli/options.c \
	src/cli/options.h \
	src/cli/plan_file.c \
	src/cli/plan_file.h \
	src/cli/terminal.c \
	src/cli/terminal.h \
	src/cli/terminal_lines.c \
	src/cli/terminal_lines.h
