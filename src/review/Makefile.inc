librdmabench_a_SOURCES += \
	src/review/axes.c \
	src/review/axes.h \
	src/review/date.c \
	src/review/date.h \
	src/review/figure.c \
	src/review/figure.h \
	src/review/header.c \
	src/review/header.h \
	src/review/keys.c \
	src/review/keys.h \
	src/review/list.c \
	src/review/list.h \
	src/review/number.c \
	src/review/number.h \
	src/review/outcome.c \
	src/review/outcome.h \
	src/review/pool.c \
	src/review/pool.h \
	src/review/reader.c \
	src/review/reader.h \
	src/review/results.c \
	src/review/results.h \
	src/review/sheet.c \
	src/review/sheet.h \
	src/review/swept.c \
	src/review/swept.h
