librdmabench_a_SOURCES += \
	src/cmd/compare/change.c \
	src/cmd/compare/change.h \
	src/cmd/compare/compare.c \
	src/cmd/compare/pairs.c \
	src/cmd/compare/pairs.h
