/* Numbers as plain decimal text: correctly rounded, and the same in every
   locale.  A dtype here is a real one that is not narrow.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_FORMATS_DECIMAL_H
#define MORPH_FORMATS_DECIMAL_H

#include <guile-morph/kernel-set.h>
#include <stdbool.h>

enum
{
  /* Enough significant digits for any float.  */
  DECIMAL_DIGITS = 17,
  /* The most characters that are written for a number.  */
  DECIMAL_TEXT_SIZE = 25
};

/* Store the text from START to END at ELEMENT, and return true, if all of it is
   a number like -12 that fits DTYPE; or for a float, one like -1.5e3 with the
   decimal MARK.  A float too large is infinite.  */
bool decimal_read (const char *start, const char *end, char mark,
                   enum morph_dtype dtype, void *element);

/* Write the finite VALUE of the float DTYPE at TEXT, in the fewest digits that
   read back to it, but no more than MOST_DIGITS.  It gets an exponent if it is
   below 0.0001, or would have more than MOST_WHOLE digits before the point.
   Return the end of the text.  */
char *decimal_write_float (char *text, double value, enum morph_dtype dtype,
                           int most_digits, int most_whole);

char *decimal_write_natural (char *text, uint64_t value);

#endif
