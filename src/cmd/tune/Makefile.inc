librdmabench_a_SOURCES += \
	src/cmd/tune/search.c \
	src/cmd/tune/search.h \
	src/cmd/tune/tune.c \
	src/cmd/tune/tune.h
