AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src $(DEPS_CFLAGS)
AM_CFLAGS = -std=c11 -pthread $(WARNING_CFLAGS)
ARFLAGS = cr
PRODUCT_LIBS = librdmabench.a $(DEPS_LIBS) -lm

bin_PROGRAMS = rdmabench
rdmabench_SOURCES = src/main.c
rdmabench_LDADD = $(PRODUCT_LIBS)

noinst_LIBRARIES = librdmabench.a
librdmabench_a_SOURCES =
check_PROGRAMS =
TESTS =
EXTRA_DIST =
CLEANFILES =

include src/Makefile.inc
include tests/sim/Makefile.inc
