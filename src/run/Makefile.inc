librdmabench_a_SOURCES += \
	src/run/path_group.c \
	src/run/path_group.h \
	src/run/rails.c \
	src/run/rails.h \
	src/run/runner.c \
	src/run/runner.h
