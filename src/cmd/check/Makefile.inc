librdmabench_a_SOURCES += \
	src/cmd/check/check.c \
	src/cmd/check/check.h \
	src/cmd/check/host.c \
	src/cmd/check/parts.h \
	src/cmd/check/path.c \
	src/cmd/check/ports.c \
	src/cmd/check/verdict.c \
	src/cmd/check/verdict.h
