/* The places of values in sorted rows of LENGTH, by bisection.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/kernels/keys.cl"

KERNEL
search (OPERAND (const T, sorted), OPERAND (const T, values),
        OPERAND (long, places), long count, long values_a_row, long length,
        long or_equal)
{
  long at = get_global_id (0), low = 0, high = length;

  if (at >= count)
    return;
  key sought = key_of (values[values_offset + at]);
  long row = sorted_offset + at / values_a_row * length;
  while (low < high)
    {
      long middle = (low + high) / 2;
      key probe = key_of (sorted[row + middle]);
      if (or_equal ? !BELOW (sought, probe) : BELOW (probe, sought))
        low = middle + 1;
      else
        high = middle;
    }
  places[places_offset + at] = low;
}
