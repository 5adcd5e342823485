/* Numbers as decimal text: correctly rounded, and the same in every locale.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_FORMATS_NUMBER_H
#define MORPH_FORMATS_NUMBER_H

#include <guile-morph/kernel-set.h>
#include <stdbool.h>

enum
{
  /* The most that number_print writes for a real.  */
  NUMBER_TEXT_SIZE = 25,
  /* The greatest power of five that fits in 63 bits.  */
  GREATEST_FIVES = 27
};

extern const uint64_t powers_of_five[GREATEST_FIVES + 1];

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
  /* The leading digits, or a NaN's payload.  DROPPED digits follow them, and
     INEXACT says that not all are 0.  */
  uint64_t digits;
  int64_t dropped;
  bool inexact;
  /* The value is all the digits from START to END, times 10^EXPONENT.  */
  const char *start, *end;
  int64_t exponent;
};

/* Whether all of the text from AT to END is a real number, with either decimal
   mark, and perhaps the other between thousands.  */
bool number_scan (const char *at, const char *end, struct number *number);

/* Store NUMBER at ELEMENT, as the real DTYPE.  A float is rounded to nearest;
   otherwise this returns false unless the number fits exactly.  */
bool number_store (const struct number *number, enum morph_dtype dtype,
                   void *element);

/* Write the real ELEMENT at TEXT, in as few digits as read back to the same
   bits, and return the end of the text.  */
char *number_print (char *text, enum morph_dtype dtype, const void *element);

/* The bits of a float's fraction, and the whole of an element of SIZE bytes as
   an integer.  */
int fraction_width (enum morph_dtype dtype);
uint64_t load_bits (const void *element, size_t size);

#endif
