/* A template for the widest complex dtype T on offer: the elementary functions,
   which OpenCL lacks, with the branch cuts and special values of C's.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#define COMPLEX_PRODUCT(type, a, b)                                            \
  PAIR (type, a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x)

#define LN2 PICK (M_LN2_F, M_LN2)
#define HALF_PI PICK (M_PI_2_F, M_PI_2)
/* Beyond VAST, adding 1 changes nothing; beyond STEEP, exp may overflow.  */
#define VAST PICK (0x1p25f, 0x1p54)
#define STEEP PICK (80, 700)

INLINE T wide_product (T a, T b) { return COMPLEX_PRODUCT (T, a, b); }
INLINE T times_i (T z) { return PAIR (T, -z.y, z.x); }
INLINE T over_i (T z) { return PAIR (T, z.y, -z.x); }
INLINE T swapped (T z) { return PAIR (T, z.y, z.x); }
INLINE WIDE larger_part (T z) { return fmax (fabs (z.x), fabs (z.y)); }
INLINE WIDE half_sign (WIDE x) { return copysign ((WIDE)0.5f, x); }

/* A factor, the square of a power of two, that keeps |Z| well in range.  */
INLINE WIDE
safe_scale (T z)
{
  return larger_part (z) > PICK (0x1p120f, 0x1p1000)     ? 0.0625f
         : larger_part (z) < PICK (0x1p-100f, 0x1p-960) ? 0x1p60f
                                                        : 1;
}

static T
wide_reciprocal (T z)
{
  if (isinf (z.x) || isinf (z.y))
    return copysign ((T)0, PAIR (T, z.x, -z.y));
  if (z.x == 0 && z.y == 0)
    return PAIR (T, copysign ((WIDE)INFINITY, z.x), NAN);

  T unit = z / larger_part (z);
  return PAIR (T, unit.x, -unit.y) / (unit.x * unit.x + unit.y * unit.y)
         / larger_part (z);
}

static T
wide_sign (T z)
{
  if (isinf (z.x))
    return isinf (z.y) ? (T)NAN : PAIR (T, copysign ((WIDE)1, z.x), 0);
  if (isinf (z.y))
    return PAIR (T, 0, copysign ((WIDE)1, z.y));
  if (z.x == 0 && z.y == 0)
    return 0;
  z /= larger_part (z);
  return z / hypot (z.x, z.y);
}

static T
wide_sqrt (T z)
{
  if (isinf (z.y))
    return PAIR (T, INFINITY, z.y);
  if (z.x == 0 && z.y == 0)
    return PAIR (T, 0, z.y);

  WIDE scale = safe_scale (z);
  T scaled = z * scale;
  WIDE large = sqrt ((fabs (scaled.x) + hypot (scaled.x, scaled.y)) / 2)
               / sqrt (scale);
  if (isinf (z.x))
    large = INFINITY;
  WIDE small = fabs (z.y) / (2 * large);
  return z.x < 0 ? PAIR (T, small, copysign (large, z.y))
                 : PAIR (T, large, copysign (small, z.y));
}

static T wide_rsqrt (T z) { return wide_reciprocal (wide_sqrt (z)); }

/* FACTOR exp (X), where the exponential alone may overflow.  */
INLINE T
times_exp (T factor, WIDE x)
{
  WIDE first = x > STEEP ? exp ((WIDE)STEEP) : 1;
  WIDE second = x > 2 * STEEP ? first : 1;

  x -= x > 2 * STEEP ? 2 * STEEP : x > STEEP ? STEEP : 0;
  return factor * first * second * exp (x);
}

static T
wide_exp (T z)
{
  if (z.y == 0)
    return PAIR (T, exp (z.x), z.y);
  if (isinf (z.x) && !isfinite (z.y))
    return z.x < 0 ? PAIR (T, 0, copysign ((WIDE)0, z.y)) : PAIR (T, z.x, NAN);
  return times_exp (PAIR (T, cos (z.y), sin (z.y)), z.x);
}

static T
wide_expm1 (T z)
{
  if (!(fabs (z.x) < 1))
    return wide_exp (z) - PAIR (T, 1, 0);

  WIDE sine = sin (z.y / 2);
  return PAIR (T, expm1 (z.x) * cos (z.y) - 2 * sine * sine,
               exp (z.x) * sin (z.y));
}

/* |Z|^2 - 1, without the rounding errors of the squares.  */
INLINE WIDE
square_minus_1 (T z)
{
  T squares = z * z;
  T errors = PAIR (T, fma (z.x, z.x, -squares.x), fma (z.y, z.y, -squares.y));
  WIDE large = fmax (squares.x, squares.y), small = fmin (squares.x, squares.y);

  return ((large - 1) + small) + (errors.x + errors.y);
}

static WIDE
log_magnitude (T z)
{
  if (larger_part (z) > 0.7f && larger_part (z) < 2)
    return log1p (square_minus_1 (z)) / 2;

  WIDE scale = safe_scale (z);
  return log (hypot (z.x * scale, z.y * scale)) - log (scale);
}

static T
wide_log (T z)
{
  return PAIR (T, log_magnitude (z), atan2 (z.y, z.x));
}

static T wide_log2 (T z) { return wide_log (z) / LN2; }
static T wide_log10 (T z) { return wide_log (z) / PICK (M_LN10_F, M_LN10); }

static T
wide_log1p (T z)
{
  if (!(fabs (z.x) < 0.5f && fabs (z.y) < 0.5f))
    return wide_log (PAIR (T, 1 + z.x, z.y));
  return PAIR (T, log1p (z.x * (2 + z.x) + z.y * z.y) / 2,
               atan2 (z.y, 1 + z.x));
}

/* Small integer powers are products, so that the square of i is just -1.  */
static T
wide_pow (T base, T exponent)
{
  WIDE n = exponent.x;

  if (n == 0 && exponent.y == 0)
    return PAIR (T, 1, 0);
  if (base.x == 0 && base.y == 0)
    return n > 0 ? 0 : NAN;
  if (exponent.y != 0 || n != trunc (n) || fabs (n) >= 100)
    return wide_exp (wide_product (exponent, wide_log (base)));

  int bits = fabs (n);
  for (; bits % 2 == 0; bits /= 2)
    base = wide_product (base, base);
  T product = base;
  while (bits /= 2)
    {
      base = wide_product (base, base);
      if (bits % 2)
        product = wide_product (product, base);
    }
  return n < 0 ? wide_reciprocal (product) : product;
}

static T
wide_sinh (T z)
{
  if (z.y == 0)
    return PAIR (T, sinh (z.x), z.y);
  if (!isfinite (z.y))
    return PAIR (T, z.x == 0 || isinf (z.x) ? z.x : NAN, NAN);
  if (fabs (z.x) > STEEP)
    return times_exp (PAIR (T, half_sign (z.x) * cos (z.y), sin (z.y) / 2),
                      fabs (z.x));
  return PAIR (T, sinh (z.x) * cos (z.y), cosh (z.x) * sin (z.y));
}

static T
wide_cosh (T z)
{
  if (z.y == 0)
    return PAIR (T, cosh (z.x), copysign ((WIDE)1, z.x) * z.y);
  if (!isfinite (z.y))
    return PAIR (T, isinf (z.x) ? INFINITY : NAN, z.x == 0 ? 0 : NAN);
  if (fabs (z.x) > STEEP)
    return times_exp (PAIR (T, cos (z.y) / 2, half_sign (z.x) * sin (z.y)),
                      fabs (z.x));
  return PAIR (T, cosh (z.x) * cos (z.y), sinh (z.x) * sin (z.y));
}

static T
wide_tanh (T z)
{
  if (z.y == 0)
    return PAIR (T, tanh (z.x), z.y);
  if (!isfinite (z.y))
    return isinf (z.x) ? copysign (PAIR (T, 1, 0), z)
                       : PAIR (T, z.x == 0 ? z.x : NAN, NAN);

  WIDE sine = sin (z.y), cosine = cos (z.y);
  if (fabs (z.x) > 22)
    return PAIR (T, copysign ((WIDE)1, z.x),
                 4 * sine * cosine * exp (-2 * fabs (z.x)));
  WIDE s = sinh (z.x);
  return PAIR (T, s * cosh (z.x), sine * cosine) / (s * s + cosine * cosine);
}

static T wide_sin (T z) { return over_i (wide_sinh (times_i (z))); }
static T wide_cos (T z) { return wide_cosh (times_i (z)); }
static T wide_tan (T z) { return over_i (wide_tanh (times_i (z))); }

/* The inverse sine and cosine follow Kahan's formulas, in the roots of 1 - Z
   and of 1 + Z.  */

static T
wide_asin (T z)
{
  if (larger_part (z) > VAST)
    return PAIR (T, atan2 (z.x, fabs (z.y)),
                 copysign (log_magnitude (z) + LN2, z.y));
  if (z.x == 0)
    return PAIR (T, z.x, asinh (z.y));

  T a = wide_sqrt (PAIR (T, 1 - z.x, -z.y));
  T b = wide_sqrt (PAIR (T, 1 + z.x, z.y));
  return PAIR (T, atan2 (z.x, a.x * b.x - a.y * b.y),
               asinh (a.x * b.y - a.y * b.x));
}

static T
wide_acos (T z)
{
  if (larger_part (z) > VAST)
    return PAIR (T, atan2 (fabs (z.y), z.x),
                 copysign (log_magnitude (z) + LN2, -z.y));
  if (z.x == 0)
    return PAIR (T, HALF_PI, -asinh (z.y));

  T a = wide_sqrt (PAIR (T, 1 - z.x, -z.y));
  T b = wide_sqrt (PAIR (T, 1 + z.x, z.y));
  return PAIR (T, 2 * atan2 (a.x, b.x), asinh (b.x * a.y - b.y * a.x));
}

static T
wide_atanh (T z)
{
  WIDE x = fabs (z.x), y = fabs (z.y);

  if (larger_part (z) > VAST && (x == x || isinf (y)))
    return PAIR (T, wide_reciprocal (z).x,
                 isnan (y) ? y : copysign (HALF_PI, z.y));
  if (x == 0)
    return PAIR (T, z.x, atan (z.y));

  /* Beside the pole, the square of Y may underflow.  */
  WIDE real = x == 1 && y < 1 / VAST
                  ? (LN2 - log (y)) / 2
                  : log1p (4 * x / ((1 - x) * (1 - x) + y * y)) / 4;
  WIDE angle = x == 1 && y > 0 ? atan2 ((WIDE)2, -y)
                               : atan2 (2 * y, 0 - square_minus_1 (z));
  return copysign (PAIR (T, real, angle / 2), z);
}

static T wide_asinh (T z) { return swapped (wide_asin (swapped (z))); }
static T wide_atan (T z) { return swapped (wide_atanh (swapped (z))); }

static T
wide_acosh (T z)
{
  T angle = wide_acos (z);

  return PAIR (T, fabs (angle.y),
               isnan (z.y) ? angle.x : copysign (angle.x, z.y));
}

#undef LN2
#undef HALF_PI
#undef VAST
#undef STEEP
