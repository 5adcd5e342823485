/* Finding a vector loop, in the tables of the chosen CPU variant.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/elementwise/loops.h"

#include "core/dtype.h"
#include "cpu/elementwise/tables.h"

DECLARE_VARIANTS (const struct cast_loops, narrow_loops);

loop_function
loop_for_op (enum morph_op op, enum morph_dtype dtype)
{
  return SELECT_VARIANT (op_loops)->of[op][dtype];
}

loop_function
loop_for_cast (enum morph_dtype to, enum morph_dtype from)
{
  if (dtype_is_narrow (to) || dtype_is_narrow (from))
    return SELECT_VARIANT (narrow_loops)->of[to][from];
  return SELECT_VARIANT (cast_loops)->of[to][from];
}
