/* Facts about dtypes, and single conversions of the 16-bit floats.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/dtype.h"

#include <math.h>

const struct dtype_info dtype_table[MORPH_DTYPE_COUNT] = {
#define DTYPE(name, type, kind) { #name, sizeof (type), KIND_##kind },
#include <guile-morph/dtypes.def>
#undef DTYPE
};

enum
{
  SIGN_BIT = 0x8000
};

static int
fraction_bits (enum morph_dtype dtype)
{
  return dtype == MORPH_f16 ? 10 : 7;
}

uint16_t
half_from_double (enum morph_dtype dtype, double value)
{
  int fraction = fraction_bits (dtype);
  int bias = (1 << (14 - fraction)) - 1;
  int infinity = (2 * bias + 1) << fraction;
  int sign = signbit (value) ? SIGN_BIT : 0;
  double magnitude = fabs (value);

  if (isnan (value))
    return (uint16_t)(sign | infinity | 1 << (fraction - 1));
  if (magnitude >= ldexp (1, bias + 1))
    return (uint16_t)(sign | infinity);

  int exponent = magnitude < ldexp (1, 1 - bias) ? 1 - bias : ilogb (magnitude);
  int significand = (int)nearbyint (ldexp (magnitude, fraction - exponent));
  /* The significand's leading bit, and any carry, add to the exponent.  */
  return (uint16_t)(sign | (((exponent + bias - 1) << fraction) + significand));
}

double
half_to_double (enum morph_dtype dtype, uint16_t bits)
{
  int fraction = fraction_bits (dtype);
  int bias = (1 << (14 - fraction)) - 1;
  int exponent = (bits & ~SIGN_BIT) >> fraction;
  int significand = bits & ((1 << fraction) - 1);
  double magnitude;

  if (exponent == 2 * bias + 1)
    magnitude = significand ? (double)NAN : (double)INFINITY;
  else if (exponent == 0)
    magnitude = ldexp (significand, 1 - bias - fraction);
  else
    magnitude
        = ldexp (significand + (1 << fraction), exponent - bias - fraction);
  return bits & SIGN_BIT ? -magnitude : magnitude;
}
