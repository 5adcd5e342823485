/* Loops of the complex maths functions.  All are computed in double precision:
   on vectors where maths/complex.h can, else by libm.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/elementwise/operations.h"
#include "cpu/maths/complex.h"

#include <complex.h>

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

enum
{
  LANE_COUNT = VECTOR_BYTES / sizeof (f64)
};

/* A part of a block, with its real and imaginary parts apart.  */
struct parts
{
  _Alignas(64) f64 re[LOOP_PADDING], im[LOOP_PADDING];
};

/* Replace the first COUNT of PARTS by their VECTOR function, or by their SCALAR
   one where that does not hold.  */
INLINE void
map_parts (struct parts *parts, size_t count,
           struct complex_lanes (*vector) (lanes_f64, lanes_f64),
           number (*scalar) (number))
{
  for (size_t i = 0; i < count; i += LANE_COUNT)
    {
      f64 *re = parts->re + i, *im = parts->im + i;
      struct complex_lanes z
          = vector (lanes_load_f64 (re), lanes_load_f64 (im));
      if (__builtin_expect (lanes_any_f64 (~z.holds), 0))
        for (size_t j = 0; j < LANE_COUNT && i + j < count; j++)
          {
            number w = z.holds[j] ? make_number (z.re[j], z.im[j])
                                  : scalar (make_number (re[j], im[j]));
            re[j] = creal (w);
            im[j] = cimag (w);
          }
      else
        {
          lanes_store_f64 (re, z.re);
          lanes_store_f64 (im, z.im);
        }
    }
}

/* A loop on T, of the function that MAP applies to parts.  */
#define PARTS_LOOP(name, T, map)                                               \
  LOOP (name##_##T)                                                            \
  {                                                                            \
    for (size_t i = 0; i < count; i += LOOP_PADDING)                           \
      {                                                                        \
        struct parts parts;                                                    \
        for (size_t j = 0; j < LOOP_PADDING; j++)                              \
          {                                                                    \
            parts.re[j] = ((const T *)as + i)[j].re;                           \
            parts.im[j] = ((const T *)as + i)[j].im;                           \
          }                                                                    \
        map (&parts, count - i < LOOP_PADDING ? count - i : LOOP_PADDING);     \
        for (size_t j = 0; j < LOOP_PADDING; j++)                              \
          ((T *)out + i)[j] = (T){ parts.re[j], parts.im[j] };                 \
      }                                                                        \
    return NULL;                                                               \
  }

#define VECTOR_LOOPS(name, function)                                           \
  static __attribute__ ((noinline)) void name##_parts (struct parts *parts,    \
                                                       size_t count)           \
  {                                                                            \
    map_parts (parts, count, complex_##name, function);                        \
  }                                                                            \
  PARTS_LOOP (name, c32, name##_parts)                                         \
  PARTS_LOOP (name, c64, name##_parts)

/* clang-format off */
VECTOR_LOOPS (sign, csign)
VECTOR_LOOPS (sqrt, csqrt)
VECTOR_LOOPS (exp, cexp)
VECTOR_LOOPS (log, clog)
VECTOR_LOOPS (log2, clog_2)
VECTOR_LOOPS (log10, clog_10)
VECTOR_LOOPS (sin, csin)
VECTOR_LOOPS (cos, ccos)
VECTOR_LOOPS (tan, ctan)
VECTOR_LOOPS (sinh, csinh)
VECTOR_LOOPS (cosh, ccosh)
VECTOR_LOOPS (tanh, ctanh)
LIBRARY_LOOPS (rsqrt, crsqrt)
LIBRARY_LOOPS (expm1, cexpm1)
LIBRARY_LOOPS (log1p, clog1p)
LIBRARY_LOOPS (asin, casin)
LIBRARY_LOOPS (acos, cacos)
LIBRARY_LOOPS (atan, catan)
LIBRARY_LOOPS (asinh, casinh)
LIBRARY_LOOPS (acosh, cacosh)
LIBRARY_LOOPS (atanh, catanh)
SCALAR_BINARY (pow_c32, float _Complex, power (a, b))
SCALAR_BINARY (pow_c64, number, power (a, b))
/* clang-format on */
