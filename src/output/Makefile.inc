librdmabench_a_SOURCES += \
	src/output/chart.c \
	src/output/chart.h \
	src/output/columns.c \
	src/output/columns.h \
	src/output/csv.c \
	src/output/csv.h \
	src/output/figures.c \
	src/output/figures.h \
	src/output/files.c \
	src/output/files.h \
	src/output/json.c \
	src/output/json.h \
	src/output/message_counts.c \
	src/output/message_counts.h \
	src/output/out_file.c \
	src/output/out_file.h \
	src/output/prometheus.c \
	src/output/prometheus.h \
	src/output/row.c \
	src/output/row.h
