/* Loops that compare, select, and work on bits.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/elementwise/operations.h"

#include <math.h>

#define EQUALITY_LOOPS(T)                                                      \
  BINARY (equal_##T, u8, T, a == b)                                            \
  BINARY (not_equal_##T, u8, T, a != b)

#define ORDER_LOOPS(T)                                                         \
  BINARY (less_##T, u8, T, a < b)                                              \
  BINARY (less_equal_##T, u8, T, a <= b)

#define WHERE_LOOP(T)                                                          \
  LOOP (where_##T)                                                             \
  {                                                                            \
    for (size_t i = 0; i < count; i += LOOP_PADDING)                           \
      {                                                                        \
        const u8 *mask = OPERAND (u8, as, 0, i);                               \
        const T *b_part = OPERAND (T, bs, 1, i);                               \
        const T *c_part = OPERAND (T, cs, 2, i);                               \
        INDEPENDENT for (size_t j = 0; j < LOOP_PADDING; j++)                  \
        {                                                                      \
          T b = b_part[j], c = c_part[j];                                      \
          ((T *)out + i)[j] = mask[j] ? b : c;                                 \
        }                                                                      \
      }                                                                        \
    return NULL;                                                               \
  }

/* A negative count, read as unsigned, shifts every bit out too.  Narrow
   integers are shifted as WIDE ones, for which processors have instructions. */
#define INTEGER_LOOPS(S, U, bits, wide)                                        \
  EQUALITY_LOOPS (U)                                                           \
  ORDER_LOOPS (S)                                                              \
  ORDER_LOOPS (U)                                                              \
  WHERE_LOOP (U)                                                               \
  BINARY (and_##U, U, U, (a & b))                                              \
  BINARY (or_##U, U, U, a | b)                                                 \
  BINARY (xor_##U, U, U, a ^ b)                                                \
  UNARY (not_##U, U, U, ~a)                                                    \
  BINARY (shift_left_##U, U, U, (1u * a << b % bits) & -(U)(b < bits))         \
  SAME_LOOP (equal_##S, equal_##U)                                             \
  SAME_LOOP (not_equal_##S, not_equal_##U)                                     \
  SAME_LOOP (where_##S, where_##U)                                             \
  SAME_LOOP (and_##S, and_##U)                                                 \
  SAME_LOOP (or_##S, or_##U)                                                   \
  SAME_LOOP (xor_##S, xor_##U)                                                 \
  SAME_LOOP (not_##S, not_##U)                                                 \
  SAME_LOOP (shift_left_##S, shift_left_##U)                                   \
  /* SIGN is the bits that come in: all ones, or none.  */                     \
  static inline U shift_right_##U (U a, U b, U sign)                           \
  {                                                                            \
    return (((1u * a ^ sign) >> b % wide) & -(U)(b < bits)) ^ sign;            \
  }                                                                            \
  BINARY (shift_right_##U, U, U, shift_right_##U (a, b, 0))                    \
  BINARY (shift_right_##S, U, U, shift_right_##U (a, b, -(a >> (bits - 1))))

#define FLOAT_LOOPS(T, F)                                                      \
  EQUALITY_LOOPS (T)                                                           \
  ORDER_LOOPS (T)                                                              \
  UNARY (isnan_##T, u8, T, a != a)                                             \
  UNARY (isinf_##T, u8, T, fabs##F (a) == INFINITY)                            \
  UNARY (isfinite_##T, u8, T, fabs##F (a) < INFINITY)

INTEGER_LOOPS (s8, u8, 8, 32)
INTEGER_LOOPS (s16, u16, 16, 32)
INTEGER_LOOPS (s32, u32, 32, 32)
INTEGER_LOOPS (s64, u64, 64, 64)
FLOAT_LOOPS (f32, f)
FLOAT_LOOPS (f64, )
SAME_LOOP (where_f32, where_u32)
SAME_LOOP (where_f64, where_u64)
SAME_LOOP (where_c32, where_u64)

#ifdef __AVX512F__
LOOP (where_c64)
{
  for (size_t i = 0; i < count; i += 16)
    {
      __m128i truths = _mm_loadu_epi8 (OPERAND (u8, as, 0, i));
      /* Each truth serves two parts.  */
      u32 mask
          = 3 * _pdep_u32 (_mm_test_epi8_mask (truths, truths), 0x55555555);
      const c64 *b = OPERAND (c64, bs, 1, i), *c = OPERAND (c64, cs, 2, i);
      for (size_t j = 0; j < 16; j += 4, mask >>= 8)
        _mm512_storeu_pd ((c64 *)out + i + j,
                          _mm512_mask_blend_pd ((__mmask8)mask,
                                                _mm512_loadu_pd (c + j),
                                                _mm512_loadu_pd (b + j)));
    }
  return NULL;
}
#else
WHERE_LOOP (c64)
#endif

BINARY (and_bool, u8, u8, (a != 0) & (b != 0))
BINARY (or_bool, u8, u8, (a | b) != 0)
BINARY (xor_bool, u8, u8, (a == 0) != (b == 0))
UNARY (not_bool, u8, u8, a == 0)
BINARY (equal_bool, u8, u8, (a == 0) == (b == 0))
SAME_LOOP (not_equal_bool, xor_bool)
BINARY (less_bool, u8, u8, (a == 0) & (b != 0))
BINARY (less_equal_bool, u8, u8, (a == 0) | (b != 0))

LOOP (where_bool)
{
  where_u8_loop (count, out, as, bs, cs, uniform);
  for (size_t i = 0; i < count; i++)
    ((u8 *)out)[i] = ((u8 *)out)[i] != 0;
  return NULL;
}
