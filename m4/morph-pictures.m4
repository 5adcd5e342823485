# Decide whether PNG and JPEG files are read and written.
# SPDX-License-Identifier: LGPL-3.0-or-later

# MORPH_PICTURES
# Set the conditional HAVE_PICTURES, PICTURES_CFLAGS and PICTURES_LIBS.  The
# libraries are required only if the user asks for them.
AC_DEFUN([MORPH_PICTURES],
[AC_ARG_WITH([pictures],
  [AS_HELP_STRING([--without-pictures],
                  [leave out PNG and JPEG, even if their libraries are found])],
  [], [with_pictures=check])
morph_pictures=no
AS_IF([test "$with_pictures" != no],
  [PKG_CHECK_MODULES([PICTURES], [libpng >= 1.6.32 libjpeg],
    [morph_pictures=yes],
    [AS_IF([test "$with_pictures" = check],
       [AC_MSG_WARN([without libpng and libjpeg, no pictures are loaded])],
       [MORPH_MISSING([libpng libjpeg], [libpng-dev libjpeg-dev])])])])
AM_CONDITIONAL([HAVE_PICTURES], [test "$morph_pictures" = yes])])
