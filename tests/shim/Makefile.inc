check_PROGRAMS += tests/shim/libshim.so

tests_shim_libshim_so_SOURCES = \
	tests/shim/calls.c tests/shim/memory.c tests/shim/quirks.c tests/shim/shim.h tests/shim/sites.c
tests_shim_libshim_so_CFLAGS = $(AM_CFLAGS) -fPIC -ftls-model=initial-exec
tests_shim_libshim_so_LDFLAGS = -shared
tests_shim_libshim_so_LDADD =
