/* From a number's digits to an element.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/number.h"

#include "core/dtype.h"

#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const uint64_t powers_of_five[GREATEST_FIVES + 1] = {
#define FOUR(first) first, 5 * (first), 25 * (first), 125 * (first)
  FOUR (1ULL),
  FOUR (625ULL),
  FOUR (390625ULL),
  FOUR (244140625ULL),
  FOUR (152587890625ULL),
  FOUR (95367431640625ULL),
  FOUR (59604644775390625ULL)
#undef FOUR
};

enum
{
  /* More digits than any point halfway between two doubles has.  */
  DECISIVE_DIGITS = 800
};

int
fraction_width (enum morph_dtype dtype)
{
  return dtype == MORPH_f64   ? 52
         : dtype == MORPH_f32 ? 23
         : dtype == MORPH_f16 ? 10
                              : 7;
}

uint64_t
load_bits (const void *element, size_t size)
{
  uint64_t bits = 0;
  size_t skip = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof bits - size : 0;

  memcpy ((char *)&bits + skip, element, size);
  return bits;
}

static inline void
store_bits (void *element, size_t size, uint64_t bits)
{
  if (size == 8)
    memcpy (element, &bits, size);
  else if (size == 4)
    memcpy (element, &(uint32_t){ (uint32_t)bits }, size);
  else if (size == 2)
    memcpy (element, &(uint16_t){ (uint16_t)bits }, size);
  else
    *(uint8_t *)element = (uint8_t)bits;
}

/* The two conversions below round to nearest or, if ODD, to the neighbour whose
   last bit is set: rounding that again, to a narrower float, is like rounding
   only once.  */

/* Any NUMBER's magnitude, by strtod.  A text without a decimal mark reads the
   same in every locale.  */
static double
convert_text (const struct number *number, bool odd)
{
  char text[DECISIVE_DIGITS + 32];
  int length = 0;
  int64_t exponent = number->exponent;

  for (const char *at = number->start; at < number->end; at++)
    if (*at < '0' || *at > '9' || (*at == '0' && length == 0))
      continue;
    else if (length < DECISIVE_DIGITS)
      text[length++] = *at;
    else
      {
        exponent++;
        if (*at != '0')
          text[length - 1] = '1';
      }
  (void)snprintf (text + length, sizeof text - (size_t)length, "e%lld",
                  (long long)exponent);
  if (!odd)
    return strtod (text, NULL);

  int mode = fegetround ();
  fesetround (FE_DOWNWARD);
  double below = strtod (text, NULL);
  fesetround (FE_UPWARD);
  double above = strtod (text, NULL);
  fesetround (mode);
  return load_bits (&below, sizeof below) & 1 ? below : above;
}

#ifdef __SIZEOF_INT128__
/* DIGITS times 10^POWER, in exact integer arithmetic.  5^|POWER| is in the
   table, and DIGITS is not 0.  */
static inline double
convert_small (uint64_t digits, int power, bool odd)
{
  uint64_t fives = powers_of_five[abs (power)], top;
  int digits_shift = __builtin_clzll (digits);
  int fives_shift = __builtin_clzll (fives);
  int twos = power - digits_shift;

  /* TOP gets 61 to 63 leading bits, with the last set if any are lost.  */
  digits <<= digits_shift;
  fives <<= fives_shift;
  if (power >= 0)
    {
      unsigned __int128 product = (unsigned __int128)digits * fives;
      top = (uint64_t)(product >> 65) | (product << 63 != 0);
      twos += 65 - fives_shift;
    }
  else
    {
      unsigned __int128 dividend = (unsigned __int128)digits << 62;
      top = (uint64_t)(dividend / fives);
      top |= (unsigned __int128)top * fives != dividend;
      twos += fives_shift - 62;
    }
  if (odd)
    top = (top | ((top & 0x3ff) + 0x3ff)) & ~UINT64_C (0x3ff);

  double scale;
  store_bits (&scale, sizeof scale, (uint64_t)(1023 + twos) << 52);
  return (double)(int64_t)top * scale;
}
#endif

static inline double
magnitude (const struct number *number, bool odd)
{
  if (number->form == NUMBER_INFINITE)
    return INFINITY;
  if (number->digits == 0)
    return 0;
#ifdef __SIZEOF_INT128__
  int64_t power = number->exponent + number->dropped;
  if (!number->inexact && power >= -GREATEST_FIVES && power <= GREATEST_FIVES)
    return convert_small (number->digits, (int)power, odd);
#endif
  return convert_text (number, odd);
}

static void
store_nan (const struct number *number, enum morph_dtype dtype, void *element)
{
  uint64_t sign = UINT64_C (1) << (8 * dtype_size (dtype) - 1);
  uint64_t unit = UINT64_C (1) << fraction_width (dtype);
  bool has_payload = number->digits > 0 && number->digits < unit;

  store_bits (element, dtype_size (dtype),
              (number->negative ? sign : 0) | (sign - unit)
                  | (has_payload ? number->digits : unit / 2));
}

static bool
store_integer (const struct number *number, enum morph_dtype dtype,
               void *element)
{
  const struct dtype_info *info = &dtype_table[dtype];
  uint64_t value = number->digits;
  int64_t power = number->exponent + number->dropped;
  uint64_t limit
      = info->kind == KIND_BOOLEAN ? 1 : UINT64_MAX >> (64 - 8 * info->size);

  if (info->kind == KIND_SIGNED)
    limit = limit / 2 + number->negative;
  else if (number->negative)
    limit = 0;
  if (number->form != NUMBER_FINITE || number->inexact)
    return false;
  for (; value && power < 0; power++, value /= 10)
    if (value % 10)
      return false;
  for (; value && power > 0; power--)
    if (__builtin_mul_overflow (value, 10, &value))
      return false;
  store_bits (element, info->size, number->negative ? -value : value);
  return value <= limit;
}

bool
number_store (const struct number *number, enum morph_dtype dtype,
              void *element)
{
  enum dtype_kind kind = dtype_table[dtype].kind;

  if (kind != KIND_FLOAT && kind != KIND_HALF)
    return store_integer (number, dtype, element);
  if (number->form == NUMBER_NAN)
    {
      store_nan (number, dtype, element);
      return true;
    }

  double value = copysign (magnitude (number, dtype != MORPH_f64),
                           0.5 - number->negative);
  if (dtype == MORPH_f64)
    memcpy (element, &value, sizeof value);
  else if (dtype == MORPH_f32)
    memcpy (element, &(float){ (float)value }, sizeof (float));
  else
    store_bits (element, 2, half_from_double (dtype, value));
  return true;
}
