/* Loops of magnitudes and of strong arithmetic on complex numbers.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/elementwise/operations.h"
#include "cpu/maths/maths.h"

#undef INDEPENDENT
#include "cpu/simd/lanes.h"

#define PART(i, imaginary) (2 * (i) + (imaginary))

/* T is a complex dtype, and R that of its parts, N of which fill a vector.  */
#define ABS_LOOP(T, R, n)                                                      \
  LOOP (abs_##T)                                                               \
  {                                                                            \
    for (size_t i = 0; i < count; i += (n))                                    \
      {                                                                        \
        lanes_##R low = lanes_load_##R ((const R *)as + 2 * i);                \
        lanes_##R high = lanes_load_##R ((const R *)as + 2 * i + (n));         \
        lanes_store_##R ((R *)out + i,                                         \
                         lanes_hypot_##R (SHUFFLE (low, high, n, PART, 0),     \
                                          SHUFFLE (low, high, n, PART, 1)));   \
      }                                                                        \
    return NULL;                                                               \
  }

/* The loop of OP, but 0 where a is 0 or ABSORBS, an expression in b, holds.  */
#define STRONG_LOOP(op, T, absorbs)                                            \
  LOOP (strong_##op##_##T)                                                     \
  {                                                                            \
    for (size_t i = 0; i < count; i += LOOP_PADDING)                           \
      {                                                                        \
        const T *a = OPERAND (T, as, 0, i), *b_part = OPERAND (T, bs, 1, i);   \
        T plain[LOOP_PADDING], zero = { 0, 0 };                                \
        op##_##T##_loop (LOOP_PADDING, plain, a, b_part, NULL, 0);             \
        INDEPENDENT for (size_t j = 0; j < LOOP_PADDING; j++)                  \
        {                                                                      \
          T b = b_part[j];                                                     \
          ((T *)out + i)[j] = select_##T (equal_##T (a[j], zero) | (absorbs),  \
                                          zero, plain[j]);                     \
        }                                                                      \
      }                                                                        \
    return NULL;                                                               \
  }

#define STRONG_LOOPS(T, F)                                                     \
  STRONG_LOOP (multiply, T, equal_##T (b, zero))                               \
  STRONG_LOOP (divide, T,                                                      \
               (fabs##F (b.re) == INFINITY) | (fabs##F (b.im) == INFINITY))

ABS_LOOP (c32, f32, F32_LANES)
ABS_LOOP (c64, f64, F64_LANES)
STRONG_LOOPS (c32, f)
STRONG_LOOPS (c64, )
