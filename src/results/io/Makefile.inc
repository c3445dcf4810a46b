librdmabench_a_SOURCES += \
	src/results/io/csv_write.c \
	src/results/io/csv_write.h \
	src/results/io/files.c \
	src/results/io/files.h \
	src/results/io/json.c \
	src/results/io/json.h \
	src/results/io/out_file.c \
	src/results/io/out_file.h \
	src/results/io/prometheus.c \
	src/results/io/prometheus.h
