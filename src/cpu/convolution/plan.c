/* The choice of a convolution's boxes and patches, from its shapes alone.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/convolution/plan.h"

#include <math.h>
#include <stdlib.h>

enum
{
  BLOCK_FILTERS = 96,
  /* The sums of a box, and a patch, are to stay in the second-level cache.  */
  SUMS_ELEMENTS = 1 << 15,
  PATCH_ELEMENTS = 1 << 15,
  /* A box shrinks until one channel's patch has no more elements than this. */
  GREATEST_PATCH = 1 << 17,
  GREATEST_BOX = 1 << 12,
  /* Bounds on a task, in multiplications.  */
  LEAST_WORK = 1 << 17,
  GREATEST_WORK = 1 << 26,
  /* The cost of starting to copy a row, in operations on vectors.  */
  ROW_COST = 8
};

static int64_t
greatest_common_divisor (int64_t a, int64_t b)
{
  return b == 0 ? a : greatest_common_divisor (b, a % b);
}

/* The size of the fewest even parts of EXTENT that are at most LIMIT.  */
static int64_t
even_part (int64_t extent, int64_t limit)
{
  return ceiling_quotient (extent, ceiling_quotient (extent, max64 (limit, 1)));
}

static void
describe_axes (struct convolution_plan *plan, const struct morph_kernel *kernel)
{
  const struct morph_layout *input = &kernel->layouts[0];
  const struct morph_layout *weights = &kernel->layouts[1];
  const struct morph_layout *result = &kernel->layouts[2];

  plan->taps = 1;
  for (int i = 0; i < AXES; i++)
    {
      struct convolution_axis *axis = &plan->axes[i];
      int own = i == 0 ? 0 : input->rank - AXES + i;

      *axis = (struct convolution_axis){ .input_extent = 1,
                                         .output_extent = 1,
                                         .taps = 1,
                                         .stride = 1,
                                         .dilation = 1 };
      if (i > 0 && own < 2)
        continue;
      axis->input_extent = input->shape[own];
      axis->input_stride = input->strides[own];
      axis->output_extent = result->shape[own];
      axis->output_stride
          = extents_product (result->shape + own + 1, result->rank - own - 1);
      if (i > 0)
        {
          const int64_t *integers = kernel->integers + 1 + 3 * (own - 2);
          axis->taps = weights->shape[own];
          axis->stride = integers[0];
          axis->low = integers[1];
          axis->dilation = integers[2];
        }
      plan->taps *= axis->taps;
    }
}

/* Choose a box of at most POSITIONS, which is contiguous in each image.  */
static void
choose_box (struct convolution_plan *plan, int64_t positions)
{
  plan->boxes = 1;
  for (int i = AXES - 1; i >= 0; i--)
    {
      struct convolution_axis *axis = &plan->axes[i];
      axis->box = even_part (axis->output_extent, positions);
      axis->boxes = ceiling_quotient (axis->output_extent, axis->box);
      plan->boxes *= axis->boxes;
      positions /= axis->output_extent;
    }
}

/* Let taps share copies along the axes in the bit mask SHARED.  Returns false
   if the patch of one channel is then too large.  */
static bool
choose_phases (struct convolution_plan *plan, unsigned shared)
{
  double elements = 1;

  plan->copy_size = plan->phases = 1;
  for (int i = AXES - 1; i >= 0; i--)
    {
      struct convolution_axis *axis = &plan->axes[i];
      int64_t divisor = greatest_common_divisor (axis->stride, axis->dilation);

      axis->phases = shared >> i & 1
                         ? min64 (axis->taps, axis->stride / divisor)
                         : axis->taps;
      axis->shift = axis->dilation / divisor;
      axis->reach = (axis->taps - 1) / axis->phases * axis->shift;
      axis->pitch = plan->copy_size;
      elements *= (double)axis->phases * (double)(axis->box + axis->reach);
      /* A box of one position, with nothing shared, always passes.  */
      if (elements > GREATEST_PATCH + 2.0 * (double)plan->taps)
        return false;
      plan->phases *= axis->phases;
      plan->copy_size *= axis->box + axis->reach;
    }
  return true;
}

int64_t
convolution_length (const struct convolution_plan *plan, const int64_t *extents)
{
  int64_t length = 1;

  for (int i = 0; i < AXES; i++)
    length += (extents[i] - 1) * plan->axes[i].pitch;
  return round_up (length, plan->kernel->lanes);
}

static int64_t
box_length (const struct convolution_plan *plan)
{
  int64_t extents[AXES];

  for (int i = 0; i < AXES; i++)
    extents[i] = plan->axes[i].box;
  return convolution_length (plan, extents);
}

/* About how many operations on vectors one channel of a box takes.  */
static double
box_cost (const struct convolution_plan *plan)
{
  const struct convolution_axis *last = &plan->axes[AXES - 1];
  double lanes = plan->kernel->lanes;
  double copied = (double)(plan->phases * plan->copy_size);

  return copied * (2 / lanes + ROW_COST / (double)(last->box + last->reach))
         + (double)box_length (plan) / lanes
               * (double)(plan->taps * plan->block_filters);
}

/* Choose the cheapest phases for the box.  Returns false if none will do.  */
static bool
choose_patch (struct convolution_plan *plan)
{
  double least = INFINITY;
  unsigned best = 0;

  /* The batch has one tap, so its bit makes no difference.  */
  for (unsigned shared = 0; shared < 1U << AXES; shared += 2)
    if (choose_phases (plan, shared)
        && box_length (plan) * plan->block_filters <= GREATEST_PATCH
        && box_cost (plan) < least)
      {
        least = box_cost (plan);
        best = shared;
      }
  return least < INFINITY && choose_phases (plan, best);
}

static void
divide_work (struct convolution_plan *plan)
{
  int64_t depth = plan->channels * plan->taps;
  /* Narrower boxes leave the registers idle, so deep filters come in fewer.  */
  int64_t narrowest = 16 * plan->kernel->lanes;

  plan->block_filters = even_part (
      plan->filters, min64 (BLOCK_FILTERS, GREATEST_WORK / narrowest / depth));
  plan->filter_blocks = ceiling_quotient (plan->filters, plan->block_filters);

  int64_t positions = min64 (SUMS_ELEMENTS, GREATEST_WORK / depth);
  positions = min64 (GREATEST_BOX, positions / plan->block_filters);
  positions = max64 (positions, plan->kernel->lanes);
  do
    {
      choose_box (plan, positions);
      positions /= 2;
    }
  while (!choose_patch (plan));

  plan->patch_channels = even_part (
      plan->channels, PATCH_ELEMENTS / (plan->phases * plan->copy_size));
  plan->pieces = plan->boxes * plan->groups * plan->filter_blocks;
  plan->pieces_a_task = max64 (
      1, LEAST_WORK / (box_length (plan) * plan->block_filters) / depth);
}

/* Where tap number TAP of the first channel starts in a patch.  */
static int64_t
tap_offset (const struct convolution_plan *plan, int64_t tap)
{
  int64_t offset = 0, phase_pitch = plan->copy_size;

  for (int i = AXES - 1; i >= 0; i--)
    {
      const struct convolution_axis *axis = &plan->axes[i];
      int64_t own = tap % axis->taps;
      offset += own % axis->phases * phase_pitch
                + own / axis->phases * axis->shift * axis->pitch;
      phase_pitch *= axis->phases;
      tap /= axis->taps;
    }
  return offset;
}

struct convolution_plan *
plan_convolution (const struct morph_kernel *kernel, struct morph_run *run)
{
  const struct morph_layout *weights = &kernel->layouts[1];
  const struct morph_layout *result = &kernel->layouts[2];
  struct convolution_plan head = {
    .kernel = result->dtype == MORPH_f64 ? SELECT_VARIANT (taps_f64)
                                         : SELECT_VARIANT (taps_f32),
    .size = (int64_t)dtype_size (result->dtype),
    .groups = kernel->integers[0],
    .channels = weights->shape[1],
    .filters = weights->shape[0] / kernel->integers[0],
    .channel_stride = kernel->layouts[0].strides[1],
    .filter_stride = extents_product (result->shape + 2, result->rank - 2),
  };

  describe_axes (&head, kernel);
  divide_work (&head);

  int64_t count = head.patch_channels * head.taps;
  size_t size = sizeof head + count * sizeof head.offsets[0];
  struct convolution_plan *plan = cpu_allocate_state (size, run);
  if (!plan)
    return NULL;
  *plan = head;
  for (int64_t i = 0; i < count; i++)
    plan->offsets[i] = i < head.taps ? tap_offset (plan, i)
                                     : plan->offsets[i - head.taps]
                                           + head.phases * head.copy_size;
  return plan;
}
