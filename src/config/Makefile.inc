librdmabench_a_SOURCES += \
	src/config/bounds.c \
	src/config/bounds.h \
	src/config/capabilities.c \
	src/config/capabilities.h \
	src/config/in_force.c \
	src/config/in_force.h \
	src/config/layout.c \
	src/config/layout.h \
	src/config/mix.c \
	src/config/mix.h \
	src/config/negotiate.c \
	src/config/negotiate.h \
	src/config/point.c \
	src/config/point.h \
	src/config/settings.c \
	src/config/settings.def \
	src/config/settings.h \
	src/config/sweep.c \
	src/config/sweep.h \
	src/config/test_sweep.c \
	src/config/test_sweep.h \
	src/config/tests.c \
	src/config/tests.h \
	src/config/transports.c \
	src/config/transports.h \
	src/config/validate.c \
	src/config/validate.h
