/* Convolutions with one channel and one filter in each group, and the cotangent
   of their filters.  A piece has a vector of groups.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/convolution/patches.h"
#include "cpu/convolution/taps.h"
#include "cpu/tiles/tiles.h"

#include <string.h>

enum
{
  BOX_POSITIONS = 1024,
  /* In positions.  A box shrinks until its windows cover no more.  */
  GREATEST_PATCH = 4096,
  /* Sums are split into blocks of this many terms, for accuracy.  */
  BLOCK_TERMS = 256,
  STRETCH_BOXES = 4
};

struct depthwise_plan
{
  struct convolution_plan head;
  const struct taps_kernel *kernel;
  struct cut groups;
  struct patch windows, results;
  /* Where in a patch each tap starts, and then each position of a box.  Both
     lists are padded to whole strips.  */
  int32_t *positions;
  int32_t taps[];
};

struct parts
{
  char *windows, *spare, *results, *filters;
};

bool
suits_depthwise (const struct convolution *shape)
{
  struct convolution one = *shape;

  if (shape->channels != 1 || shape->filters != 1
      || 2 * shape->groups <= taps_kernel_for (shape->dtype)->lanes)
    return false;
  /* A patch is dense, so windows that lie far apart would waste most of it.  */
  for (int i = 0; i < AXES; i++)
    if (shape->axes[i].stride > shape->axes[i].taps + 1)
      return false;
  choose_boxes (&one, 1, 1);
  return windows_positions (&one) <= GREATEST_PATCH / 2.0;
}

static struct parts
find_parts (const struct convolution_task *task)
{
  const struct depthwise_plan *plan = (const void *)task->plan;
  int64_t size = plan->head.shape.size;
  struct parts parts = { .windows = task->workspace };

  parts.spare = parts.windows + plan->windows.elements * size;
  parts.results = parts.spare + plan->windows.elements * size;
  parts.filters
      = parts.results
        + (plan->results.elements + GATHER_STRIP * plan->groups.size) * size;
  return parts;
}

/* Do WHOLE, and add it to its sums if ACCUMULATE.  */
static void
gather_in_blocks (const struct depthwise_plan *plan, struct gathering whole,
                  bool accumulate)
{
  int64_t vector = plan->kernel->lanes * plan->head.shape.size;
  int64_t block = cut_evenly (whole.terms, BLOCK_TERMS, 1).size;

  for (int64_t first = 0; first < whole.terms; first += block)
    {
      struct gathering part = whole;
      part.terms = min64 (block, whole.terms - first);
      part.factors = (const char *)whole.factors + first * vector;
      part.term_offsets += first;
      part.accumulate = accumulate || first > 0;
      plan->kernel->gather (&part);
    }
}

static void
run_depthwise (const struct convolution_task *task, int64_t index)
{
  const struct depthwise_plan *plan = (const void *)task->plan;
  const struct convolution *shape = &plan->head.shape;
  struct range groups = take_block (&plan->groups, &index);
  struct box box = find_box (shape, index);
  struct parts parts = find_parts (task);

  memset (parts.windows, 0, plan->windows.elements * shape->size);
  memset (parts.filters, 0, shape->taps * plan->groups.size * shape->size);
  tile_copy_for (shape->size) (parts.filters, plan->groups.size, 1,
                               task->filters
                                   + groups.first * shape->taps * shape->size,
                               1, shape->taps, shape->taps, groups.count);
  load_windows (task, &box, groups, &plan->windows, parts.windows, parts.spare);
  gather_in_blocks (plan,
                    (struct gathering){
                        .count = extents_product (box.extents, AXES),
                        .terms = shape->taps,
                        .factors = parts.filters,
                        .patch = parts.windows,
                        .sum_offsets = plan->positions,
                        .term_offsets = plan->taps,
                        .sums = parts.results,
                    },
                    false);
  store_results (task, &box, groups, &plan->results, parts.results,
                 parts.spare);
}

static void
run_depthwise_gradient (const struct convolution_task *task, int64_t index)
{
  const struct depthwise_plan *plan = (const void *)task->plan;
  const struct convolution *shape = &plan->head.shape;
  struct range groups = take_block (&plan->groups, &index);
  struct parts parts = find_parts (task);
  int64_t first = task->stretch * STRETCH_BOXES;

  if (groups.count < plan->groups.size)
    memset (parts.results, 0, plan->results.elements * shape->size);
  for (int64_t i = first; i < min64 (first + STRETCH_BOXES, shape->boxes); i++)
    {
      struct box box = find_box (shape, i);

      memset (parts.windows, 0, plan->windows.elements * shape->size);
      load_windows (task, &box, groups, &plan->windows, parts.windows,
                    parts.spare);
      load_results (task, &box, groups, &plan->results, parts.results,
                    parts.spare);
      gather_in_blocks (plan,
                        (struct gathering){
                            .count = shape->taps,
                            .terms = extents_product (box.extents, AXES),
                            .factors = parts.results,
                            .patch = parts.windows,
                            .sum_offsets = plan->taps,
                            .term_offsets = plan->positions,
                            .sums = parts.filters,
                        },
                        i > first);
    }
  add_to_gradient (task, groups, (struct range){ 0, shape->taps },
                   parts.filters, plan->groups.size);
}

static void
list_taps_and_positions (struct depthwise_plan *plan)
{
  int64_t taps[AXES], tap_steps[AXES], counts[AXES], steps[AXES];

  for (int i = 0; i < AXES; i++)
    {
      const struct convolution_axis *axis = &plan->head.shape.axes[i];
      taps[i] = axis->taps;
      tap_steps[i] = axis->dilation * plan->windows.pitches[i];
      counts[i] = axis->box;
      steps[i] = axis->stride * plan->windows.pitches[i];
    }
  list_offsets (plan->taps, taps, tap_steps);
  list_offsets (plan->positions, counts, steps);
}

struct convolution_plan *
plan_depthwise (struct convolution shape, struct morph_run *run)
{
  const struct taps_kernel *kernel = taps_kernel_for (shape.dtype);
  int64_t lanes = kernel->lanes, positions = BOX_POSITIONS;

  do
    {
      choose_boxes (&shape, positions, 1);
      positions /= 2;
    }
  while (windows_positions (&shape) > GREATEST_PATCH);

  struct cut groups = cut_evenly (shape.groups, lanes, lanes);
  struct patch windows = windows_patch (&shape, lanes);
  struct patch results = results_patch (&shape, lanes);
  int64_t taps = round_up (shape.taps, GATHER_STRIP);
  int64_t offsets = taps + results.elements / lanes + GATHER_STRIP;
  struct depthwise_plan *plan
      = cpu_allocate_state (sizeof *plan + offsets * sizeof *plan->taps, run);

  if (!plan)
    return NULL;
  *plan = (struct depthwise_plan){
    { .shape = shape,
      .pieces = groups.count * shape.boxes,
      .work = results.elements * shape.taps,
      .workspace_bytes
      = round_up ((2 * windows.elements + offsets * lanes) * shape.size, 64),
      .run = run_depthwise },
    kernel,
    groups,
    windows,
    results,
    plan->taps + taps,
  };
  memset (plan->taps, 0, offsets * sizeof *plan->taps);
  list_taps_and_positions (plan);
  return &plan->head;
}

struct convolution_plan *
plan_depthwise_gradient (struct convolution shape, struct morph_run *run)
{
  struct convolution_plan *plan = plan_depthwise (shape, run);

  if (plan)
    {
      plan->pieces /= plan->shape.boxes;
      plan->stretches = ceiling_quotient (plan->shape.boxes, STRETCH_BOXES);
      plan->run = run_depthwise_gradient;
    }
  return plan;
}
