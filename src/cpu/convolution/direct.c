/* A piece of a convolution by the method of direct.h.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/convolution/direct.h"

#include "cpu/convolution/patches.h"

#include <string.h>

enum
{
  /* Taps are summed in blocks of at most this many, for accuracy and so that
     what they read stays in the cache.  */
  BLOCK_TAPS = 384
};

/* A box of the result, for some filters of one group.  */
struct piece
{
  struct box box;
  int64_t length, group;
  struct range filters; /* Counted over all groups.  */
};

static struct piece
find_piece (const struct direct_plan *plan, int64_t index)
{
  const struct convolution *shape = &plan->head.shape;
  int64_t inner = shape->boxes / shape->axes[0].boxes;
  struct piece piece = { .filters = take_block (&plan->filters, &index) };

  /* The groups come between the images and their positions, as in memory.  */
  piece.group = index / inner % shape->groups;
  piece.box
      = find_box (shape, index / inner / shape->groups * inner + index % inner);
  piece.length = direct_length (plan, piece.box.extents);
  piece.filters.first += piece.group * shape->filters;
  return piece;
}

/* Copy phase number PHASE of the group's CHANNELS to the patch.  What lies in
   the padding is left as it is.  */
static void
copy_phase (const struct convolution_task *task, const struct piece *piece,
            int64_t phase, struct range channels)
{
  const struct direct_plan *plan = (const void *)task->plan;
  const struct convolution *shape = &plan->head.shape;
  struct copy_loop loops[1 + AXES]
      = { { channels.count, plan->phases * plan->copy_size,
            shape->channel_stride } };
  int64_t to = phase * plan->copy_size;
  int64_t from = (piece->group * shape->channels + channels.first)
                 * shape->channel_stride;

  for (int i = AXES - 1; i >= 0; i--)
    {
      const struct convolution_axis *axis = &shape->axes[i];
      const struct phasing *own = &plan->axes[i];
      int64_t origin = piece->box.starts[i] * axis->stride - axis->low
                       + phase % own->phases * axis->dilation;
      int64_t begin = ceiling_quotient (max64 (0, -origin), axis->stride);
      int64_t end
          = min64 (piece->box.extents[i] + own->reach,
                   ceiling_quotient (max64 (0, axis->input_extent - origin),
                                     axis->stride));
      if (begin >= end)
        return;
      loops[1 + i] = (struct copy_loop){ end - begin, own->pitch,
                                         end - begin > 1
                                             ? axis->stride * axis->input_stride
                                             : 0 };
      to += begin * own->pitch;
      from += (origin + begin * axis->stride) * axis->input_stride;
      phase /= own->phases;
    }
  copy_box (shape->size, task->workspace + to * shape->size,
            task->images + from * shape->size, loops);
}

/* Add to SUMS the part of CHANNELS, which are in the patch.  */
static void
apply_filters (const struct convolution_task *task, const struct piece *piece,
               char *sums, struct range channels)
{
  const struct direct_plan *plan = (const void *)task->plan;
  const struct convolution *shape = &plan->head.shape;
  int64_t depth = shape->channels * shape->taps;
  int64_t start = piece->filters.first * depth + channels.first * shape->taps;
  struct cut taps = cut_evenly (channels.count * shape->taps, BLOCK_TAPS, 1);

  for (int64_t tap = 0; tap < taps.extent; tap += taps.size)
    plan->kernel->apply (&(struct taps){
        .filters = piece->filters.count,
        .length = piece->length,
        .count = min64 (taps.size, taps.extent - tap),
        .weights = task->filters + (start + tap) * shape->size,
        .filter_stride = depth,
        .patch = task->workspace,
        .offsets = plan->offsets + tap,
        .sums = sums,
        .accumulate = channels.first + tap > 0,
    });
}

/* Copy SUMS to the result, and run the epilogue on them.  */
static void
store_piece (const struct convolution_task *task, const struct piece *piece,
             const char *sums)
{
  const struct direct_plan *plan = (const void *)task->plan;
  const struct convolution *shape = &plan->head.shape;
  struct copy_loop loops[1 + AXES]
      = { { piece->filters.count, shape->filter_stride, piece->length } };

  for (int i = 0; i < AXES; i++)
    loops[1 + i] = (struct copy_loop){ piece->box.extents[i],
                                       shape->axes[i].output_stride,
                                       plan->axes[i].pitch };
  copy_box (shape->size,
            task->results
                + results_offset (shape, &piece->box, piece->filters)
                      * shape->size,
            sums, loops);
  finish_box (task, &piece->box, piece->filters);
}

void
run_direct (const struct convolution_task *task, int64_t index)
{
  const struct direct_plan *plan = (const void *)task->plan;
  struct piece piece = find_piece (plan, index);
  char *sums = task->workspace + plan->patch_bytes;

  /* The padding lies in the same places for all channels.  */
  memset (task->workspace, 0, plan->patch_bytes);
  for (int64_t i = 0; i < plan->channels.count; i++)
    {
      struct range channels = nth_block (&plan->channels, i);
      for (int64_t phase = 0; phase < plan->phases; phase++)
        copy_phase (task, &piece, phase, channels);
      apply_filters (task, &piece, sums, channels);
    }
  store_piece (task, &piece, sums);
}
