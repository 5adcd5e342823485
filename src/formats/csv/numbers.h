/* Numbers as tables spell them: with either decimal mark, marks between
   thousands, and names for infinity and NaN.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_FORMATS_CSV_NUMBERS_H
#define MORPH_FORMATS_CSV_NUMBERS_H

#include "formats/decimal.h"

enum number_form
{
  NUMBER_FINITE,
  NUMBER_INFINITE,
  NUMBER_NAN
};

struct number
{
  enum number_form form;
  bool negative;
  /* The decimal mark that the text implies: '.', ',' or 0.  */
  char mark;
  /* As in 1,234, that mark may as well be one between thousands.  */
  bool doubtful;
  /* Whether it has marks between thousands; or Fortran's D for E.  */
  bool grouped, fortran;
  bool integer; /* Whether it has neither a fraction nor an exponent.  */
  /* The text after the sign, and the exponent that it ends with.  */
  const char *start, *end;
  int64_t exponent;
  uint64_t payload; /* A NaN's.  */
};

static inline bool
is_digit (char byte)
{
  return byte >= '0' && byte <= '9';
}

static inline bool
is_letter (char byte)
{
  return (byte | ' ') >= 'a' && (byte | ' ') <= 'z';
}

/* Pass over WORD, which is in lower case, if *AT has it in any case.  */
bool skip_word (const char **at, const char *end, const char *word);

/* Whether all of the text from AT to END is a real number, with either decimal
   mark, and perhaps the other between thousands.  */
bool number_scan (const char *at, const char *end, struct number *number);

/* Store NUMBER at ELEMENT, as the real DTYPE.  A float is rounded to nearest;
   otherwise this returns false unless the number fits exactly.  */
bool number_store (const struct number *number, enum morph_dtype dtype,
                   void *element);

/* Store VALUE at ELEMENT, if DTYPE holds every integer up to it.  */
bool integer_convert (int64_t value, enum morph_dtype dtype, void *element);

/* The same, at once for the usual dtypes.  */
static inline bool
integer_store (int64_t value, enum morph_dtype dtype, void *element)
{
  if (dtype == MORPH_s64)
    return *(int64_t *)element = value, true;
  return dtype == MORPH_bool ? (*(uint8_t *)element = value != 0) == value
                             : integer_convert (value, dtype, element);
}

/* Write the real ELEMENT at TEXT, in as few digits as read back to the same
   bits, and return the end of the text.  */
char *number_print (char *text, enum morph_dtype dtype, const void *element);

/* The whole of an element of SIZE bytes, as an integer.  */
uint64_t load_bits (const void *element, size_t size);

#endif
