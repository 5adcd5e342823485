/* From an element to its decimal text.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/number.h"

#include "core/dtype.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* DIGITS times 10^EXPONENT.  */
struct decimal
{
  uint64_t digits;
  int exponent;
};

static char *
print_natural (char *text, uint64_t value)
{
  char digits[20], *end = digits + sizeof digits, *start = end;

  do
    *--start = (char)('0' + value % 10);
  while (value /= 10);
  return mempcpy (text, start, (size_t)(end - start));
}

/* The positive VALUE to PRECISION digits, by printf.  */
static struct decimal
round_by_text (double value, int precision)
{
  char text[48], *at = text;
  uint64_t digits = 0;

  (void)snprintf (text, sizeof text, "%.*e", precision - 1, value);
  /* The locale's decimal mark, whatever it is, is no digit.  */
  for (; *at != 'e'; at++)
    if (*at >= '0' && *at <= '9')
      digits = digits * 10 + (uint64_t)(*at - '0');
  return (struct decimal){ digits,
                           (int)strtol (at + 1, NULL, 10) - precision + 1 };
}

static struct decimal
round_to_digits (double value, int precision)
{
#ifdef __SIZEOF_INT128__
  uint64_t bits = load_bits (&value, sizeof value);
  uint64_t unit = UINT64_C (1) << 52, significand = unit | (bits & (unit - 1));
  int twos = (int)(bits >> 52) - 1023;
  uint64_t bound = powers_of_five[precision] << precision;

  /* 78913/2^18 is log10(2).  The first guess at POWER may be 1 too great.  */
  for (int power = precision - 1 - (twos * 78913 >> 18);; power--)
    {
      int shift = 52 - twos - power;
      if (power < 0 || power > GREATEST_FIVES || shift < 1 || shift > 120)
        break;
      unsigned __int128 scaled
          = (unsigned __int128)significand * powers_of_five[power];
      uint64_t digits = (uint64_t)(((scaled >> (shift - 1)) + 1) >> 1);
      if (digits <= bound)
        return (struct decimal){ digits, -power };
    }
#endif
  return round_by_text (value, precision);
}

static bool
reads_back (struct decimal decimal, enum morph_dtype dtype, uint64_t bits)
{
  char text[20], element[8];
  struct number number = { .digits = decimal.digits,
                           .exponent = decimal.exponent,
                           .start = text,
                           .end = print_natural (text, decimal.digits) };

  number_store (&number, dtype, element);
  return load_bits (element, dtype_size (dtype)) == bits;
}

/* The decimal for the positive VALUE, whose BITS are of DTYPE.  */
static struct decimal
shortest_decimal (double value, enum morph_dtype dtype, uint64_t bits)
{
  /* Every decimal of the first precision survives in DTYPE, so a shorter one
     shows in it, with zeros; the last always reads back.  */
  int precision = fraction_width (dtype) * 30103 / 100000;
  int last = (fraction_width (dtype) + 1) * 30103 / 100000 + 2;
  struct decimal decimal = round_to_digits (value, precision);

  while (precision < last && !reads_back (decimal, dtype, bits))
    decimal = round_to_digits (value, ++precision);
  for (; decimal.digits % 10 == 0; decimal.exponent++)
    decimal.digits /= 10;
  return decimal;
}

static char *
print_decimal (char *text, struct decimal decimal)
{
  char digits[24];
  memset (digits, '0', sizeof digits);
  int count = (int)(print_natural (digits, decimal.digits) - digits);
  int point = count + decimal.exponent; /* How many digits precede it.  */

  if (point <= 0 && point > -4)
    return mempcpy (mempcpy (text, "0.000", 2 - point), digits, count);

  bool scientific = point <= 0 || point > 16;
  int before = scientific ? 1 : point;
  text = mempcpy (text, digits, before);
  *text++ = '.';
  text = mempcpy (text, digits + before, count > before ? count - before : 1);
  if (!scientific)
    return text;
  return print_natural (stpcpy (text, point > 0 ? "e" : "e-"), abs (point - 1));
}

static char *
print_magnitude (char *text, enum morph_dtype dtype, uint64_t bits)
{
  uint64_t unit = UINT64_C (1) << fraction_width (dtype);
  uint64_t infinity = (UINT64_C (1) << (8 * dtype_size (dtype) - 1)) - unit;
  double value;
  float single;

  if (bits == 0)
    return stpcpy (text, "0.0");
  if (bits == infinity)
    return stpcpy (text, "inf");
  if (bits == infinity + unit / 2)
    return stpcpy (text, "nan");
  if (bits > infinity)
    return text
           + sprintf (text, "nan(0x%llx)",
                      (unsigned long long)(bits - infinity));

  if (dtype == MORPH_f64)
    memcpy (&value, &bits, sizeof value);
  else if (dtype == MORPH_f32)
    {
      memcpy (&single, &(uint32_t){ (uint32_t)bits }, sizeof single);
      value = single;
    }
  else
    value = half_to_double (dtype, (uint16_t)bits);
  return print_decimal (text, shortest_decimal (value, dtype, bits));
}

char *
number_print (char *text, enum morph_dtype dtype, const void *element)
{
  const struct dtype_info *info = &dtype_table[dtype];
  uint64_t bits = load_bits (element, info->size);
  uint64_t sign = UINT64_C (1) << (8 * info->size - 1);

  if (info->kind == KIND_BOOLEAN)
    return print_natural (text, bits != 0);
  if (info->kind == KIND_UNSIGNED)
    return print_natural (text, bits);
  if (bits & sign)
    *text++ = '-';
  if (info->kind == KIND_SIGNED)
    return print_natural (text, bits & sign ? 2 * sign - bits : bits);
  return print_magnitude (text, dtype, bits & ~sign);
}
