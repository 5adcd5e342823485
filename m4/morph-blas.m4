# Check that OpenBLAS and LAPACKE are builds that the library can call.
# SPDX-License-Identifier: LGPL-3.0-or-later

# MORPH_BLAS
AC_DEFUN([MORPH_BLAS],
[morph_saved_CPPFLAGS=$CPPFLAGS morph_saved_LIBS=$LIBS
CPPFLAGS="$CPPFLAGS $BLAS_CFLAGS $LAPACKE_CFLAGS" LIBS="$BLAS_LIBS $LIBS"
AC_CHECK_FUNC([blas_memory_alloc], [],
  [AC_MSG_ERROR([cannot link with OpenBLAS's blas_memory_alloc; see config.log])])

# The headers and the library may be of different builds, so ask both.
AC_MSG_CHECKING([whether OpenBLAS and LAPACKE have integers of 32 bits])
AC_RUN_IFELSE(
  [AC_LANG_PROGRAM([[#include <cblas.h>
                     #include <lapacke.h>
                     #include <string.h>]],
                   [[return sizeof (blasint) != 4 || sizeof (lapack_int) != 4
                            || strstr (openblas_get_config (), "USE64BITINT");]])],
  [AC_MSG_RESULT([yes])],
  [AC_MSG_RESULT([no])
   AC_MSG_ERROR([OpenBLAS and LAPACKE must load, and have integers of 32 bits
  (on Debian: libopenblas-dev, not libopenblas64-dev); see config.log])],
  [AC_MSG_RESULT([assuming so])])
CPPFLAGS=$morph_saved_CPPFLAGS LIBS=$morph_saved_LIBS])
