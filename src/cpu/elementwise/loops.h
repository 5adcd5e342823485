/* Vector loops: one scalar operation over a block of elements.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_ELEMENTWISE_LOOPS_H
#define MORPH_CPU_ELEMENTWISE_LOOPS_H

#include <guile-morph/kernel-set.h>

enum
{
  /* Loops have no tails: they may read and write their blocks up to the next
     multiple of this many elements.  What lies there is arbitrary.  */
  LOOP_PADDING = 64
};

/* Set OUT[i] from A[i], B[i] and C[i], as many as the operation takes, for
   0 <= i < COUNT, COUNT > 0.  If bit 0, 1 or 2 of UNIFORM is set, then A, B or
   C has one value throughout, and holds only its first LOOP_PADDING elements
   (or as many as COUNT rounds up to).  Some operand is not uniform.

   Blocks are not aligned.  OUT may be the very block of an operand that is not
   uniform, and whose dtype is as wide.  An element's bits depend neither on its
   position nor on its neighbours.  Any byte but 0 is a true bool; results are 0
   or 1.

   Returns null, or why one of the first COUNT elements has no value.  */
typedef const char *(*loop_function) (size_t count, void *out, const void *a,
                                      const void *b, const void *c,
                                      unsigned uniform);

/* The loop for OP on operands of DTYPE, or null if ops.def has none.  */
loop_function loop_for_op (enum morph_op op, enum morph_dtype dtype);

/* The loop that converts between any two different dtypes, rounding once.  */
loop_function loop_for_cast (enum morph_dtype to, enum morph_dtype from);

#endif
