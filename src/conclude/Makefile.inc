librdmabench_a_SOURCES += \
	src/conclude/cliff.c \
	src/conclude/conclude.c \
	src/conclude/conclude.h \
	src/conclude/curve.c \
	src/conclude/curve.h \
	src/conclude/knee.c \
	src/conclude/limit.c \
	src/conclude/limit.h \
	src/conclude/load.c \
	src/conclude/mesh.h \
	src/conclude/mesh_causes.c \
	src/conclude/mesh_print.c \
	src/conclude/mesh_survey.c \
	src/conclude/mesh_survey.h \
	src/conclude/paths.c \
	src/conclude/rnr.c
