librdmabench_a_SOURCES += \
	src/cmd/csv_read/axes.c \
	src/cmd/csv_read/axes.h \
	src/cmd/csv_read/csv_reader.c \
	src/cmd/csv_read/csv_reader.h \
	src/cmd/csv_read/date.c \
	src/cmd/csv_read/date.h \
	src/cmd/csv_read/figure.c \
	src/cmd/csv_read/figure.h \
	src/cmd/csv_read/header.c \
	src/cmd/csv_read/header.h \
	src/cmd/csv_read/intern_table.c \
	src/cmd/csv_read/intern_table.h \
	src/cmd/csv_read/keys.c \
	src/cmd/csv_read/keys.h \
	src/cmd/csv_read/list.c \
	src/cmd/csv_read/list.h \
	src/cmd/csv_read/number.c \
	src/cmd/csv_read/number.h \
	src/cmd/csv_read/reader.c \
	src/cmd/csv_read/reader.h \
	src/cmd/csv_read/repeat_set.c \
	src/cmd/csv_read/repeat_set.h \
	src/cmd/csv_read/results.c \
	src/cmd/csv_read/results.h \
	src/cmd/csv_read/swept.c \
	src/cmd/csv_read/swept.h
