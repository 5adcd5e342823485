/* Arithmetic on strided layouts.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/layout.h"

int64_t
extents_product (const int64_t *extents, int count)
{
  int64_t product = 1;
  for (int i = 0; i < count; i++)
    product *= extents[i];
  return product;
}

bool
layout_is_contiguous (const struct morph_layout *layout)
{
  int64_t expected = 1;
  for (int axis = layout->rank - 1; axis >= 0; axis--)
    {
      if (layout->shape[axis] != 1 && layout->strides[axis] != expected)
        return extents_product (layout->shape, layout->rank) == 0;
      expected *= layout->shape[axis];
    }
  return true;
}

int64_t
position_offset (int64_t position, int rank, const int64_t *shape,
                 const int64_t *strides)
{
  int64_t offset = 0;
  for (int axis = rank - 1; axis >= 0 && position > 0; axis--)
    {
      offset += position % shape[axis] * strides[axis];
      position /= shape[axis];
    }
  return offset;
}

bool
layout_span (const struct morph_layout *layout, int64_t *low, int64_t *high)
{
  *low = *high = 0;
  for (int axis = 0; axis < layout->rank; axis++)
    if (layout->shape[axis] == 0)
      return true;

  *high = 1;
  for (int axis = 0; axis < layout->rank; axis++)
    {
      int64_t reach;
      if (__builtin_mul_overflow (layout->shape[axis] - 1,
                                  layout->strides[axis], &reach))
        return false;
      int64_t *bound = reach < 0 ? low : high;
      if (__builtin_add_overflow (*bound, reach, bound))
        return false;
    }
  return true;
}
