librdmabench_a_SOURCES += \
	src/cmd/accept/accept.c \
	src/cmd/accept/accept.h \
	src/cmd/accept/links.c \
	src/cmd/accept/links.h \
	src/cmd/accept/retest.c \
	src/cmd/accept/retest.h \
	src/cmd/accept/suspects.c \
	src/cmd/accept/suspects.h
