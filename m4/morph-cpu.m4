# Find out how the vector kernels can be built.
# SPDX-License-Identifier: LGPL-3.0-or-later

# MORPH_CPU_VARIANTS
# Set the conditional and the macro HAVE_X86_VARIANTS, and VECTORIZE_CFLAGS:
# the flags that keep loops vectorized when the user's CFLAGS say -O2.
AC_DEFUN([MORPH_CPU_VARIANTS],
[AC_REQUIRE([AC_CANONICAL_HOST])
AS_IF([test "$host_cpu" = x86_64],
      [AC_DEFINE([HAVE_X86_VARIANTS], [1],
                 [Define if the AVX2 and AVX-512 kernels are built.])])
AM_CONDITIONAL([HAVE_X86_VARIANTS], [test "$host_cpu" = x86_64])

VECTORIZE_CFLAGS="-ftree-vectorize -fvect-cost-model=dynamic"
AC_CACHE_CHECK([whether $CC accepts $VECTORIZE_CFLAGS], [morph_cv_vectorize],
  [morph_saved_CFLAGS=$CFLAGS
   CFLAGS="$CFLAGS -Werror $VECTORIZE_CFLAGS"
   AC_COMPILE_IFELSE([AC_LANG_PROGRAM([])],
                     [morph_cv_vectorize=yes], [morph_cv_vectorize=no])
   CFLAGS=$morph_saved_CFLAGS])
AS_IF([test "$morph_cv_vectorize" = no], [VECTORIZE_CFLAGS=])
AC_SUBST([VECTORIZE_CFLAGS])])

# MORPH_LIBMVEC
# Set MVEC_LIBS, and define HAVE_LIBMVEC if glibc's vector maths library has
# the full set of functions, of which erf was among the last (glibc 2.35).
AC_DEFUN([MORPH_LIBMVEC],
[AC_CHECK_LIB([mvec], [main], [MVEC_LIBS=-lmvec], [], [-lm])
AC_CHECK_LIB([mvec], [_ZGVdN4v_erf],
  [AC_DEFINE([HAVE_LIBMVEC], [1],
             [Define if libmvec has all the functions of glibc 2.35.])],
  [], [-lm])
AC_SUBST([MVEC_LIBS])])
