/* Loops of exact or correctly rounded arithmetic on integers and floats.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/elementwise/operations.h"

#include <math.h>

/* Unsigned arithmetic wraps; the 1u keeps C from promoting it to int.  */
#define UNSIGNED_LOOPS(T)                                                      \
  BINARY (add_##T, T, T, a + b)                                                \
  BINARY (subtract_##T, T, T, a - b)                                           \
  BINARY (multiply_##T, T, T, 1u * a * b)                                      \
  BINARY (maximum_##T, T, T, a > b ? a : b)                                    \
  BINARY (minimum_##T, T, T, a < b ? a : b)                                    \
  UNARY (negate_##T, T, T, -a)                                                 \
  UNARY (abs_##T, T, T, a)                                                     \
  UNARY (sign_##T, T, T, a != 0)

#define SIGNED_LOOPS(T, U)                                                     \
  SAME_LOOP (add_##T, add_##U)                                                 \
  SAME_LOOP (subtract_##T, subtract_##U)                                       \
  SAME_LOOP (multiply_##T, multiply_##U)                                       \
  SAME_LOOP (negate_##T, negate_##U)                                           \
  BINARY (maximum_##T, T, T, a > b ? a : b)                                    \
  BINARY (minimum_##T, T, T, a < b ? a : b)                                    \
  UNARY (abs_##T, U, T, a < 0 ? -(U)a : (U)a)                                  \
  UNARY (sign_##T, T, T, (a > 0) - (a < 0))

/* F is the suffix of libm's names.  */
#define FLOAT_LOOPS(T, F)                                                      \
  BINARY (add_##T, T, T, a + b)                                                \
  BINARY (subtract_##T, T, T, a - b)                                           \
  BINARY (multiply_##T, T, T, (a * b))                                         \
  VECTOR_BINARY (divide_##T, T, a / b)                                         \
  BINARY (strong_multiply_##T, T, T, a == 0 || b == 0 ? 0 : a * b)             \
  BINARY (strong_divide_##T, T, T, a == 0 || isinf (b) ? 0 : a / b)            \
  VECTOR_BINARY (maximum_##T, T,                                               \
                 lanes_select_##T (a != a, a, lanes_max_##T (a, b)))           \
  VECTOR_BINARY (minimum_##T, T,                                               \
                 lanes_select_##T (a != a, a, lanes_min_##T (a, b)))           \
  UNARY (negate_##T, T, T, -a)                                                 \
  UNARY (abs_##T, T, T, fabs##F (a))                                           \
  UNARY (sign_##T, T, T, a > 0 ? 1 : a < 0 ? -1 : fabs##F (a))                 \
  UNARY (floor_##T, T, T, floor##F (a))                                        \
  UNARY (ceiling_##T, T, T, ceil##F (a))                                       \
  UNARY (round_##T, T, T, rint##F (a))                                         \
  UNARY (truncate_##T, T, T, trunc##F (a))

UNSIGNED_LOOPS (u8)
UNSIGNED_LOOPS (u16)
UNSIGNED_LOOPS (u32)
UNSIGNED_LOOPS (u64)
SIGNED_LOOPS (s8, u8)
SIGNED_LOOPS (s16, u16)
SIGNED_LOOPS (s32, u32)
SIGNED_LOOPS (s64, u64)
FLOAT_LOOPS (f32, f)
FLOAT_LOOPS (f64, )
