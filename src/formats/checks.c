/* Checks that several formats make of the names and shapes that they read.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/checks.h"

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
  /* The least code point that needs so many bytes after its first.  */
  static const uint32_t least[] = { 0, 0x80, 0x800, 0x10000 };

  for (size_t i = 0; i < size;)
    {
      uint32_t point = (unsigned char)bytes[i++];
      if (point < 0x80)
        continue;
      if (point < 0xc0 || point >= 0xf8)
        return false;

      int more = 1 + (point >= 0xe0) + (point >= 0xf0);
      point &= 0x3fU >> more;
      for (int k = 0; k < more; k++, i++)
        {
          if (i == size || (bytes[i] & 0xc0) != 0x80)
            return false;
          point = point << 6 | (bytes[i] & 0x3fU);
        }
      if (point < least[more] || point > 0x10ffff
          || (point >= 0xd800 && point <= 0xdfff))
        return false;
    }
  return true;
}
