# Not -I: only "quoted" includes may find the project's headers.
AM_CPPFLAGS = -D_GNU_SOURCE -DPLAN_FOLDER='"$(plandir)"' -iquote $(srcdir)/src $(DEPS_CFLAGS) $(PMIX_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = -std=c11 -pthread $(WARNING_CFLAGS)
ARFLAGS = cr
PRODUCT_LIBS = librdmabench.a $(DEPS_LIBS) $(PMIX_LIBS) -lm

bin_PROGRAMS = rdmabench
rdmabench_SOURCES = src/main.c
rdmabench_LDADD = $(PRODUCT_LIBS)

noinst_LIBRARIES = librdmabench.a
librdmabench_a_SOURCES =
check_PROGRAMS = tests/gpu/libcuda.so.1 tests/gpu/amd/libamdhip64.so.6 tests/rogue/rogue
TESTS =
EXTRA_DIST = .clang-format .clang-tidy docs man results scripts
CLEANFILES = tests/fuzz/*.fuzz

# A unit test is one file with the name of its program.
AM_DEFAULT_SOURCE_EXT = .c
LDADD = $(PRODUCT_LIBS) $(CMOCKA_LIBS)
tests_sim_libsimnic_so_LDADD =

tests_gpu_libcuda_so_1_SOURCES = tests/gpu/driver.c tests/gpu/driver.h
tests_gpu_libcuda_so_1_CFLAGS = $(AM_CFLAGS) -fPIC
tests_gpu_libcuda_so_1_LDFLAGS = -shared -Wl,-soname,libcuda.so.1
tests_gpu_libcuda_so_1_LDADD =

tests_gpu_amd_libamdhip64_so_6_SOURCES = tests/gpu/driver.c tests/gpu/driver.h tests/gpu/hip.c
tests_gpu_amd_libamdhip64_so_6_CFLAGS = $(AM_CFLAGS) -fPIC
tests_gpu_amd_libamdhip64_so_6_LDFLAGS = -shared -Wl,-Bsymbolic,-soname,libamdhip64.so.6
tests_gpu_amd_libamdhip64_so_6_LDADD =

# With CC=clang, once librdmabench.a is built: make tests/fuzz/NAME.fuzz
SUFFIXES = .fuzz
.c.fuzz:
	@$(MKDIR_P) $(@D)
	$(AM_V_CCLD)$(COMPILE) -fsanitize=fuzzer $(LDFLAGS) -o $@ $< $(PRODUCT_LIBS) $(LIBS)

# Most tests are found by their names, so they are listed nowhere: take every text file that no build made.
dist-hook:
	cd $(srcdir) && grep -rIl --exclude-dir=.deps --exclude='*.log' --exclude='*.trs' '' tests | \
		xargs cp -pn --parents -t $(abs_builddir)/$(distdir)

include packaging/Makefile.inc
include src/Makefile.inc
include tests/mlx5rig/Makefile.inc
include tests/shim/Makefile.inc
include tests/sim/Makefile.inc
include tests/unit/Makefile.inc
