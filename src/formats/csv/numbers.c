/* Numbers as tables spell them.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/csv/numbers.h"

#include "core/dtype.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum
{
  /* Of a float with marks between thousands, once those are left out.  */
  GROUPED_LIMIT = 1024,
  /* A float with more digits before its point is written with an exponent.  */
  MOST_WHOLE_DIGITS = 16
};

/* Far past any float's range, and past the digits that a text can have.  */
static const int64_t exponent_limit = INT64_C (1) << 40;

/* Scanning.  */

static inline bool
digit_at (const char *at, const char *end)
{
  return at < end && is_digit (*at);
}

static inline bool
mark_at (const char *at, const char *end)
{
  return at < end && (*at == '.' || *at == ',');
}

static inline const char *
skip_digits (const char *at, const char *end)
{
  while (digit_at (at, end))
    at++;
  return at;
}

/* Pass over a mark between thousands that goes with a number's FIRST: the same
   point or comma; or else an apostrophe or a space, be it no-break or thin.  */
static bool
skip_separator (const char **at, const char *end, const char *first)
{
  if (mark_at (first, end))
    return skip_word (at, end, *first == '.' ? "." : ",");
  return skip_word (at, end, " ") || skip_word (at, end, "\u00a0")
         || skip_word (at, end, "\u202f") || skip_word (at, end, "\u2009")
         || skip_word (at, end, "'") || skip_word (at, end, "\u2019");
}

/* Pass over the thousands at FIRST, after SIZE digits: groups of three, or as
   in India's 1,23,456.  */
static const char *
skip_groups (const char *first, const char *end, int64_t size)
{
  const char *after = first;

  for (const char *at = first; skip_separator (&at, end, first); at += size)
    {
      bool lakhs = size <= 2 && *first == ',';
      size = skip_digits (at, end) - at;
      if (size == 3)
        after = at + size;
      else if (size != 2 || !lakhs)
        break;
    }
  return after;
}

static bool
scan_exponent (const char *at, const char *end, struct number *number)
{
  int64_t exponent = 0;

  /* A code such as 3D2 is no number.  */
  number->fortran = (*at | ' ') == 'd' && number->mark;
  if (((*at++ | ' ') != 'e' && !number->fortran) || at == end)
    return false;
  bool negative = *at == '-';
  at += negative || *at == '+';
  if (at == end)
    return false;
  for (; digit_at (at, end); at++)
    if (exponent < exponent_limit)
      exponent = exponent * 10 + (*at - '0');
  number->exponent = negative ? -exponent : exponent;
  number->doubtful = false;
  return at == end;
}

bool
skip_word (const char **at, const char *end, const char *word)
{
  const char *next = *at;

  for (; *word; word++, next++)
    if (next == end || (is_letter (*next) ? *next | ' ' : *next) != *word)
      return false;
  *at = next;
  return true;
}

static bool
scan_name (const char *at, const char *end, struct number *number)
{
  static const char hex[] = "0123456789abcdef";
  const char *digit;

  if (skip_word (&at, end, "infinity") || skip_word (&at, end, "inf"))
    number->form = NUMBER_INFINITE;
  else if (skip_word (&at, end, "nan"))
    number->form = NUMBER_NAN;
  else
    return false;

  if (number->form == NUMBER_NAN && skip_word (&at, end, "(0x"))
    {
      for (; at < end && *at && (digit = strchr (hex, *at)); at++)
        number->payload = number->payload << 4 | (uint64_t)(digit - hex);
      return skip_word (&at, end, ")") && at == end;
    }
  skip_word (&at, end, ".0"); /* Scheme's spelling.  */
  return at == end;
}

bool
number_scan (const char *at, const char *end, struct number *number)
{
  *number = (struct number){ .form = NUMBER_FINITE };
  if (at == end)
    return false;
  number->negative = *at == '-';
  at += number->negative || *at == '+';
  if (!digit_at (at, end) && !mark_at (at, end))
    {
      /* The typographer's minus, U+2212.  */
      if (number->negative || !skip_word (&at, end, "\342\210\222"))
        return scan_name (at, end, number);
      number->negative = true;
    }

  number->start = at;
  number->end = end;
  const char *first = at = skip_digits (at, end);
  int64_t whole = at - number->start, fraction = 0;
  if (at < end && whole >= 1 && whole <= 3
      && (*number->start != '0' || !mark_at (at, end)))
    at = skip_groups (at, end, whole);
  number->doubtful
      = at - first == 4 && mark_at (first, end) && !mark_at (at, end);
  if (number->doubtful)
    at = first;
  number->grouped = at > first;
  number->integer = at == end;
  if (number->grouped && mark_at (first, end))
    number->mark = *first == '.' ? ',' : '.';
  if (mark_at (at, end) && (!number->mark || *at == number->mark))
    {
      number->mark = *at++;
      fraction = skip_digits (at, end) - at;
      at += fraction;
    }
  return whole + fraction > 0 && (at == end || scan_exponent (at, end, number));
}

/* The bits of elements.  */

uint64_t
load_bits (const void *element, size_t size)
{
  uint64_t bits = 0;
  size_t skip = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof bits - size : 0;

  memcpy ((char *)&bits + skip, element, size);
  return bits;
}

static void
store_bits (void *element, size_t size, uint64_t bits)
{
  size_t skip = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof bits - size : 0;

  memcpy (element, (char *)&bits + skip, size);
}

static uint64_t
sign_bit (enum morph_dtype dtype)
{
  return UINT64_C (1) << (8 * dtype_size (dtype) - 1);
}

/* The lowest bit of a float's exponent.  */
static uint64_t
exponent_bit (enum morph_dtype dtype)
{
  return UINT64_C (1) << (dtype == MORPH_f64   ? 52
                          : dtype == MORPH_f32 ? 23
                          : dtype == MORPH_f16 ? 10
                                               : 7);
}

/* Storing.  */

static bool
scale_by_ten (uint64_t *value, int64_t power)
{
  for (; *value && power > 0; power--)
    if (__builtin_mul_overflow (*value, 10, value))
      return false;
  return power >= 0 || *value == 0;
}

/* An integer may be written as 12.0 or 1.2e3, and a double would round it.  */
static bool
store_integer (const struct number *number, enum morph_dtype dtype,
               void *element)
{
  uint64_t value = 0;
  int64_t zeros = 0, decimals = 0; /* The zeros are not yet in VALUE.  */
  bool in_fraction = false;
  char text[DECIMAL_TEXT_SIZE] = "-";

  if (number->form != NUMBER_FINITE)
    return false;
  for (const char *at = number->start; at < number->end && !is_letter (*at);
       at++)
    {
      in_fraction |= number->mark && *at == number->mark;
      if (!digit_at (at, number->end))
        continue;
      decimals += in_fraction;
      if (*at == '0')
        zeros++;
      else if (scale_by_ten (&value, zeros + 1)
               && !__builtin_add_overflow (value, *at - '0', &value))
        zeros = 0;
      else
        return false;
    }
  if (!scale_by_ten (&value, zeros - decimals + number->exponent))
    return false;
  return decimal_read (text + !(number->negative && value),
                       decimal_write_natural (text + 1, value), '.', dtype,
                       element);
}

static bool
store_magnitude (const struct number *number, enum morph_dtype dtype,
                 void *element)
{
  char mark = number->mark ? number->mark : '.';
  char plain[GROUPED_LIMIT], *end = plain;

  if (!number->grouped && !number->fortran)
    return decimal_read (number->start, number->end, mark, dtype, element);
  for (const char *at = number->start; at < number->end; at++)
    if (end == plain + sizeof plain)
      return false;
    else if (*at == mark || strchr ("0123456789eEdD+-", *at))
      *end++ = is_letter (*at) ? 'e' : *at;
  return decimal_read (plain, end, mark, dtype, element);
}

bool
number_store (const struct number *number, enum morph_dtype dtype,
              void *element)
{
  enum dtype_kind kind = dtype_table[dtype].kind;

  if (kind != KIND_FLOAT && kind != KIND_HALF)
    return store_integer (number, dtype, element);

  uint64_t unit = exponent_bit (dtype), bits = sign_bit (dtype) - unit;
  if (number->form == NUMBER_NAN)
    bits |= number->payload > 0 && number->payload < unit ? number->payload
                                                          : unit / 2;
  else if (number->form == NUMBER_FINITE)
    {
      if (!store_magnitude (number, dtype, element))
        return false;
      bits = load_bits (element, dtype_size (dtype));
    }
  store_bits (element, dtype_size (dtype),
              number->negative ? bits | sign_bit (dtype) : bits);
  return true;
}

bool
integer_convert (int64_t value, enum morph_dtype dtype, void *element)
{
  enum morph_dtype real = dtype == MORPH_c64   ? MORPH_f64
                          : dtype == MORPH_c32 ? MORPH_f32
                                               : dtype;
  enum dtype_kind kind = dtype_table[real].kind;
  char text[DECIMAL_TEXT_SIZE];

  if ((kind == KIND_FLOAT || kind == KIND_HALF)
      && (uint64_t)llabs (value) > 2 * exponent_bit (real))
    return false;
  if (dtype == MORPH_f64)
    return memcpy (element, &(double){ (double)value }, sizeof (double));
  memset (element, 0, dtype_size (dtype));
  return decimal_read (text, number_print (text, MORPH_s64, &value), '.', real,
                       element);
}

/* Printing.  */

static char *
print_magnitude (char *text, enum morph_dtype dtype, uint64_t bits)
{
  uint64_t unit = exponent_bit (dtype), infinity = sign_bit (dtype) - unit;
  double value;
  float single;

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
  return decimal_write_float (text, value, dtype, DECIMAL_DIGITS,
                              MOST_WHOLE_DIGITS);
}

char *
number_print (char *text, enum morph_dtype dtype, const void *element)
{
  enum dtype_kind kind = dtype_table[dtype].kind;
  uint64_t bits = load_bits (element, dtype_size (dtype));
  uint64_t sign = sign_bit (dtype);

  if (kind == KIND_BOOLEAN)
    return decimal_write_natural (text, bits != 0);
  if (kind == KIND_UNSIGNED)
    return decimal_write_natural (text, bits);
  if (bits & sign)
    *text++ = '-';
  if (kind == KIND_SIGNED)
    return decimal_write_natural (text, bits & sign ? 2 * sign - bits : bits);
  return print_magnitude (text, dtype, bits & ~sign);
}
