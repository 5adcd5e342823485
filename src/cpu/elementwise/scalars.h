/* The types and the functions that formulas are written with.  Native code
   includes this text too, so it includes nothing itself.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_ELEMENTWISE_SCALARS_H
#define MORPH_CPU_ELEMENTWISE_SCALARS_H

/* Each dtype's stored form, under the dtype's own name.  Compilers vectorize a
   structure's members better than the parts of C's complex types.  */
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef float f32;
typedef double f64;
typedef struct
{
  f32 re, im;
} c32;
typedef struct
{
  f64 re, im;
} c64;

/* GCC 12 fuses a product with the sums and differences that alternate in a
   vector, in spite of -ffp-contract=off.  */
#if __GNUC__ >= 12 && !defined __clang__
#define ROUNDED(product) __builtin_assoc_barrier (product)
#else
#define ROUNDED(product) (product)
#endif

/* SIGN is the bits that come in: all ones, or none.  Narrow integers are
   shifted as WIDE ones, for which processors have instructions.  */
#define SHIFT(U, bits, wide)                                                   \
  static inline U shift_right_##U (U a, U b, U sign)                           \
  {                                                                            \
    return (((1u * a ^ sign) >> b % wide) & -(U)(b < bits)) ^ sign;            \
  }

SHIFT (u8, 8, 32)
SHIFT (u16, 16, 32)
SHIFT (u32, 32, 32)
SHIFT (u64, 64, 64)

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
  static inline T multiply_##T (T a, T b)                                      \
  {                                                                            \
    return make_##T (ROUNDED (a.re * b.re) - ROUNDED (a.im * b.im),            \
                     ROUNDED (a.re * b.im) + ROUNDED (a.im * b.re));           \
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

ALGEBRA (c32, f32, f)
ALGEBRA (c64, f64, )

#undef SHIFT
#undef ALGEBRA

#endif
