/* Loops of quotients and remainders, and of powers of integers.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/elementwise/operations.h"

#include <math.h>

/* Define OP's loop as UNCHECKED's, refused for REASON if one of the second
   operands, b, is BAD.  */
#define CHECKED(op, T, unchecked, bad, reason)                                 \
  LOOP (op##_##T)                                                              \
  {                                                                            \
    T found = 0;                                                               \
    for (size_t i = 0; i < (uniform & 2 ? 1 : count); i++)                     \
      {                                                                        \
        T b = ((const T *)bs)[i];                                              \
        found |= (bad);                                                        \
      }                                                                        \
    return found ? reason                                                      \
                 : unchecked##_loop (count, out, as, bs, cs, uniform);         \
  }

/* The unchecked loops OP_NAME on T, from a QUOTIENT that is rounded toward
   zero.  U is T without its sign, in which the least integer over -1 wraps.  */
#define DIVISIONS(name, T, U, quotient)                                        \
  static inline T remainder_##name (T a, T b)                                  \
  {                                                                            \
    return (U)a - 1u * (U)quotient (a, b) * (U)b;                              \
  }                                                                            \
  /* All ones if the quotient was rounded up.  */                              \
  static inline U rounded_up_##name (T a, T b)                                 \
  {                                                                            \
    T remainder = remainder_##name (a, b);                                     \
    return -(U)((remainder != 0) & ((remainder > 0) != (b > 0)));              \
  }                                                                            \
  static loop_body remainder_##name##_loop, floor_quotient_##name##_loop,      \
      modulo_##name##_loop;                                                    \
  BINARY (remainder_##name, T, T, remainder_##name (a, b))                     \
  BINARY (floor_quotient_##name, U, T,                                         \
          (U)quotient (a, b) + rounded_up_##name (a, b))                       \
  BINARY (modulo_##name, U, T,                                                 \
          (U)remainder_##name (a, b) + ((U)b & rounded_up_##name (a, b)))

#define CHECKED_DIVISION(op, T)                                                \
  CHECKED (op, T, op##_any_##T, b == 0, "integer division by zero")

#define CHECKED_DIVISIONS(T)                                                   \
  CHECKED_DIVISION (floor_quotient, T)                                         \
  CHECKED_DIVISION (modulo, T)                                                 \
  CHECKED_DIVISION (remainder, T)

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

/* Integers of 64 bits are usually small: from 0 up to 2^51, here.  Those are
   the low bits of the f64 from 2^52 up, so any processor can convert them.  */
static inline u64
quotient_small (u64 a, u64 b)
{
  union word
  {
    u64 bits;
    f64 value;
  };
  const union word base = { .value = 0x1p52 };
  f64 x = (union word){ .bits = base.bits | a }.value - base.value;
  f64 y = (union word){ .bits = base.bits | b }.value - base.value;
  return (union word){ .value = trunc (x / y) + base.value }.bits - base.bits;
}

static inline s64
quotient_small_signed (s64 a, s64 b)
{
  u64 negated = -(u64)((a ^ b) < 0);
  u64 size
      = quotient_small (a < 0 ? -(u64)a : (u64)a, b < 0 ? -(u64)b : (u64)b);
  return (size ^ negated) - negated;
}

/* Divide each part of a block through floats if its magnitudes allow.  */
#define WIDE_DIVISION(op, T)                                                   \
  static LOOP (op##_any_##T)                                                   \
  {                                                                            \
    for (size_t i = 0; i < count; i += LOOP_PADDING)                           \
      {                                                                        \
        const T *a = OPERAND (T, as, 0, i), *b = OPERAND (T, bs, 1, i);        \
        u64 bits = 0;                                                          \
        for (size_t j = 0; j < LOOP_PADDING; j++)                              \
          bits |= (a[j] > 0 ? (u64)a[j] : -(u64)a[j])                          \
                  | (b[j] > 0 ? (u64)b[j] : -(u64)b[j]);                       \
        (bits >> 51 ? op##_large_##T##_loop                                    \
                    : op##_small_##T##_loop) (1, (T *)out + i, a, b, NULL, 0); \
      }                                                                        \
    return NULL;                                                               \
  }

#define DIVISION_LOOPS(T, U, quotient)                                         \
  DIVISIONS (any_##T, T, U, quotient)                                          \
  CHECKED_DIVISIONS (T)

#define WIDE_DIVISION_LOOPS(T, small, large)                                   \
  DIVISIONS (small_##T, T, u64, small)                                         \
  DIVISIONS (large_##T, T, u64, large)                                         \
  WIDE_DIVISION (floor_quotient, T)                                            \
  WIDE_DIVISION (modulo, T)                                                    \
  WIDE_DIVISION (remainder, T)                                                 \
  CHECKED_DIVISIONS (T)

DIVISION_LOOPS (s8, u8, quotient_16)
DIVISION_LOOPS (u8, u8, quotient_16)
DIVISION_LOOPS (s16, u16, quotient_16)
DIVISION_LOOPS (u16, u16, quotient_16)
DIVISION_LOOPS (s32, u32, quotient_s32)
DIVISION_LOOPS (u32, u32, quotient_u32)
WIDE_DIVISION_LOOPS (s64, quotient_small_signed, quotient_s64)
WIDE_DIVISION_LOOPS (u64, quotient_small, quotient_u64)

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
  CHECKED (pow, S, pow_##U, b < 0,                                             \
           "an integer has no negative integer power\n"                        \
           "hint: cast the base to a float")

POWER_LOOPS (s8, u8)
POWER_LOOPS (s16, u16)
POWER_LOOPS (s32, u32)
POWER_LOOPS (s64, u64)

#define TEMPLATE "cpu/elementwise/float-division.h"
#include "cpu/maths/each-float.h"

#define FLOAT_LOOPS(T)                                                         \
  VECTOR_BINARY (remainder_##T, T, lanes_remainder_##T (a, b))                 \
  VECTOR_BINARY (modulo_##T, T, lanes_modulo_##T (a, b))                       \
  VECTOR_BINARY (floor_quotient_##T, T, lanes_floor_quotient_##T (a, b))

FLOAT_LOOPS (f32)
FLOAT_LOOPS (f64)
