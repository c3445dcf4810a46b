librdmabench_a_SOURCES += \
	src/cmd/report/answers.c \
	src/cmd/report/answers.h \
	src/cmd/report/bars.c \
	src/cmd/report/charts.h \
	src/cmd/report/curves.c \
	src/cmd/report/differences.c \
	src/cmd/report/heat.c \
	src/cmd/report/heat.h \
	src/cmd/report/html.c \
	src/cmd/report/html.h \
	src/cmd/report/latency.c \
	src/cmd/report/maps.c \
	src/cmd/report/mesh_map.c \
	src/cmd/report/mesh_map.h \
	src/cmd/report/plot.c \
	src/cmd/report/plot.h \
	src/cmd/report/report.c \
	src/cmd/report/report.h \
	src/cmd/report/scale.c \
	src/cmd/report/scale.h \
	src/cmd/report/section.c \
	src/cmd/report/section.h \
	src/cmd/report/setup.c \
	src/cmd/report/setup.h \
	src/cmd/report/tables.c \
	src/cmd/report/tables.h \
	src/cmd/report/timeline.c
