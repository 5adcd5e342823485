# Configuration of guile-morph.
# SPDX-License-Identifier: LGPL-3.0-or-later

AC_PREREQ([2.69])
AC_INIT([guile-morph], [0.2.0])
AC_CONFIG_SRCDIR([scheme/morph/config.scm.in])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects info-in-builddir tar-ustar
                  -Wall -Wno-portability])
AM_SILENT_RULES([yes])

dnl Automake reads sources.am, so autoreconf must write it first.
m4_syscmd([sh build-aux/list-sources])
m4_assert(m4_sysval == 0)

# Makefile.am picks the optimization level file by file; Autoconf's default of
# "-g -O2" would override it.
: "${CFLAGS=-g}" "${CXXFLAGS=-g}"
AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static dlopen])
PKG_PROG_PKG_CONFIG

# The dependencies.  Each has a row in build-aux/setup too.
MORPH_NEED_PROGRAM([GUILE],  [guile-3.0 guile3.0 guile], [guile-3.0])
MORPH_NEED_PROGRAM([GUILD],  [guild-3.0 guild3.0 guild], [guile-3.0-dev])
MORPH_NEED_MODULE([GUILE],   [guile-3.0],                [guile-3.0-dev])
MORPH_NEED_MODULE([GC],      [bdw-gc],                   [libgc-dev])
MORPH_NEED_MODULE([BLAS],    [openblas],                 [libopenblas-dev])
MORPH_NEED_MODULE([LAPACKE], [lapacke],                  [liblapacke-dev])
MORPH_NEED_MODULE([ZIP],     [libzip zlib],              [libzip-dev zlib1g-dev])
MORPH_NEED_MODULE([JSON],    [jansson >= 2.14],          [libjansson-dev])
AC_CHECK_HEADER([Random123/philox.h], [],
                [MORPH_MISSING([Random123], [librandom123-dev])])
AC_CHECK_HEADER([unistr.h], [],
                [MORPH_MISSING([libunistring], [libunistring-dev])])
AC_LANG_PUSH([C++])
AC_CHECK_HEADER([fast_float/fast_float.h], [],
  [MORPH_MISSING([fast_float and a C++ compiler], [libfast-float-dev g++])])
AC_LANG_POP([C++])

AC_ARG_WITH([fftw],
  [AS_HELP_STRING([--without-fftw],
                  [leave out the Fourier transforms, and FFTW, which is GPL])])
AS_IF([test "$with_fftw" != no],
  [MORPH_NEED_MODULE([FFTW], [fftw3 fftw3f], [libfftw3-dev])
   AC_DEFINE([HAVE_FFTW], [1], [Define if FFTW is used.])])
MORPH_PICTURES
MORPH_OPENCL
MORPH_CUDA
MORPH_MPI
MORPH_REPORT_MISSING

MORPH_BLAS
MORPH_GUILE_COMPILER
MORPH_CPU_VARIANTS
MORPH_LIBMVEC

# Guile does not search /usr/local, so the modules go to its own site folders
# unless --prefix names some other place than Guile's.
guile_variable () { $PKG_CONFIG --variable="$1" guile-3.0; }
AS_IF([test "$prefix" = NONE || test "$prefix" = "$(guile_variable prefix)"],
  [guilemoduledir=$(guile_variable sitedir)
   guileobjectdir=$(guile_variable siteccachedir)],
  [guilemoduledir='${datadir}/guile/site/3.0'
   guileobjectdir='${libdir}/guile/3.0/site-ccache'])
AC_SUBST([guilemoduledir])
AC_SUBST([guileobjectdir])
AC_SUBST([guileextensiondir], ['${libdir}/guile/3.0/extensions'])

AC_CONFIG_HEADERS([config.h])
AC_CONFIG_FILES([Makefile guile-morph.pc:build-aux/guile-morph.pc.in
  guile-morph-uninstalled.pc:build-aux/guile-morph-uninstalled.pc.in])
AC_CONFIG_FILES([pre-inst-env:build-aux/pre-inst-env.in],
                [chmod +x pre-inst-env])
AC_OUTPUT
