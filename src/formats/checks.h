/* Checks that several formats make of the names and shapes that they read.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_FORMATS_CHECKS_H
#define MORPH_FORMATS_CHECKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The most elements of an array, as in (morph core shapes).  */
#define ELEMENT_LIMIT (INT64_C (1) << 56)

/* Return the elements of SHAPE; or -1 if an extent is negative, or those that
   are not 0 multiply to more than ELEMENT_LIMIT.  An empty array has strides
   too, which must not overflow.  */
int64_t checked_count (const int64_t *shape, int rank);

/* Whether the SIZE BYTES are UTF-8, without overlong forms or surrogates.  */
bool is_utf8 (const char *bytes, size_t size);

#endif
