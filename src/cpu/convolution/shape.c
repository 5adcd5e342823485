/* The shapes of a convolution, and its division into boxes of the results.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/convolution/shape.h"

#include "core/dtype.h"

struct convolution
describe_convolution (const struct morph_layout *images,
                      const struct morph_layout *filters,
                      const struct morph_layout *results,
                      const int64_t *integers)
{
  struct convolution shape = { .dtype = images->dtype,
                               .size = (int64_t)dtype_size (images->dtype),
                               .groups = integers[0],
                               .channels = filters->shape[1],
                               .filters = filters->shape[0] / integers[0],
                               .channel_stride = images->strides[1],
                               .filter_stride = results->strides[1],
                               .taps = 1 };

  for (int i = 0; i < AXES; i++)
    {
      struct convolution_axis *axis = &shape.axes[i];
      int own = i == 0 ? 0 : images->rank - AXES + i;

      *axis = (struct convolution_axis){ .input_extent = 1,
                                         .output_extent = 1,
                                         .taps = 1,
                                         .stride = 1,
                                         .dilation = 1,
                                         .unit = 1 };
      if (i > 0 && own < 2)
        continue;
      axis->input_extent = images->shape[own];
      axis->input_stride = images->strides[own];
      axis->output_extent = results->shape[own];
      axis->output_stride = results->strides[own];
      if (i > 0)
        {
          const int64_t *slide = integers + 1 + 3 * (own - 2);
          axis->taps = filters->shape[own];
          axis->stride = slide[0];
          axis->low = slide[1];
          axis->dilation = slide[2];
        }
      shape.taps *= axis->taps;
    }
  return shape;
}

static int64_t
unit_count (const struct convolution_axis *axis)
{
  return ceiling_quotient (axis->output_extent, axis->unit);
}

void
choose_boxes (struct convolution *shape, int64_t units, int64_t ways)
{
  shape->boxes = 1;
  for (int i = AXES - 1; i >= 0; i--)
    {
      struct convolution_axis *axis = &shape->axes[i];
      int64_t count = unit_count (axis), outer = 1;

      for (int j = 0; j < i; j++)
        outer *= unit_count (&shape->axes[j]);
      axis->boxes = ceiling_quotient (count, max64 (units, 1));
      units /= count;
      if (units == 0 || outer == 1)
        {
          while (axis->boxes < count && axis->boxes * outer % ways != 0)
            axis->boxes++;
          units = 0;
        }
      axis->box = ceiling_quotient (count, axis->boxes) * axis->unit;
      shape->boxes *= axis->boxes;
    }
}

struct box
find_box (const struct convolution *shape, int64_t index)
{
  struct box box;

  for (int i = AXES - 1; i >= 0; i--)
    {
      const struct convolution_axis *axis = &shape->axes[i];

      box.starts[i] = 0;
      box.extents[i] = axis->output_extent;
      if (axis->boxes == 1)
        continue;

      /* The boxes that are a unit longer come first.  */
      int64_t own = index % axis->boxes, count = unit_count (axis);
      int64_t least = count / axis->boxes, longer = count % axis->boxes;
      box.starts[i] = (own * least + min64 (own, longer)) * axis->unit;
      box.extents[i] = min64 ((least + (own < longer)) * axis->unit,
                              axis->output_extent - box.starts[i]);
      index /= axis->boxes;
    }
  return box;
}

struct cut
cut_evenly (int64_t extent, int64_t limit, int64_t unit)
{
  int64_t parts = ceiling_quotient (extent, max64 (limit / unit, 1) * unit);
  int64_t size = round_up (ceiling_quotient (extent, parts), unit);

  return (struct cut){ extent, size, ceiling_quotient (extent, size) };
}
