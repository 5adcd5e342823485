/* A template: the CPU's own exponential, error and logistic functions, on
   vectors of one lane.  OpenCL allows a driver's erf an error of 16 ulp, and
   has no sigmoid or gelu.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

/* PoCL defines this, but offers no intrinsics.  */
#undef __AVX512F__

#if !HAS_F64 && !defined M_LOG2E
#define M_LOG2E M_LOG2E_F
#endif

#if !HAS_F64
#define double float
#endif
#include "cpu/maths/polynomials.h"
#undef double

#define REAL T
#define LANES T
#define MASK bool
#define FRACTION_BITS PICK (23, 52)
#define SPLAT(x) ((T)(x))
#define POLYNOMIAL(name, x)                                                    \
  F (polynomial) (F (name##_terms), sizeof F (name##_terms) / sizeof (T), x)

/* These are as in cpu/maths/basics.h.  */

static constant T F (lanes_shifter) = PICK (0x1.8p23f, 0x1.8p52);

INLINE T F (lanes_select) (bool mask, T a, T b) { return mask ? a : b; }
INLINE T F (lanes_min) (T a, T b) { return a < b ? a : b; }
INLINE T F (lanes_max) (T a, T b) { return a > b ? a : b; }
INLINE T F (lanes_abs) (T x) { return fabs (x); }
INLINE T F (lanes_copysign) (T size, T sign) { return copysign (size, sign); }
INLINE T F (lanes_fma) (T a, T b, T c) { return fma (a, b, c); }
INLINE T F (lanes_residual) (T a, T b, T c) { return fma (a, b, -c); }
INLINE T F (lanes_rsqrt) (T x) { return 1 / sqrt (x); }
INLINE T F (log_to_two) (T x) { return log1p (x); }

INLINE T
F (lanes_clamp) (T x, T low, T high)
{
  return F (lanes_min) (high, F (lanes_max) (low, x));
}

INLINE T
F (polynomial) (constant T *terms, int count, T x)
{
  T sum = terms[count - 1];

#pragma unroll
  for (int i = count - 2; i >= 0; i--)
    sum = fma (sum, x, terms[i]);
  return sum;
}

INLINE T
F (lanes_power_of_2) (T n)
{
  T biased = n + (F (lanes_shifter) + PICK (127, 1023));

  return PICK (as_float (as_uint (biased) << 23),
               as_double (as_ulong (biased) << 52));
}

INLINE T
F (lanes_scale) (T x, T n)
{
  T first = (n * 0.5f + F (lanes_shifter)) - F (lanes_shifter);

  return x * F (lanes_power_of_2) (first) * F (lanes_power_of_2) (n - first);
}

#include "cpu/maths/exp.h"
#include "cpu/maths/erf.h"
#include "cpu/maths/logistic.h"

#undef REAL
#undef LANES
#undef MASK
#undef FRACTION_BITS
#undef SPLAT
#undef POLYNOMIAL
