/* Text that grows, for writing source.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GENERATE_TEXT_H
#define MORPH_GENERATE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* It starts cleared.  Once memory has run out, additions are ignored, so FAILED
   need only be looked at in the end.  */
struct text
{
  char *data;
  size_t length, capacity;
  bool failed;
};

void text_add (struct text *text, const char *format, ...)
    __attribute__ ((format (printf, 2, 3)));

/* Add all of OTHER, or its failure.  */
void text_append (struct text *text, const struct text *other);

/* A hash of TEXT, which is the same in every process.  */
uint64_t text_hash (const struct text *text);

void text_release (struct text *text);

#endif
