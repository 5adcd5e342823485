/* The tables of loops that this folder defines.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_ELEMENTWISE_TABLES_H
#define MORPH_CPU_ELEMENTWISE_TABLES_H

#include "cpu/elementwise/loops.h"
#include "cpu/simd/variant.h"

struct op_loops
{
  loop_function of[MORPH_OP_COUNT][MORPH_DTYPE_COUNT];
};

/* Indexed by the result's dtype, then the operand's.  */
struct cast_loops
{
  loop_function of[MORPH_DTYPE_COUNT][MORPH_DTYPE_COUNT];
};

DECLARE_VARIANTS (const struct op_loops, op_loops);
DECLARE_VARIANTS (const struct cast_loops, cast_loops);

#endif
