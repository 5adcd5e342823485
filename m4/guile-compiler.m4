# Work around faults of Guile's compiler.
# SPDX-License-Identifier: LGPL-3.0-or-later

# MORPH_GUILE_COMPILER
# Set GUILE_SAFETY to the flags that keep compiled code right.  Guile 3.0.11
# moves the length of a bytevector out of a loop, and so ahead of the test that
# it is one.
AC_DEFUN([MORPH_GUILE_COMPILER],
[AC_CACHE_CHECK([whether $GUILE moves code out of loops safely],
  [morph_cv_safe_hoisting],
  [AS_IF([(ulimit -c 0; "$GUILE" -c "
     (use-modules (rnrs bytevectors) (system base compile))
     ((compile '(lambda (v n)
                  (do ((i 0 (1+ i))
                       (sum 0 (+ sum (if v (bytevector-length v) 1))))
                      ((= i n) sum)))
               #:env (current-module))
      #f 5)"
     exit) >&AS_MESSAGE_LOG_FD 2>&1],
     [morph_cv_safe_hoisting=yes], [morph_cv_safe_hoisting=no])])
AS_IF([test "$morph_cv_safe_hoisting" = no], [GUILE_SAFETY=-Ono-licm])
AC_SUBST([GUILE_SAFETY])])
