librdmabench_a_SOURCES += \
	src/launch/launch.h
