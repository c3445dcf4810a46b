AC_INIT([rdmabench], [0.3.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_SRCDIR([src/main.c])
# The Makefile uses GNU make's wildcards.
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_LN_S

PKG_CHECK_MODULES([DEPS], [libibverbs librdmacm hwloc >= 2.1 numa json-c libsodium libevent_extra libevent_core libnl-3.0])

# src/verbs/compat.h has what came after rdma-core 28, whose libibverbs is version 1.8.
PKG_CHECK_EXISTS([libibverbs >= 1.8], [], [AC_MSG_ERROR([rdma-core 28 or later is needed])])
CPPFLAGS_GIVEN=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $DEPS_CFLAGS"
AC_CHECK_TYPE([struct ibv_gid_entry], [],
  [AC_DEFINE([LACKS_IBV_GID_ENTRY], [1], [Define for rdma-core before 32.])], [[#include <infiniband/verbs.h>]])
CPPFLAGS=$CPPFLAGS_GIVEN

AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([csv_parse], [csv], [], [AC_MSG_ERROR([libcsv is needed])])

AC_ARG_WITH([pmix], [AS_HELP_STRING([--without-pmix], [build without PMIx, through which mpirun and srun start a mesh])], [], [with_pmix=check])
AS_IF([test "$with_pmix" != no],
  [PKG_CHECK_MODULES([PMIX], [pmix],
    [AC_DEFINE([HAVE_PMIX], [1], [Define if PMIx is available.])],
    [AS_IF([test "$with_pmix" = yes], [AC_MSG_ERROR([PMIx was asked for but not found])])])])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

# tests/mlx5rig needs x86-64, glibc 2.33 and rdma-core 32.
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#include <infiniband/mlx5dv.h>
#if !defined(__x86_64__) || !__GLIBC_PREREQ(2, 33)
#error
#endif
struct ibv_gid_entry entry;]])], [have_mlx5rig=yes], [have_mlx5rig=no])
AM_CONDITIONAL([HAVE_MLX5RIG], [test "$have_mlx5rig" = yes])

# A newer compiler's new warning must not stop a user's build, so -Werror is for the project's own tests.
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
WARNING_CFLAGS="-Wall -Wextra -Wconversion -Wshadow"
AS_IF([test "$enable_werror" = yes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_SUBST([WARNING_CFLAGS])

AC_CONFIG_HEADERS([config.h])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
