# Decide whether the CUDA kernel set is built.
# SPDX-License-Identifier: LGPL-3.0-or-later

# MORPH_CUDA
# Set the conditional HAVE_CUDA, CUDA_CFLAGS and CUDA_LIBS.  The toolkit is
# required only if the user asks for it.  Its stub of the driver's library lets
# a machine with no GPU link the set.
AC_DEFUN([MORPH_CUDA],
[AC_ARG_WITH([cuda],
  [AS_HELP_STRING([--without-cuda],
                  [leave out the CUDA devices, even if the toolkit is found])],
  [], [with_cuda=check])
AC_ARG_VAR([CUDA_HOME], [the folder of the CUDA toolkit (/usr/local/cuda)])
morph_cuda=no
AS_IF([test "$with_cuda" != no],
  [morph_toolkit=${CUDA_HOME:-/usr/local/cuda}
   CUDA_LIBS="-lcuda -lnvrtc -lcublas"
   for morph_folder in "$morph_toolkit/lib64" "$morph_toolkit/lib"; do
     AS_IF([test -f "$morph_folder/libnvrtc.so"],
       [CUDA_CFLAGS="-isystem $morph_toolkit/include"
        CUDA_LIBS="-L$morph_folder -L$morph_folder/stubs $CUDA_LIBS"
        CUDA_LDFLAGS="-R $morph_folder"
        break])
   done
   morph_saved_CPPFLAGS=$CPPFLAGS morph_saved_LIBS=$LIBS
   CPPFLAGS="$CPPFLAGS $CUDA_CFLAGS" LIBS="$CUDA_LIBS $LIBS"
   AC_MSG_CHECKING([for CUDA's driver API, NVRTC and cuBLAS])
   AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <cublas_v2.h>
                                     #include <cuda.h>
                                     #include <nvrtc.h>]],
                    [[return cuInit (0) + nvrtcGetSupportedArchs (0)
                             + cublasCreate (0) + CUBLAS_COMPUTE_32F;]])],
                  [morph_cuda=yes])
   AC_MSG_RESULT([$morph_cuda])
   CPPFLAGS=$morph_saved_CPPFLAGS LIBS=$morph_saved_LIBS
   AS_IF([test "$morph_cuda,$with_cuda" = no,yes],
     [MORPH_MISSING([the CUDA toolkit, in CUDA_HOME], [nvidia-cuda-dev])])])
AC_SUBST([CUDA_CFLAGS])
AC_SUBST([CUDA_LDFLAGS])
AC_SUBST([CUDA_LIBS])
AM_CONDITIONAL([HAVE_CUDA], [test "$morph_cuda" = yes])])
