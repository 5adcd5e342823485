/* Loops of quotients and remainders, and of powers of integers.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/vector/loops/define.h"

#include <math.h>

/* Define OP's loop as OP_padded's, refused for REASON if one of the second
   operands, b, is BAD.  */
#define CHECKED(op, T, bad, reason)                                            \
  LOOP (op##_##T)                                                              \
  {                                                                            \
    T found = 0;                                                               \
    for (size_t i = 0; i < (uniform & 2 ? 1 : count); i++)                     \
      {                                                                        \
        T b = ((const T *)bs)[i];                                              \
        found |= (bad);                                                        \
      }                                                                        \
    if (found)                                                                 \
      return reason;                                                           \
    return op##_padded_##T##_loop (count, out, as, bs, cs, uniform);           \
  }

/* The integer divisions, from a quotient rounded toward zero.  U is T without
   its sign, in which the least integer's quotient by -1 wraps.  */
#define DIVISIONS(T, U, quotient)                                              \
  static inline T remainder_##T (T a, T b)                                     \
  {                                                                            \
    return (U)a - 1u * (U)quotient (a, b) * (U)b;                              \
  }                                                                            \
  /* Whether the quotient was rounded up.  */                                  \
  static inline int opposed_##T (T remainder, T b)                             \
  {                                                                            \
    return (remainder != 0) & ((remainder > 0) != (b > 0));                    \
  }                                                                            \
  static inline T floor_quotient_##T (T a, T b)                                \
  {                                                                            \
    return (U)quotient (a, b) - opposed_##T (remainder_##T (a, b), b);         \
  }                                                                            \
  static inline T modulo_##T (T a, T b)                                        \
  {                                                                            \
    T remainder = remainder_##T (a, b);                                        \
    return (U)remainder + ((U)b & -(U)opposed_##T (remainder, b));             \
  }

#define DIVISION_LOOP(op, T)                                                   \
  BINARY (op##_padded_##T, T, T, op##_##T (a, b))                              \
  CHECKED (op, T, b == 0, "integer division by zero")

#define DIVISION_LOOPS(T, U, quotient)                                         \
  DIVISIONS (T, U, quotient)                                                   \
  DIVISION_LOOP (floor_quotient, T)                                            \
  DIVISION_LOOP (modulo, T)                                                    \
  DIVISION_LOOP (remainder, T)

/* A rounded quotient of floats has the right integer part whenever the floats
   hold the integers exactly.  A divisor in the padding may be zero.  */

static inline s32
quotient_16 (s32 a, s32 b)
{
  return (s32)((f32)a / (f32)(b | (b == 0)));
}

static inline s32
quotient_s32 (s32 a, s32 b)
{
  s32 divisor = (u32)b + 1 <= 1 ? 1 : b;
  u32 quotient = (s32)((f64)a / divisor), negated = -(u32)(b == -1);
  return (quotient ^ negated) - negated;
}

static inline u32
quotient_u32 (u32 a, u32 b)
{
  return (u32)((f64)a / (b | (b == 0)));
}

static inline s64
quotient_s64 (s64 a, s64 b)
{
  return (u64)b + 1 <= 1 ? (s64)(0 - (u64)a) : a / b;
}

static inline u64
quotient_u64 (u64 a, u64 b)
{
  return a / (b | (b == 0));
}

DIVISION_LOOPS (s8, u8, quotient_16)
DIVISION_LOOPS (u8, u8, quotient_16)
DIVISION_LOOPS (s16, u16, quotient_16)
DIVISION_LOOPS (u16, u16, quotient_16)
DIVISION_LOOPS (s32, u32, quotient_s32)
DIVISION_LOOPS (u32, u32, quotient_u32)
DIVISION_LOOPS (s64, u64, quotient_s64)
DIVISION_LOOPS (u64, u64, quotient_u64)

/* Powers by squaring, a bit of all the exponents at a time.  */
#define POWER_LOOPS(S, U)                                                      \
  LOOP (pow_##U)                                                               \
  {                                                                            \
    for (size_t i = 0; i < count; i += LOOP_PADDING)                           \
      {                                                                        \
        const U *exponents = OPERAND (U, bs, 1, i);                            \
        U squares[LOOP_PADDING], powers[LOOP_PADDING], bits = 0;               \
        memcpy (squares, OPERAND (U, as, 0, i), sizeof squares);               \
        for (size_t j = 0; j < LOOP_PADDING; j++)                              \
          {                                                                    \
            powers[j] = 1;                                                     \
            bits |= exponents[j];                                              \
          }                                                                    \
        for (U bit = 1; bits; bit <<= 1, bits >>= 1)                           \
          for (size_t j = 0; j < LOOP_PADDING; j++)                            \
            {                                                                  \
              U square = squares[j];                                           \
              powers[j] *= exponents[j] & bit ? square : 1u;                   \
              squares[j] = 1u * square * square;                               \
            }                                                                  \
        memcpy ((U *)out + i, powers, sizeof powers);                          \
      }                                                                        \
    return NULL;                                                               \
  }                                                                            \
  static const loop_function pow_padded_##S##_loop = pow_##U##_loop;           \
  CHECKED (pow, S, b < 0,                                                      \
           "an integer has no negative integer power\n"                        \
           "hint: cast the base to a float")

POWER_LOOPS (s8, u8)
POWER_LOOPS (s16, u16)
POWER_LOOPS (s32, u32)
POWER_LOOPS (s64, u64)

#define TEMPLATE "cpu/vector/loops/float-division.h"
#include "cpu/vector/maths/each-float.h"

#define FLOAT_LOOPS(T)                                                         \
  VECTOR_BINARY (remainder_##T, T, lanes_remainder_##T (a, b))                 \
  VECTOR_BINARY (modulo_##T, T, lanes_modulo_##T (a, b))                       \
  VECTOR_BINARY (floor_quotient_##T, T, lanes_floor_quotient_##T (a, b))

FLOAT_LOOPS (f32)
FLOAT_LOOPS (f64)

const struct op_loops VARIANT (division_loops) = { {
    ON_INTEGERS (floor_quotient),
    ON_FLOATS (floor_quotient),
    ON_INTEGERS (modulo),
    ON_FLOATS (modulo),
    ON_INTEGERS (remainder),
    ON_FLOATS (remainder),
    ON_INTEGERS (pow),
} };
