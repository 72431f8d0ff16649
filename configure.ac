AC_PREREQ([2.69])
AC_INIT([stallscope], [0.2.0])
AC_CONFIG_SRCDIR([tools/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_AWK
PKG_PROG_PKG_CONFIG
AC_REQUIRE_AUX_FILE([tap-driver.sh])

AC_CANONICAL_HOST
AS_CASE([$host], [x86_64-*linux*], [bpf_arch=x86], [aarch64-*linux*], [bpf_arch=arm64],
        [AC_MSG_ERROR([stallscope builds for Linux on x86-64 and arm64, and this is $host])])
AM_CONDITIONAL([ARCH_AARCH64], [test $bpf_arch = arm64])

AC_ARG_ENABLE([static-binary],
    [AS_HELP_STRING([--enable-static-binary], [link statically, to copy to a server (no plots)])])
AC_ARG_WITH([cairo], [AS_HELP_STRING([--without-cairo], [leave out the plot command])])
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])

AS_IF([test "x$enable_static_binary" = xyes],
      [PKG_CONFIG="$PKG_CONFIG --static"
       LDFLAGS="$LDFLAGS -static"
       with_cairo=no
       AC_DEFINE([STATIC_BINARY], [1], [Define if no library can be loaded at run time.])])
AS_IF([test "x$enable_werror" = xyes], [AC_SUBST([WERROR_CFLAGS], [-Werror])])

m4_define([REMEDY], [tools/quickstart installs or lists the packages that the build needs])
PKG_CHECK_MODULES([DEPS],
    [glib-2.0 >= 2.72 sqlite3 >= 3.37 libdw libelf libunwind-generic capstone jansson
     libprotobuf-c liblzma zlib libnl-3.0 libpcre2-8 libbpf >= 1.0],
    [], [AC_MSG_ERROR([$DEPS_PKG_ERRORS: REMEDY])])
AC_SEARCH_LIBS([pfm_initialize], [pfm], [], [AC_MSG_ERROR([libpfm4 is missing: REMEDY])])
AC_SEARCH_LIBS([cplus_demangle], [iberty], [], [AC_MSG_ERROR([libiberty is missing: REMEDY])])
AC_SEARCH_LIBS([csv_parse], [csv], [], [AC_MSG_ERROR([libcsv is missing: REMEDY])])
AC_SEARCH_LIBS([log10], [m])
AC_CHECK_PROG([PROTOC_C], [protoc-c], [protoc-c])
AS_IF([test -z "$PROTOC_C"], [AC_MSG_ERROR([protoc-c is missing: REMEDY])])

AC_ARG_VAR([CLANG], [the compiler of the BPF programs])
AC_CHECK_PROG([CLANG], [clang], [clang])
dnl For that target clang knows few system folders, and <asm/types.h> may be in the machine's own.
BPF_CFLAGS="-target bpf -mcpu=v3 -ffreestanding -D__TARGET_ARCH_$bpf_arch $($PKG_CONFIG --cflags libbpf)"
BPF_CFLAGS="$BPF_CFLAGS -idirafter $($CC -print-sysroot 2>/dev/null)/usr/include/$($CC -print-multiarch)"
AC_SUBST([BPF_CFLAGS])
AC_MSG_CHECKING([whether clang compiles BPF programs])
AS_IF([test -n "$CLANG" && echo '@%:@include <linux/bpf.h>' |
       $CLANG $BPF_CFLAGS -x c -c -o conftest.o - 2>&AS_MESSAGE_LOG_FD],
      [AC_MSG_RESULT([yes])],
      [AC_MSG_RESULT([no])
       AC_MSG_ERROR([clang, with its BPF target, is missing: REMEDY])])

AS_IF([test "x$with_cairo" != xno],
      [PKG_CHECK_MODULES([CAIRO], [cairo cairo-svg cairo-pdf cairo-png],
           [with_cairo=yes
            AC_DEFINE([HAVE_CAIRO], [1], [Define to build the plot command.])],
           [AS_IF([test "x$with_cairo" = xyes], [AC_MSG_ERROR([cairo is missing: REMEDY])])
            AC_MSG_WARN([cairo is missing, so there will be no plot command])])])
AM_CONDITIONAL([HAVE_CAIRO], [test "x$with_cairo" = xyes])

AC_ARG_WITH([d3],
    [AS_HELP_STRING([--with-d3=DIR], [a folder with D3 3.5's d3.min.js and LICENSE, for reports])],
    [], [with_d3=check])
AS_CASE([$with_d3], [no], [],
    [check|yes], [D3_JS=/usr/share/javascript/d3/d3.min.js D3_LICENCE=/usr/share/doc/libjs-d3/copyright],
    [D3_JS=$(realpath -m "$with_d3/d3.min.js") D3_LICENCE=$(realpath -m "$with_d3/LICENSE")])
AC_SUBST([D3_JS])
AC_SUBST([D3_LICENCE])
AS_IF([test -r "$D3_LICENCE" && grep -qs 'version:"3\.5\.' "$D3_JS"],
      [with_d3=yes
       AC_DEFINE([HAVE_D3], [1], [Define to build the report command.])],
      [AS_CASE([$with_d3], [no], [],
           [check], [AC_MSG_WARN([libjs-d3 is missing, so there will be no report command])],
           [AC_MSG_ERROR([$D3_JS is not D3 3.5, or $D3_LICENCE is missing: REMEDY])])])
AM_CONDITIONAL([HAVE_D3], [test "x$with_d3" = xyes])

# As system headers, the libraries' own warnings are not ours.
DEPS_CFLAGS=$(echo " $DEPS_CFLAGS $CAIRO_CFLAGS" | sed 's/ -I/ -isystem /g')

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
