librdmabench_a_SOURCES += \
	src/conclude/mesh.h \
	src/conclude/mesh_causes.c \
	src/conclude/mesh_print.c \
	src/conclude/mesh_survey.c \
	src/conclude/mesh_survey.h
