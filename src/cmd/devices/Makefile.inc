librdmabench_a_SOURCES += \
	src/cmd/devices/devices.c \
	src/cmd/devices/devices.h \
	src/cmd/devices/gpus.c \
	src/cmd/devices/gpus.h \
	src/cmd/devices/json.c \
	src/cmd/devices/json.h \
	src/cmd/devices/survey.c \
	src/cmd/devices/survey.h
