librdmabench_a_SOURCES += \
	src/cmd/devices/devices.c \
	src/cmd/devices/devices.h \
	src/cmd/devices/survey.c \
	src/cmd/devices/survey.h
