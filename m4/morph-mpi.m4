# Look for MPI, which is optional.
# SPDX-License-Identifier: LGPL-3.0-or-later

# MORPH_MPI
# Set MPI_CFLAGS, MPI_LIBS and the conditional HAVE_MPI.
AC_DEFUN([MORPH_MPI],
[AC_ARG_WITH([mpi],
  [AS_HELP_STRING([--without-mpi],
                  [leave out MPI, which is otherwise used if found])])
have_mpi=no
AS_IF([test "$with_mpi" != no],
  [PKG_CHECK_MODULES([MPI], [ompi-c], [have_mpi=yes],
     [AS_IF([test "$with_mpi" = yes],
            [MORPH_MISSING([ompi-c], [libopenmpi-dev])])])])
AM_CONDITIONAL([HAVE_MPI], [test "$have_mpi" = yes])])
