librdmabench_a_SOURCES += \
	src/review/date.c \
	src/review/date.h \
	src/review/header.c \
	src/review/header.h \
	src/review/list.c \
	src/review/list.h \
	src/review/number.c \
	src/review/number.h \
	src/review/reader.c \
	src/review/reader.h \
	src/review/sheet.c \
	src/review/sheet.h
