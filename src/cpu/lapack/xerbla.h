/* Trapping calls of xerbla, LAPACK's error handler, which prints or exits.  Our
   arguments are checked, but after an overflow one of its routines may pass a
   bad one to another.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_LAPACK_XERBLA_H
#define MORPH_CPU_LAPACK_XERBLA_H

#include <stdbool.h>

/* Between these, xerbla does nothing on this thread.  The second returns
   whether it was called.  */
void xerbla_trap_begin (void);
bool xerbla_trap_end (void);

#endif
