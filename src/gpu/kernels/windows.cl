/* The windows of images of type T, which have AXES after their channels.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

/* What the table has for each axis.  */
enum { COUNT, SIZE, EXTENT, STEP, STRIDE, PADDING, DILATION, AXIS_SIZE };

/* An image gets LINES lines, one for each channel and tap, and those have an
   element for each of its PLACES.  There are fewer than 2^32 in ALL.  */
KERNEL
store_windows (OPERAND (const T, x), global T *windows, TABLE table,
               long image_step, long channel_step, long lines, long places,
               long all)
{
  if (get_global_id (0) >= all)
    return;
  uint at = get_global_id (0), line = at / (uint)places;
  uint place = at - line * (uint)places, image = line / (uint)lines;
  bool inside = true;

  line -= image * (uint)lines;
  UNROLLED for (int i = AXES - 1; i >= 0; i--)
    {
      global const long *axis = table + i * AXIS_SIZE;
      uint count = axis[COUNT], size = axis[SIZE];
      long index = place % count * axis[STRIDE] + line % size * axis[DILATION]
                   - axis[PADDING];

      inside &= index >= 0 && index < axis[EXTENT];
      x_offset += index * axis[STEP];
      place /= count, line /= size;
    }
  windows[at]
      = inside ? x[x_offset + image * image_step + line * channel_step] : 0;
}

/* Add COUNT images' PARTS of a gradient of SIZE elements to its TOTAL, which
   has those of the images BEFORE.  */
KERNEL
add_parts (OPERAND (T, total), global const T *parts, long size, long before,
           long count)
{
  long at = get_global_id (0);

  if (at >= size)
    return;
  STATE (F (sum)) sum = OF (F (sum)) (before ? total[total_offset + at] : 0, 0);
#pragma unroll 8
  for (long image = 0; image < count; image++)
    sum = MERGE (F (sum)) (sum, OF (F (sum)) (parts[image * size + at], 0));
  total[total_offset + at] = END (F (sum)) (sum);
}
