/* Formulas: the scalar operations that are an exact or correctly rounded
   expression in a and b, with no call and no branch.  The interpreter makes a
   vector loop of each, and native code is written with the same text.

   The includer defines UNARY and BINARY (name, result, type, expression), and
   SAME_LOOP (name, other).
   SPDX-License-Identifier: LGPL-3.0-or-later  */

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
  BINARY (multiply_##T, T, T, ROUNDED (a *b))                                  \
  BINARY (divide_##T, T, T, a / b)                                             \
  BINARY (strong_multiply_##T, T, T, (a == 0) | (b == 0) ? 0 : a * b)          \
  BINARY (strong_divide_##T, T, T,                                             \
          (a == 0) | (fabs##F (b) == INFINITY) ? 0 : a / b)                    \
  BINARY (maximum_##T, T, T, (a != a) | (a > b) ? a : b)                       \
  BINARY (minimum_##T, T, T, (a != a) | (a < b) ? a : b)                       \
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

#define EQUALITY_LOOPS(T)                                                      \
  BINARY (equal_##T, u8, T, a == b)                                            \
  BINARY (not_equal_##T, u8, T, a != b)

#define ORDER_LOOPS(T)                                                         \
  BINARY (less_##T, u8, T, a < b)                                              \
  BINARY (less_equal_##T, u8, T, a <= b)

/* A negative count, read as unsigned, shifts every bit out too.  */
#define INTEGER_LOGIC(S, U, bits)                                              \
  EQUALITY_LOOPS (U)                                                           \
  ORDER_LOOPS (S)                                                              \
  ORDER_LOOPS (U)                                                              \
  BINARY (and_##U, U, U, (a & b))                                              \
  BINARY (or_##U, U, U, a | b)                                                 \
  BINARY (xor_##U, U, U, a ^ b)                                                \
  UNARY (not_##U, U, U, ~a)                                                    \
  BINARY (shift_left_##U, U, U, (1u * a << b % bits) & -(U)(b < bits))         \
  SAME_LOOP (equal_##S, equal_##U)                                             \
  SAME_LOOP (not_equal_##S, not_equal_##U)                                     \
  SAME_LOOP (and_##S, and_##U)                                                 \
  SAME_LOOP (or_##S, or_##U)                                                   \
  SAME_LOOP (xor_##S, xor_##U)                                                 \
  SAME_LOOP (not_##S, not_##U)                                                 \
  SAME_LOOP (shift_left_##S, shift_left_##U)                                   \
  BINARY (shift_right_##U, U, U, shift_right_##U (a, b, 0))                    \
  BINARY (shift_right_##S, U, U, shift_right_##U (a, b, -(a >> (bits - 1))))

#define FLOAT_TESTS(T, F)                                                      \
  EQUALITY_LOOPS (T)                                                           \
  ORDER_LOOPS (T)                                                              \
  UNARY (isnan_##T, u8, T, a != a)                                             \
  UNARY (isinf_##T, u8, T, fabs##F (a) == INFINITY)                            \
  UNARY (isfinite_##T, u8, T, fabs##F (a) < INFINITY)

INTEGER_LOGIC (s8, u8, 8)
INTEGER_LOGIC (s16, u16, 16)
INTEGER_LOGIC (s32, u32, 32)
INTEGER_LOGIC (s64, u64, 64)
FLOAT_TESTS (f32, f)
FLOAT_TESTS (f64, )

BINARY (and_bool, u8, u8, (a != 0) & (b != 0))
BINARY (or_bool, u8, u8, (a | b) != 0)
BINARY (xor_bool, u8, u8, (a == 0) != (b == 0))
UNARY (not_bool, u8, u8, a == 0)
BINARY (equal_bool, u8, u8, (a == 0) == (b == 0))
SAME_LOOP (not_equal_bool, xor_bool)
BINARY (less_bool, u8, u8, (a == 0) & (b != 0))
BINARY (less_equal_bool, u8, u8, (a == 0) | (b != 0))

/* T is a complex dtype, and R that of its parts.  */
#define ALGEBRA_LOOPS(T, R, F)                                                 \
  BINARY (complex_##R, T, R, make_##T (a, b))                                  \
  BINARY (add_##T, T, T, make_##T (a.re + b.re, a.im + b.im))                  \
  BINARY (subtract_##T, T, T, make_##T (a.re - b.re, a.im - b.im))             \
  BINARY (multiply_##T, T, T, multiply_##T (a, b))                             \
  BINARY (divide_##T, T, T, divide_##T (a, b))                                 \
  BINARY (maximum_##T, T, T,                                                   \
          select_##T (isnan_##T (a) | less_equal_##T (b, a), a, b))            \
  BINARY (minimum_##T, T, T,                                                   \
          select_##T (isnan_##T (a) | less_equal_##T (a, b), a, b))            \
  BINARY (equal_##T, u8, T, equal_##T (a, b))                                  \
  BINARY (not_equal_##T, u8, T, !equal_##T (a, b))                             \
  BINARY (less_##T, u8, T, less_##T (a, b))                                    \
  BINARY (less_equal_##T, u8, T, less_equal_##T (a, b))                        \
  UNARY (negate_##T, T, T, make_##T (-a.re, -a.im))                            \
  UNARY (conj_##T, T, T, make_##T (a.re, -a.im))                               \
  UNARY (real_##T, R, T, a.re)                                                 \
  UNARY (imag_##T, R, T, a.im)                                                 \
  UNARY (isnan_##T, u8, T, isnan_##T (a))                                      \
  UNARY (isinf_##T, u8, T,                                                     \
         (fabs##F (a.re) == INFINITY) | (fabs##F (a.im) == INFINITY))          \
  UNARY (isfinite_##T, u8, T,                                                  \
         (fabs##F (a.re) < INFINITY) & (fabs##F (a.im) < INFINITY))

ALGEBRA_LOOPS (c32, f32, f)
ALGEBRA_LOOPS (c64, f64, )
