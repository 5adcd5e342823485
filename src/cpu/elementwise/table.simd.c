/* The table of the loops of ops.def.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/elementwise/operations.h"

const struct op_loops VARIANT (op_loops) = { {
#define ENTRY(op, prefix, dtype) [op][MORPH_##dtype] = prefix##dtype##_loop,
#define OP(name, arity, kinds, result, cost)                                   \
  KINDS_##kinds (ENTRY, MORPH_OP_##name, name##_)
#include <guile-morph/ops.def>
} };
