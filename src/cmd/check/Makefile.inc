librdmabench_a_SOURCES += \
	src/cmd/check/check.c \
	src/cmd/check/check.h \
	src/cmd/check/findings.c \
	src/cmd/check/findings.h \
	src/cmd/check/gpus.c \
	src/cmd/check/host.c \
	src/cmd/check/path.c \
	src/cmd/check/ports.c
