/* The one field of Exif data that changes the pixels: which way is up.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/pictures/codec.h"

/* The data is a TIFF file, whose first directory has the field.  */
enum
{
  HEADER_SIZE = 8,
  ENTRY_SIZE = 12,
  ORIENTATION_TAG = 0x112,
  LONG_TYPE = 4
};

static size_t
number_at (const uint8_t *bytes, int size, bool big_endian)
{
  size_t number = 0;

  for (int i = 0; i < size; i++)
    number = number << 8 | bytes[big_endian ? i : size - 1 - i];
  return number;
}

int
exif_orientation (const uint8_t *bytes, size_t size)
{
  if (size < HEADER_SIZE)
    return 1;

  bool big = bytes[0] == 'M';
  size_t directory = number_at (bytes + 4, 4, big);
  if (directory > size - 2)
    return 1;

  size_t count = number_at (bytes + directory, 2, big);
  for (size_t place = directory + 2; count > 0 && place + ENTRY_SIZE <= size;
       count--, place += ENTRY_SIZE)
    if (number_at (bytes + place, 2, big) == ORIENTATION_TAG)
      {
        bool is_long = number_at (bytes + place + 2, 2, big) == LONG_TYPE;
        size_t value = number_at (bytes + place + 8, is_long ? 4 : 2, big);
        return value >= 1 && value <= 8 ? (int)value : 1;
      }
  return 1;
}
