librdmabench_a_SOURCES += \
	src/results/conclude/bad_links.c \
	src/results/conclude/bad_links.h \
	src/results/conclude/cliff.c \
	src/results/conclude/conclude.c \
	src/results/conclude/conclude.h \
	src/results/conclude/curve.c \
	src/results/conclude/curve.h \
	src/results/conclude/knee.c \
	src/results/conclude/limit.c \
	src/results/conclude/limit.h \
	src/results/conclude/load.c \
	src/results/conclude/mesh.h \
	src/results/conclude/mesh_causes.c \
	src/results/conclude/mesh_print.c \
	src/results/conclude/mesh_survey.c \
	src/results/conclude/mesh_survey.h \
	src/results/conclude/paths.c \
	src/results/conclude/rnr.c \
	src/results/conclude/transfers.c
