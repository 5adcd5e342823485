# Look for dependencies, and report all the missing ones together.
# SPDX-License-Identifier: LGPL-3.0-or-later

# MORPH_MISSING(WHAT, DEBIAN-PACKAGE)
AC_DEFUN([MORPH_MISSING],
[morph_missing="$morph_missing
  $1 (on Debian: $2)"])

# MORPH_NEED_PROGRAM(VARIABLE, NAMES, DEBIAN-PACKAGE)
# Set VARIABLE to the path of the first of NAMES that exists.
AC_DEFUN([MORPH_NEED_PROGRAM],
[AC_ARG_VAR([$1], [path of the ]m4_tolower([$1])[ program])
AC_PATH_PROGS([$1], [$2])
AS_IF([test -z "$$1"], [MORPH_MISSING(m4_tolower([$1]), [$3])])])

# MORPH_NEED_MODULE(PREFIX, PKG-CONFIG-MODULE, DEBIAN-PACKAGE)
# Set PREFIX_CFLAGS and PREFIX_LIBS.
AC_DEFUN([MORPH_NEED_MODULE],
[PKG_CHECK_MODULES([$1], [$2], [], [MORPH_MISSING([$2], [$3])])])

# MORPH_REPORT_MISSING
AC_DEFUN([MORPH_REPORT_MISSING],
[AS_IF([test -z "$PKG_CONFIG"], [MORPH_MISSING([pkg-config], [pkg-config])])
AS_IF([test -n "$morph_missing"],
      [AC_MSG_ERROR([these packages are missing:$morph_missing])])])
