/* Loops of arithmetic and comparisons on complex numbers.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/elementwise/operations.h"
#include "cpu/maths/maths.h"

/* T is a complex dtype, R that of its parts, F the suffix of libm's names.  */
#define ALGEBRA(T, R, F)                                                       \
  static inline T make_##T (R re, R im) { return (T){ re, im }; }              \
  static inline int isnan_##T (T a)                                            \
  {                                                                            \
    return (a.re != a.re) | (a.im != a.im);                                    \
  }                                                                            \
  /* Lexicographic order, in which a NaN in either part is unordered.  */      \
  static inline int less_##T (T a, T b)                                        \
  {                                                                            \
    return ((a.re < b.re) & (a.im == a.im) & (b.im == b.im))                   \
           | ((a.re == b.re) & (a.im < b.im));                                 \
  }                                                                            \
  static inline int equal_##T (T a, T b)                                       \
  {                                                                            \
    return (a.re == b.re) & (a.im == b.im);                                    \
  }                                                                            \
  static inline int less_equal_##T (T a, T b)                                  \
  {                                                                            \
    return less_##T (a, b) | equal_##T (a, b);                                 \
  }                                                                            \
  static inline T select_##T (int first, T a, T b)                             \
  {                                                                            \
    return make_##T (first ? a.re : b.re, first ? a.im : b.im);                \
  }                                                                            \
  /* Smith's method: dividing through by B's larger part avoids overflow.  */  \
  static inline T divide_##T (T a, T b)                                        \
  {                                                                            \
    int wide = fabs##F (b.re) >= fabs##F (b.im);                               \
    int zero = (b.re == 0) & (b.im == 0);                                      \
    R large = wide ? b.re : b.im, small = wide ? b.im : b.re;                  \
    R p = wide ? a.re : a.im, q = wide ? a.im : a.re;                          \
    R ratio = small / large, scale = zero ? 0 : large + small * ratio;         \
    R re = p + q * ratio, im = wide ? q - p * ratio : p * ratio - q;           \
    return make_##T ((zero ? a.re : re) / scale, (zero ? a.im : im) / scale);  \
  }

#define ALGEBRA_LOOPS(T, R, F)                                                 \
  BINARY (complex_##R, T, R, make_##T (a, b))                                  \
  BINARY (add_##T, T, T, make_##T (a.re + b.re, a.im + b.im))                  \
  BINARY (subtract_##T, T, T, make_##T (a.re - b.re, a.im - b.im))             \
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

/* Products are written on vectors: GCC 12 vectorizes the plain formula into
   fused multiply-adds, in spite of -ffp-contract=off.  */
#define TEMPLATE "cpu/elementwise/complex-product.h"
#include "cpu/maths/each-float.h"

#define VECTOR_LOOPS(T, R)                                                     \
  static VECTOR_BINARY (multiply_parts_##R, R, complex_product_##R (a, b))     \
      LOOP (multiply_##T)                                                      \
  {                                                                            \
    return multiply_parts_##R##_loop (2 * count, out, as, bs, cs, uniform);    \
  }                                                                            \
  LOOP (abs_##T)                                                               \
  {                                                                            \
    for (size_t i = 0; i < count; i += LOOP_PADDING)                           \
      {                                                                        \
        R re[LOOP_PADDING], im[LOOP_PADDING];                                  \
        real_##T##_loop (1, re, (const T *)as + i, NULL, NULL, 0);             \
        imag_##T##_loop (1, im, (const T *)as + i, NULL, NULL, 0);             \
        for (size_t j = 0; j < LOOP_PADDING; j += VECTOR_BYTES / sizeof (R))   \
          lanes_store_##R ((R *)out + i + j,                                   \
                           lanes_hypot_##R (lanes_load_##R (re + j),           \
                                            lanes_load_##R (im + j)));         \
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

ALGEBRA (c32, f32, f)
ALGEBRA (c64, f64, )
ALGEBRA_LOOPS (c32, f32, f)
ALGEBRA_LOOPS (c64, f64, )
VECTOR_LOOPS (c32, f32)
VECTOR_LOOPS (c64, f64)
STRONG_LOOPS (c32, f)
STRONG_LOOPS (c64, )
