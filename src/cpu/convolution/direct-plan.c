/* The choice of the direct method's boxes and patches.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/convolution/direct.h"

#include <math.h>

enum
{
  BLOCK_FILTERS = 96,
  /* The sums of a box, and a patch, are to stay in the second-level cache.  */
  SUMS_ELEMENTS = 1 << 15,
  PATCH_ELEMENTS = 1 << 15,
  /* A box shrinks until one channel's patch has no more elements than this. */
  GREATEST_PATCH = 1 << 17,
  GREATEST_BOX = 1 << 12,
  /* The most multiplications of a piece.  */
  GREATEST_WORK = 1 << 26,
  /* The cost of starting to copy a row, in operations on vectors.  */
  ROW_COST = 8
};

static int64_t
greatest_common_divisor (int64_t a, int64_t b)
{
  return b == 0 ? a : greatest_common_divisor (b, a % b);
}

/* Let taps share copies along the axes in the bit mask SHARED.  Returns false
   if the patch of one channel is then too large.  */
static bool
choose_phases (struct direct_plan *plan, unsigned shared)
{
  double elements = 1;

  plan->copy_size = plan->phases = 1;
  for (int i = AXES - 1; i >= 0; i--)
    {
      const struct convolution_axis *axis = &plan->head.shape.axes[i];
      struct phasing *own = &plan->axes[i];
      int64_t divisor = greatest_common_divisor (axis->stride, axis->dilation);

      own->phases = shared >> i & 1 ? min64 (axis->taps, axis->stride / divisor)
                                    : axis->taps;
      own->shift = axis->dilation / divisor;
      own->reach = (axis->taps - 1) / own->phases * own->shift;
      own->pitch = plan->copy_size;
      elements *= (double)own->phases * (double)(axis->box + own->reach);
      /* A box of one position, with nothing shared, always passes.  */
      if (elements > GREATEST_PATCH + 2.0 * (double)plan->head.shape.taps)
        return false;
      plan->phases *= own->phases;
      plan->copy_size *= axis->box + own->reach;
    }
  return true;
}

int64_t
direct_length (const struct direct_plan *plan, const int64_t *extents)
{
  int64_t length = 1;

  for (int i = 0; i < AXES; i++)
    length += (extents[i] - 1) * plan->axes[i].pitch;
  return round_up (length, plan->kernel->lanes);
}

static int64_t
box_length (const struct direct_plan *plan)
{
  int64_t extents[AXES];

  for (int i = 0; i < AXES; i++)
    extents[i] = plan->head.shape.axes[i].box;
  return direct_length (plan, extents);
}

/* About how many operations on vectors one channel of a box takes.  */
static double
box_cost (const struct direct_plan *plan)
{
  int64_t row = plan->head.shape.axes[COLUMNS].box + plan->axes[COLUMNS].reach;
  double lanes = plan->kernel->lanes;
  double copied = (double)(plan->phases * plan->copy_size);

  return copied * (2 / lanes + ROW_COST / (double)row)
         + (double)box_length (plan) / lanes
               * (double)(plan->head.shape.taps * plan->filters.size);
}

/* Choose the cheapest phases for the box.  Returns false if none will do.  */
static bool
choose_patch (struct direct_plan *plan)
{
  double least = INFINITY;
  unsigned best = 0;

  /* The batch has one tap, so its bit makes no difference.  */
  for (unsigned shared = 0; shared < 1U << AXES; shared += 2)
    if (choose_phases (plan, shared)
        && box_length (plan) * plan->filters.size <= GREATEST_PATCH
        && box_cost (plan) < least)
      {
        least = box_cost (plan);
        best = shared;
      }
  return least < INFINITY && choose_phases (plan, best);
}

static void
divide_work (struct direct_plan *plan)
{
  struct convolution *shape = &plan->head.shape;
  int64_t depth = shape->channels * shape->taps, lanes = plan->kernel->lanes;
  /* Narrower boxes leave the registers idle, so deep filters come in fewer.  */
  int64_t narrowest = 16 * lanes;

  plan->filters = cut_evenly (
      shape->filters, min64 (BLOCK_FILTERS, GREATEST_WORK / narrowest / depth),
      1);
  /* Threads end together if few pieces are even in number.  Dividing the
     filters does not shorten the runs of a small image.  */
  int64_t blocks = plan->filters.count;
  if (blocks > 1 && blocks % 2 != 0)
    plan->filters = cut_evenly (
        shape->filters, ceiling_quotient (shape->filters, blocks + 1), 1);

  int64_t positions = min64 (SUMS_ELEMENTS, GREATEST_WORK / depth);
  positions = min64 (GREATEST_BOX, positions / plan->filters.size);
  positions = max64 (positions, lanes);
  do
    {
      choose_boxes (shape, positions, 1);
      if (shape->boxes > 1 && shape->groups * plan->filters.count == 1)
        choose_boxes (shape, positions, 2);
      positions /= 2;
    }
  while (!choose_patch (plan));

  int64_t copies = plan->phases * plan->copy_size;
  int64_t sums = box_length (plan) * plan->filters.size;
  plan->channels = cut_evenly (shape->channels, PATCH_ELEMENTS / copies, 1);
  /* The last vector of a run may pass the end of the patch.  */
  plan->patch_bytes
      = round_up ((plan->channels.size * copies + lanes) * shape->size, 64);
  plan->head.workspace_bytes
      = plan->patch_bytes + round_up (sums * shape->size, 64);
  plan->head.pieces = shape->boxes * shape->groups * plan->filters.count;
  plan->head.work = sums * depth;
}

/* Where tap number TAP of the first channel starts in a patch.  */
static int64_t
tap_offset (const struct direct_plan *plan, int64_t tap)
{
  int64_t offset = 0, phase_pitch = plan->copy_size;

  for (int i = AXES - 1; i >= 0; i--)
    {
      const struct phasing *own = &plan->axes[i];
      int64_t taps = plan->head.shape.axes[i].taps;
      offset += tap % taps % own->phases * phase_pitch
                + tap % taps / own->phases * own->shift * own->pitch;
      phase_pitch *= own->phases;
      tap /= taps;
    }
  return offset;
}

struct convolution_plan *
plan_direct (struct convolution shape, struct morph_run *run)
{
  struct direct_plan fixed = { .head = { .shape = shape, .run = run_direct },
                               .kernel = taps_kernel_for (shape.dtype) };

  divide_work (&fixed);

  int64_t count = fixed.channels.size * shape.taps;
  struct direct_plan *plan
      = cpu_allocate_state (sizeof fixed + count * sizeof *fixed.offsets, run);
  if (!plan)
    return NULL;
  *plan = fixed;
  for (int64_t i = 0; i < count; i++)
    plan->offsets[i] = i < shape.taps ? tap_offset (plan, i)
                                      : plan->offsets[i - shape.taps]
                                            + fixed.phases * fixed.copy_size;
  return &plan->head;
}
