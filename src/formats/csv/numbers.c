/* Numbers as tables spell them: with either decimal mark, marks between
   thousands, and names for infinity and NaN.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/csv/csv.h"

#include "core/dtype.h"
#include "core/layout.h"

#include <stdio.h>
#include <stdlib.h>

enum
{
  /* Of a number that decimal_read does not take as it is spelled.  */
  DIGIT_LIMIT = 1024,
  /* A float with more digits before its point is written with an exponent.  */
  MOST_WHOLE_DIGITS = 16
};

/* Scanning.  */

/* The point or comma that TEXT begins with, or 0.  */
static inline char
mark_at (struct csv_text text)
{
  return text_size (text) > 0 && (*text.start == '.' || *text.start == ',')
             ? *text.start
             : 0;
}

static inline int64_t
skip_digits (struct csv_text *text)
{
  const char *start = text->start;

  while (text->start < text->end && is_digit (*text->start))
    text->start++;
  return text->start - start;
}

/* Pass over the thousands after SIZE digits: groups of three, or as in India's
   1,23,456.  All follow MARK; or else an apostrophe or a space, be it no-break
   or thin.  */
static inline void
skip_groups (struct csv_text *text, char mark, int64_t size)
{
  for (struct csv_text rest = *text;
       mark ? skip_word (&rest, mark == '.' ? "." : ",")
            : skip_word (&rest, " ") || skip_word (&rest, "\u00a0")
                  || skip_word (&rest, "\u202f") || skip_word (&rest, "\u2009")
                  || skip_word (&rest, "'") || skip_word (&rest, "\u2019");)
    {
      bool lakhs = size <= 2 && mark == ',';
      size = skip_digits (&rest);
      if (size == 3)
        *text = rest;
      else if (size != 2 || !lakhs)
        break;
    }
}

static bool
scan_name (struct csv_text text, struct number *number)
{
  number->infinite = skip_word (&text, "infinity") || skip_word (&text, "inf");
  number->nan = !number->infinite && skip_word (&text, "nan");
  if (number->nan && skip_word (&text, "(0x"))
    {
      number->payload = strtoull (text.start - 2, (char **)&text.start, 16);
      return text_size (text) == 1 && *text.start == ')';
    }
  skip_word (&text, ".0"); /* Scheme's spelling.  */
  return (number->infinite || number->nan) && text_size (text) == 0;
}

int
csv_scan_number (struct csv_text text, struct number *number)
{
  bool negative = skip_word (&text, "-") || skip_word (&text, "\u2212");

  (void)(negative || skip_word (&text, "+"));
  *number = (struct number){ text, .negative = negative };
  int64_t digits = skip_digits (&text);
  struct csv_text first = text;
  char mark = mark_at (text);
  if (digits == 0 && !mark)
    return scan_name (text, number) ? FACT_NAMED : 0;
  if (digits >= 1 && digits <= 3 && (*number->text.start != '0' || !mark))
    skip_groups (&text, mark, digits);
  if (mark && text.start - first.start == 4 && !mark_at (text))
    {
      if (text_size (text) == 0)
        return FACT_NUMBER | FACT_MAYBE_POINT << (mark == ',');
      text = first;
    }

  /* A mark between thousands implies that the other is the decimal one.  */
  mark = !mark || text.start == first.start ? 0 : mark == '.' ? ',' : '.';
  int fraction = text_size (text) > 0 ? FACT_FRACTION : 0;
  if (mark_at (text) && (!mark || *text.start == mark))
    mark = *text.start++, digits += skip_digits (&text);
  /* Fortran has D for E, but a code such as 3D2 is no number.  */
  if (skip_word (&text, "e") || (mark && skip_word (&text, "d")))
    {
      (void)(skip_word (&text, "-") || skip_word (&text, "+"));
      if (!skip_digits (&text))
        return 0;
    }
  if (digits == 0 || text_size (text) > 0)
    return 0;
  return FACT_NUMBER | fraction
         | (mark       ? FACT_POINT << (mark == ',')
            : fraction ? 0
                       : FACT_WHOLE);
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

static inline bool
is_float (enum morph_dtype dtype)
{
  return dtype_table[dtype].kind == KIND_FLOAT
         || dtype_table[dtype].kind == KIND_HALF;
}

/* Spell NUMBER again as bare digits: with an exponent for a float, and without
   for an integer such as 12.0 or 1.2e3, which a double would round.  */
static bool
store_respelled (const struct number *number, char mark, enum morph_dtype dtype,
                 void *element)
{
  char plain[DIGIT_LIMIT + 2 * DECIMAL_TEXT_SIZE], *end = stpcpy (plain, "-");
  const char *at = number->text.start;
  int64_t power = 0;
  bool zero = true;

  for (bool fraction = false; at < number->text.end && !is_letter (*at); at++)
    if (!is_digit (*at))
      fraction |= *at == mark;
    else if (end > plain + DIGIT_LIMIT)
      return false;
    else
      *end++ = *at, power -= fraction, zero &= *at == '0';
  if (at < number->text.end)
    power += max64 (INT32_MIN, min64 (strtoll (at + 1, NULL, 10), INT32_MAX));
  if (is_float (dtype))
    return decimal_read (plain + !number->negative,
                         number_print (stpcpy (end, "e"), MORPH_s64, &power),
                         mark, dtype, element);
  for (; !zero && power < 0 && end[-1] == '0'; power++)
    end--;
  for (; !zero && power > 0 && end <= plain + DIGIT_LIMIT; power--)
    *end++ = '0';
  return (zero || power == 0)
         && decimal_read (plain + (zero || !number->negative), end, mark, dtype,
                          element);
}

enum csv_cause
number_store (const struct number *number, char mark, enum morph_dtype dtype,
              void *element)
{
  if (!number->infinite && !number->nan)
    return decimal_read (number->text.start - number->negative,
                         number->text.end, mark, dtype, element)
                   || store_respelled (number, mark, dtype, element)
               ? CSV_FINE
               : CSV_UNFIT;

  uint64_t unit = exponent_bit (dtype), bits = sign_bit (dtype) - unit;
  if (number->nan)
    bits |= number->payload > 0 && number->payload < unit ? number->payload
                                                          : unit / 2;
  store_bits (element, dtype_size (dtype),
              number->negative ? bits | sign_bit (dtype) : bits);
  return is_float (dtype) ? CSV_FINE : CSV_UNFIT;
}

enum csv_cause
integer_store (int64_t value, enum morph_dtype dtype, void *element)
{
  if (dtype == MORPH_s64)
    return *(int64_t *)element = value, CSV_FINE;
  if (dtype == MORPH_bool)
    return (*(uint8_t *)element = value != 0) == value ? CSV_FINE : CSV_UNFIT;

  enum morph_dtype real = dtype == MORPH_c64   ? MORPH_f64
                          : dtype == MORPH_c32 ? MORPH_f32
                                               : dtype;
  char text[DECIMAL_TEXT_SIZE];
  if (is_float (real) && (uint64_t)llabs (value) > 2 * exponent_bit (real))
    return CSV_UNFIT;
  if (dtype == MORPH_f64)
    return *(double *)element = (double)value, CSV_FINE;
  memset (element, 0, dtype_size (dtype));
  return decimal_read (text, number_print (text, MORPH_s64, &value), '.', real,
                       element)
             ? CSV_FINE
             : CSV_UNFIT;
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
