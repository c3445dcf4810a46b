librdmabench_a_SOURCES += \
	src/cmd/compare/as_json.c \
	src/cmd/compare/as_json.h \
	src/cmd/compare/change.c \
	src/cmd/compare/change.h \
	src/cmd/compare/compare.c \
	src/cmd/compare/compare.h \
	src/cmd/compare/comparison.c \
	src/cmd/compare/comparison.h \
	src/cmd/compare/differences.c \
	src/cmd/compare/differences.h \
	src/cmd/compare/noise.c \
	src/cmd/compare/noise.h \
	src/cmd/compare/options.c \
	src/cmd/compare/options.h \
	src/cmd/compare/pairs.c \
	src/cmd/compare/pairs.h
