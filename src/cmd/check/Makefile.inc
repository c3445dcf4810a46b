librdmabench_a_SOURCES += \
	src/cmd/check/cards.c \
	src/cmd/check/check.c \
	src/cmd/check/check.h \
	src/cmd/check/expect.c \
	src/cmd/check/expect.h \
	src/cmd/check/findings.c \
	src/cmd/check/findings.h \
	src/cmd/check/fleet.c \
	src/cmd/check/fleet.h \
	src/cmd/check/host.c \
	src/cmd/check/inspect.h \
	src/cmd/check/loopback.c \
	src/cmd/check/path.c \
	src/cmd/check/ports.c \
	src/cmd/check/verdict.c \
	src/cmd/check/verdict.h
