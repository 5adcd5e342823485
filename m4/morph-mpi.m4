# Look for MPI, which is optional.
# SPDX-License-Identifier: LGPL-3.0-or-later

# MORPH_MPI
# Set MPI_CFLAGS, MPI_LIBS and the conditional HAVE_MPI.
AC_DEFUN([MORPH_MPI],
[AC_ARG_WITH([mpi],
  [AS_HELP_STRING([--with-mpi=openmpi|mpich|no],
                  [the MPI to use; by default the first of these that is found])])
AS_CASE([$with_mpi],
  [no], [morph_mpi_modules=],
  [openmpi], [morph_mpi_modules=ompi-c],
  [mpich], [morph_mpi_modules=mpich],
  [''|yes], [morph_mpi_modules='ompi-c mpich'],
  [AC_MSG_ERROR([--with-mpi takes openmpi, mpich, yes or no])])
have_mpi=no
for morph_module in $morph_mpi_modules; do
  PKG_CHECK_MODULES([MPI], [$morph_module], [have_mpi=yes; break], [:])
done
AS_IF([test "$have_mpi" = no && test "${with_mpi:-no}" != no],
      [MORPH_MISSING([MPI], [libopenmpi-dev or libmpich-dev])])
AM_CONDITIONAL([HAVE_MPI], [test "$have_mpi" = yes])])
