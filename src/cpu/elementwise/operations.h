/* The loops that ops.def calls for: OP_DTYPE_loop, for each dtype of a row's
   kinds.  Any file of this folder may define one; table.c lists them all, so a
   missing one fails to link.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_ELEMENTWISE_OPERATIONS_H
#define MORPH_CPU_ELEMENTWISE_OPERATIONS_H

/* Any other loop is declared static before it is defined.  */
#define LOOP_LINKAGE
#include "cpu/elementwise/define.h"

/* X (op, prefix, dtype) for each dtype of some kinds.  Names are pasted at
   once, because `bool' and `complex' are macros.  */
/* clang-format off */
#define KINDS_B(X, o, p) X (o, p, bool)
#define KINDS_I(X, o, p)                                                       \
  X (o, p, s8) X (o, p, s16) X (o, p, s32) X (o, p, s64)                       \
  X (o, p, u8) X (o, p, u16) X (o, p, u32) X (o, p, u64)
#define KINDS_F(X, o, p) X (o, p, f32) X (o, p, f64)
#define KINDS_C(X, o, p) X (o, p, c32) X (o, p, c64)
#define KINDS_HF(X, o, p) X (o, p, f16) X (o, p, bf16) KINDS_F (X, o, p)
#define KINDS_BI(X, o, p) KINDS_B (X, o, p) KINDS_I (X, o, p)
#define KINDS_IF(X, o, p) KINDS_I (X, o, p) KINDS_F (X, o, p)
#define KINDS_FC(X, o, p) KINDS_F (X, o, p) KINDS_C (X, o, p)
#define KINDS_IFC(X, o, p) KINDS_I (X, o, p) KINDS_FC (X, o, p)
#define KINDS_BIFC(X, o, p) KINDS_B (X, o, p) KINDS_IFC (X, o, p)
/* clang-format on */

typedef __typeof__ (*(loop_function)0) loop_body;

/* The linker's name for this variant's LOOP.  */
#define QUOTE(name) #name
#define QUOTE_EXPANSION(name) QUOTE (name)
#define LINKED(loop) QUOTE_EXPANSION (VARIANT (loop))

#define DECLARE(op, prefix, dtype)                                             \
  loop_body prefix##dtype##_loop __asm__(LINKED (prefix##dtype##_loop));
#define OP(name, arity, kinds, result, cost) KINDS_##kinds (DECLARE, , name##_)
#include <guile-morph/ops.def>
#undef OP
#undef DECLARE

/* Define the loop NAME as OTHER, which is in the same file.  */
#define SAME_LOOP(name, other)                                                 \
  loop_body name##_loop __attribute__ ((alias (LINKED (other##_loop))));

#endif
