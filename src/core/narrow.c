/* The narrow dtypes and the 16-bit floats, one element at a time.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/narrow.h"

#include <math.h>

enum
{
  /* f8e8m0 is an exponent alone: it has no sign and no zero.  */
  POWER_BIAS = 127,
  POWER_NAN = 0xff
};

static uint8_t
power_from_double (double value)
{
  if (!(value > 0 && value < 0x1.8p127))
    return POWER_NAN;
  if (value < 0x1p-127)
    return 0;

  int exponent = ilogb (value);
  return (uint8_t)(exponent + POWER_BIAS + (ldexp (value, -exponent) >= 1.5));
}

static inline int
encode (struct narrow_format format, double value)
{
  int sign = signbit (value) ? 1 << (format.bits - 1) : 0;
  double magnitude = fabs (value);

  if (isnan (value))
    return format.nan ? sign | format.nan : 0;
  if (isinf (value))
    return sign | format.overflow;

  int least = 1 - format.bias;
  int exponent = magnitude < ldexp (1, least) ? least : ilogb (magnitude);
  /* The significand's leading bit, and any carry, add to the exponent.  */
  int code
      = ((exponent - least) << format.fraction_bits)
        + (int)nearbyint (ldexp (magnitude, format.fraction_bits - exponent));
  return sign | (code > format.largest ? format.overflow : code);
}

static inline double
decode (struct narrow_format format, int code)
{
  int sign = 1 << (format.bits - 1), one = 1 << format.fraction_bits;
  int size = code & (sign - 1), exponent = size >> format.fraction_bits;
  double magnitude;

  if (size > format.largest)
    magnitude = size == format.infinity ? (double)INFINITY : (double)NAN;
  else
    magnitude = ldexp (exponent ? one + size % one : size,
                       (exponent ? exponent : 1) - format.bias
                           - format.fraction_bits);
  return code & sign ? -magnitude : magnitude;
}

uint8_t
narrow_from_double (enum morph_dtype dtype, double value)
{
  return dtype == MORPH_f8e8m0 ? power_from_double (value)
                               : (uint8_t)encode (narrow_format (dtype), value);
}

double
narrow_to_double (enum morph_dtype dtype, uint8_t code)
{
  if (dtype == MORPH_f8e8m0)
    return code == POWER_NAN ? (double)NAN : ldexp (1, code - POWER_BIAS);
  return decode (narrow_format (dtype), code);
}

static const struct narrow_format f16_format
    = { 16, 10, 15, 0x7bff, 0x7c00, 0x7c00, 0x7e00 };
static const struct narrow_format bf16_format
    = { 16, 7, 127, 0x7f7f, 0x7f80, 0x7f80, 0x7fc0 };

uint16_t
half_from_double (enum morph_dtype dtype, double value)
{
  return (uint16_t)(dtype == MORPH_f16 ? encode (f16_format, value)
                                       : encode (bf16_format, value));
}

double
half_to_double (enum morph_dtype dtype, uint16_t bits)
{
  return dtype == MORPH_f16 ? decode (f16_format, bits)
                            : decode (bf16_format, bits);
}

void
packed_set (void *memory, int bits, int64_t index, uint8_t code)
{
  uint8_t *byte = (uint8_t *)memory + (index * bits >> 3);
  int shift = (int)(index * bits & 7);
  unsigned mask = ((1U << bits) - 1) << shift, field = (unsigned)code << shift;

  for (; mask; mask >>= 8, field >>= 8, byte++)
    {
      /* Nobody else changes these bits, so flipping the wrong ones is safe.  */
      unsigned wrong
          = (__atomic_load_n (byte, __ATOMIC_RELAXED) ^ field) & mask;
      __atomic_fetch_xor (byte, (uint8_t)wrong, __ATOMIC_RELAXED);
    }
}
