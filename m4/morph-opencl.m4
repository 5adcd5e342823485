# Decide whether the OpenCL kernel set is built.
# SPDX-License-Identifier: LGPL-3.0-or-later

# MORPH_OPENCL
# Set the conditional HAVE_OPENCL, OPENCL_CFLAGS and OPENCL_LIBS.  The libraries
# are required only if the user asks for them.
AC_DEFUN([MORPH_OPENCL],
[AC_ARG_WITH([opencl],
  [AS_HELP_STRING([--without-opencl],
                  [leave out the OpenCL devices, even if CLBlast is found])],
  [], [with_opencl=check])
morph_opencl=no
AS_IF([test "$with_opencl" != no],
  [PKG_CHECK_MODULES([OPENCL], [clblast OpenCL], [morph_opencl=yes],
    [AS_IF([test "$with_opencl" = check],
       [AC_MSG_WARN([without CLBlast and OpenCL, there are no OpenCL devices])],
       [MORPH_MISSING([clblast OpenCL],
                      [libclblast-dev ocl-icd-opencl-dev])])])])
AM_CONDITIONAL([HAVE_OPENCL], [test "$morph_opencl" = yes])])
