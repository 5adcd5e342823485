/* Loops on complex numbers.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/vector/loops/define.h"
#include "cpu/vector/maths.h"

#include <complex.h>

/* `complex' is also an operation's name.  */
#undef complex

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
#define TEMPLATE "cpu/vector/loops/complex-product.h"
#include "cpu/vector/maths/each-float.h"

#define VECTOR_LOOPS(T, R)                                                     \
  VECTOR_BINARY (multiply_parts_##R, R, complex_product_##R (a, b))            \
  LOOP (multiply_##T)                                                          \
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

ALGEBRA (c32, f32, f)
ALGEBRA (c64, f64, )
ALGEBRA_LOOPS (c32, f32, f)
ALGEBRA_LOOPS (c64, f64, )
VECTOR_LOOPS (c32, f32)
VECTOR_LOOPS (c64, f64)

/* The other functions are computed in double precision, mostly by libm.  */

typedef double _Complex number;

static inline number
make_number (double re, double im)
{
  return __builtin_complex (re, im);
}

static number
csign (number z)
{
  double re = creal (z), im = cimag (z);
  if (isinf (re))
    return isinf (im) ? make_number (NAN, NAN) : copysign (1, re);
  if (isinf (im))
    return make_number (0, copysign (1, im));
  if (re == 0 && im == 0)
    return 0;
  /* The magnitude itself may overflow, or be subnormal.  */
  z /= fmax (fabs (re), fabs (im));
  return z / cabs (z);
}

static number
crsqrt (number z)
{
  return 1 / csqrt (z);
}

static number
cexpm1 (number z)
{
  double re = creal (z), im = cimag (z);
  if (!(fabs (re) < 1))
    return cexp (z) - 1;
  double half = sin (im / 2);
  return make_number (expm1 (re) * cos (im) - 2 * half * half,
                      exp (re) * sin (im));
}

static number
clog1p (number z)
{
  double re = creal (z), im = cimag (z);
  if (!(fabs (re) < 0.5 && fabs (im) < 0.5))
    return clog (1 + z);
  return make_number (log1p (re * (2 + re) + im * im) / 2, atan2 (im, 1 + re));
}

static number
clog_2 (number z)
{
  return clog (z) / M_LN2;
}

static number
clog_10 (number z)
{
  return clog (z) / M_LN10;
}

/* Small integer powers are products, so that the square of i is just -1.  */
static number
power (number base, number exponent)
{
  double n = creal (exponent);
  if (exponent == 0)
    return 1;
  if (base == 0)
    return n > 0 ? 0 : make_number (NAN, NAN);
  if (cimag (exponent) != 0 || n != trunc (n) || fabs (n) >= 100)
    return cpow (base, exponent);

  int bits = (int)fabs (n);
  for (; bits % 2 == 0; bits /= 2)
    base *= base;
  number product = base;
  while (bits /= 2)
    {
      base *= base;
      if (bits % 2)
        product *= base;
    }
  return n < 0 ? 1 / product : product;
}

#define LIBRARY_LOOPS(name, function)                                          \
  SCALAR_UNARY (name##_c32, float _Complex, function (a))                      \
  SCALAR_UNARY (name##_c64, number, function (a))

/* clang-format off */
LIBRARY_LOOPS (sign, csign)
LIBRARY_LOOPS (sqrt, csqrt)
LIBRARY_LOOPS (rsqrt, crsqrt)
LIBRARY_LOOPS (exp, cexp)
LIBRARY_LOOPS (expm1, cexpm1)
LIBRARY_LOOPS (log, clog)
LIBRARY_LOOPS (log1p, clog1p)
LIBRARY_LOOPS (log2, clog_2)
LIBRARY_LOOPS (log10, clog_10)
LIBRARY_LOOPS (sin, csin)
LIBRARY_LOOPS (cos, ccos)
LIBRARY_LOOPS (tan, ctan)
LIBRARY_LOOPS (asin, casin)
LIBRARY_LOOPS (acos, cacos)
LIBRARY_LOOPS (atan, catan)
LIBRARY_LOOPS (sinh, csinh)
LIBRARY_LOOPS (cosh, ccosh)
LIBRARY_LOOPS (tanh, ctanh)
LIBRARY_LOOPS (asinh, casinh)
LIBRARY_LOOPS (acosh, cacosh)
LIBRARY_LOOPS (atanh, catanh)
SCALAR_BINARY (pow_c32, float _Complex, power (a, b))
SCALAR_BINARY (pow_c64, number, power (a, b))

const struct op_loops VARIANT (complex_loops) = { {
  ON_FLOATS (complex), ON_COMPLEX (real), ON_COMPLEX (imag), ON_COMPLEX (conj),
  ON_COMPLEX (add), ON_COMPLEX (subtract), ON_COMPLEX (multiply),
  ON_COMPLEX (divide), ON_COMPLEX (negate), ON_COMPLEX (abs),
  ON_COMPLEX (sign), ON_COMPLEX (maximum), ON_COMPLEX (minimum),
  ON_COMPLEX (equal), ON_COMPLEX (not_equal), ON_COMPLEX (less),
  ON_COMPLEX (less_equal),
  ON_COMPLEX (isnan), ON_COMPLEX (isinf), ON_COMPLEX (isfinite),
  ON_COMPLEX (pow), ON_COMPLEX (sqrt), ON_COMPLEX (rsqrt),
  ON_COMPLEX (exp), ON_COMPLEX (expm1),
  ON_COMPLEX (log), ON_COMPLEX (log1p), ON_COMPLEX (log2), ON_COMPLEX (log10),
  ON_COMPLEX (sin), ON_COMPLEX (cos), ON_COMPLEX (tan),
  ON_COMPLEX (asin), ON_COMPLEX (acos), ON_COMPLEX (atan),
  ON_COMPLEX (sinh), ON_COMPLEX (cosh), ON_COMPLEX (tanh),
  ON_COMPLEX (asinh), ON_COMPLEX (acosh), ON_COMPLEX (atanh),
} };
/* clang-format on */
