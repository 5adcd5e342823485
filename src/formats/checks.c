/* Checks that several formats make of the names and shapes that they read.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/checks.h"

#include <unistr.h>

int64_t
checked_count (const int64_t *shape, int rank)
{
  int64_t count = 1;
  bool empty = false;

  for (int axis = 0; axis < rank; axis++)
    if (shape[axis] == 0)
      empty = true;
    else if (shape[axis] < 0 || shape[axis] > ELEMENT_LIMIT / count)
      return -1;
    else
      count *= shape[axis];
  return empty ? 0 : count;
}

bool
is_utf8 (const char *bytes, size_t size)
{
  return !u8_check ((const uint8_t *)bytes, size);
}
