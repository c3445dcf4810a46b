librdmabench_a_SOURCES += \
	src/results/io/cell_text.c \
	src/results/io/cell_text.h \
	src/results/io/csv_read.c \
	src/results/io/csv_read.h \
	src/results/io/csv_write.c \
	src/results/io/csv_write.h \
	src/results/io/files.c \
	src/results/io/files.h \
	src/results/io/json.c \
	src/results/io/json.h \
	src/results/io/out_file.c \
	src/results/io/out_file.h \
	src/results/io/prometheus.c \
	src/results/io/prometheus.h \
	src/results/io/replace.c \
	src/results/io/replace.h \
	src/results/io/row_file.c \
	src/results/io/row_file.h \
	src/results/io/row_wire.c \
	src/results/io/row_wire.h
