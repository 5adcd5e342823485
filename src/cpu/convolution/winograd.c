/* Convolutions by filters of 3 by 3 taps and many channels, and the cotangent
   of those filters, as a matrix product for each point of winograd.h.  Each
   piece transforms the blocks that it needs while they are in the cache: that
   costs less than reading larger filters which were transformed beforehand.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/convolution/winograd.h"

#include "cpu/convolution/patches.h"
#include "cpu/gemm/gemm.h"
#include "cpu/tiles/tiles.h"

#include <string.h>

enum
{
  /* With fewer, the transforms cost what the products save.  */
  LEAST_CHANNELS = 16,
  LEAST_TILES = 12,
  /* All of a piece's parts are to stay in the second-level cache.  */
  BLOCK_CHANNELS = 64,
  BOX_TILES = 128,
  BATCH_TILES = 5 * GEMM_TILE_ROWS,
  GRADIENT_TILES = 64,
  STRETCH_BOXES = 8,
  /* The most multiplications of a piece, so that it ends in time for an
     interrupt.  */
  GREATEST_WORK = 1 << 28
};

/* The parts of a workspace.  */
enum part
{
  PART_WINDOWS,
  PART_RESULTS,
  PART_FILTER_POINTS,
  PART_IMAGE_POINTS,
  PART_RESULT_POINTS,
  PART_COUNT
};

struct winograd_plan
{
  struct convolution_plan head;
  const struct winograd_transforms *transforms;
  const struct gemm_kernels *gemm;
  struct cut channels, filters;
  struct patch windows, results;
  int64_t batch; /* The most tiles that are transformed at a time.  */
  int64_t starts[PART_COUNT];
  int32_t window_corners[BOX_TILES], result_corners[BOX_TILES];
};

/* A worker's memory.  SPARE lies over the points of the tiles.  */
struct parts
{
  struct tiles windows, results;
  struct points filter_points, image_points, result_points;
  float *spare;
};

static int64_t
tile_count (const int64_t *extents)
{
  return extents_product (extents, ROWS) * ceiling_quotient (extents[ROWS], 2)
         * ceiling_quotient (extents[COLUMNS], 2);
}

bool
suits_winograd (const struct convolution *shape)
{
  int64_t extents[AXES];

  for (int i = 0; i < AXES; i++)
    {
      const struct convolution_axis *axis = &shape->axes[i];
      extents[i] = axis->output_extent;
      if (axis->stride != 1 || axis->dilation != 1
          || axis->taps != (i < ROWS ? 1 : 3)
          || (i >= ROWS && min64 (axis->input_extent, extents[i]) < 2))
        return false;
    }
  return shape->dtype == MORPH_f32
         && min64 (shape->channels, shape->filters) >= LEAST_CHANNELS
         && tile_count (extents) >= LEAST_TILES;
}

/* The elements from one point's matrix to the next.  It is an odd number of
   cache lines, so that the points of a tile do not evict one another.  */
static int64_t
point_step (int64_t rows, int64_t pitch)
{
  return rows * pitch | WINOGRAD_UNIT;
}

static struct parts
find_parts (const struct convolution_task *task)
{
  const struct winograd_plan *plan = (const void *)task->plan;
  float *memory = (float *)task->workspace;
  int64_t channels = plan->channels.size, filters = plan->filters.size;

  return (struct parts){
    { memory + plan->starts[PART_WINDOWS], plan->window_corners, 0, channels,
      plan->windows.pitches[ROWS] },
    { memory + plan->starts[PART_RESULTS], plan->result_corners, 0, filters,
      plan->results.pitches[ROWS] },
    { memory + plan->starts[PART_FILTER_POINTS], point_step (channels, filters),
      filters },
    { memory + plan->starts[PART_IMAGE_POINTS],
      point_step (plan->batch, channels), channels },
    { memory + plan->starts[PART_RESULT_POINTS],
      point_step (plan->batch, filters), filters },
    memory + plan->starts[PART_IMAGE_POINTS],
  };
}

/* A block of the filters and one of the channels, both of GROUP.  */
struct block
{
  int64_t group;
  struct range filters, channels;
};

/* RANGE of a GROUP that has COUNT, as counted over all groups.  */
static struct range
overall (struct range range, int64_t group, int64_t count)
{
  return (struct range){ group * count + range.first, range.count };
}

static const float *
filter_taps (const struct convolution_task *task, const struct block *block,
             int64_t filter)
{
  const struct convolution *shape = &task->plan->shape;

  filter += block->group * shape->filters + block->filters.first;
  return (const float *)task->filters
         + (filter * shape->channels + block->channels.first) * WINOGRAD_TAPS;
}

/* Copy COUNT of BLOCK's filters, from number FIRST, to the columns of TO, which
   has WIDTH.  */
static void
load_filters (const struct convolution_task *task, const struct block *block,
              int64_t first, int64_t count, float *to, int64_t width)
{
  int64_t places = block->channels.count * WINOGRAD_TAPS;

  if (count < width)
    memset (to, 0, places * width * sizeof *to);
  if (count > 0)
    tile_copy_for (sizeof *to) (to, width, 1, filter_taps (task, block, first),
                                1, task->plan->shape.channels * WINOGRAD_TAPS,
                                places, count);
}

static void
transform_filters (const struct convolution_task *task,
                   const struct parts *parts, const struct block *block)
{
  const struct winograd_plan *plan = (const void *)task->plan;
  struct points points = parts->filter_points;

  for (int64_t first = 0; first < plan->filters.size; first += WINOGRAD_UNIT)
    {
      load_filters (task, block, first,
                    min64 (WINOGRAD_UNIT, block->filters.count - first),
                    parts->spare, WINOGRAD_UNIT);
      plan->transforms->from_filters (&points, parts->spare,
                                      block->channels.count, WINOGRAD_UNIT);
      points.data += WINOGRAD_UNIT;
    }
}

static void
load_channels (const struct convolution_task *task, const struct parts *parts,
               const struct box *box, const struct block *block)
{
  const struct winograd_plan *plan = (const void *)task->plan;

  load_windows (task, box,
                overall (block->channels, block->group, plan->channels.extent),
                &plan->windows, parts->windows.patch, parts->spare);
}

/* Fetch share number SHARE, of SHARES, of the filters that follow BLOCK's.  */
static void
fetch_filters (const struct convolution_task *task, const struct block *block,
               int64_t share, int64_t shares)
{
  int64_t places = block->channels.count * WINOGRAD_TAPS;

  for (int64_t i = share; i < block->filters.count; i += shares)
    for (int64_t j = places; j < 2 * places; j += WINOGRAD_UNIT)
      __builtin_prefetch (filter_taps (task, block, i) + j, 0, 2);
}

/* Set the results of BOX to the part of BLOCK's channels, or add it.  */
static void
apply_by_points (const struct convolution_task *task, struct parts parts,
                 const struct box *box, const struct block *block)
{
  const struct winograd_plan *plan = (const void *)task->plan;
  struct cut batches
      = cut_evenly (tile_count (box->extents), plan->batch, GEMM_TILE_ROWS);
  bool is_last
      = block->channels.first + block->channels.count == plan->channels.extent;

  transform_filters (task, &parts, block);
  for (int64_t i = 0; i < batches.count; i++)
    {
      int64_t count = nth_block (&batches, i).count;

      parts.windows.count = parts.results.count = count;
      plan->transforms->from_images (&parts.image_points, &parts.windows);
      for (int point = 0; point < WINOGRAD_POINTS; point++)
        {
          struct points a = parts.image_points, b = parts.filter_points;
          struct points c = parts.result_points;

          if (!is_last)
            fetch_filters (task, block, i * WINOGRAD_POINTS + point,
                           batches.count * WINOGRAD_POINTS);
          plan->gemm->multiply (
              &(struct gemm){ .m = count,
                              .n = c.pitch,
                              .k = block->channels.count,
                              .a = { a.data + point * a.step, a.pitch, 1 },
                              .b = { b.data + point * b.step, b.pitch, 1 },
                              .c = c.data + point * c.step,
                              .c_row = c.pitch },
              plan->gemm->panel);
        }
      plan->transforms->to_results (&parts.result_points, &parts.results,
                                    block->channels.first > 0);
      parts.windows.corners += count;
      parts.results.corners += count;
    }
}

/* Likewise, by the definition: a product for each tap and each line.  */
static void
apply_by_taps (const struct convolution_task *task, struct parts parts,
               const struct box *box, const struct block *block)
{
  const struct winograd_plan *plan = (const void *)task->plan;
  int64_t channels = plan->channels.size, filters = plan->filters.size;
  float *weights = parts.filter_points.data;

  load_filters (task, block, 0, block->filters.count, weights, filters);
  for (int64_t line = 0; line < extents_product (box->extents, COLUMNS); line++)
    {
      float *windows = parts.windows.patch
                       + position_offset (line, COLUMNS, box->extents,
                                          plan->windows.pitches);
      float *results = parts.results.patch
                       + position_offset (line, COLUMNS, box->extents,
                                          plan->results.pitches);

      for (int64_t tap = 0; tap < WINOGRAD_TAPS; tap++)
        plan->gemm->multiply (
            &(struct gemm){
                .m = box->extents[COLUMNS],
                .n = filters,
                .k = block->channels.count,
                .a = { windows + tap / 3 * parts.windows.pitch
                           + tap % 3 * channels,
                       channels, 1 },
                .b = { weights + tap * filters, WINOGRAD_TAPS * filters, 1 },
                .c = results,
                .c_row = filters,
                .accumulate = block->channels.first + tap > 0 },
            plan->gemm->panel);
    }
}

static void
sum_channels (const struct convolution_task *task, const struct parts *parts,
              const struct box *box, struct block block,
              __typeof__ (apply_by_taps) *apply)
{
  const struct winograd_plan *plan = (const void *)task->plan;

  for (int64_t i = 0; i < plan->channels.count; i++)
    {
      block.channels = nth_block (&plan->channels, i);
      load_channels (task, parts, box, &block);
      apply (task, *parts, box, &block);
    }
}

/* The elements of the results' patch that the tiles of BOX fill.  */
static int64_t
filled_results (const struct winograd_plan *plan, const struct box *box)
{
  const int64_t *pitches = plan->results.pitches;

  return plan->result_corners[tile_count (box->extents) - 1] + pitches[ROWS]
         + 2 * pitches[COLUMNS];
}

static void
run_winograd (const struct convolution_task *task, int64_t index)
{
  const struct winograd_plan *plan = (const void *)task->plan;
  const struct convolution *shape = &plan->head.shape;
  struct box box = find_box (shape, index % shape->boxes);
  struct parts parts = find_parts (task);
  struct block block = { .group = index / shape->boxes };

  block.filters = take_block (&plan->filters, &block.group);
  memset (parts.windows.patch, 0, plan->windows.elements * sizeof (float));
  /* A narrower box leaves a gap between its two rows.  */
  if (box.extents[COLUMNS] + 1 < shape->axes[COLUMNS].box)
    memset (parts.results.patch, 0, plan->results.elements * sizeof (float));
  sum_channels (task, &parts, &box, block, apply_by_points);
  /* The transforms turn an infinity into NaN, and may overflow too soon.  */
  if (!plan->transforms->is_finite (parts.results.patch,
                                    filled_results (plan, &box)))
    sum_channels (task, &parts, &box, block, apply_by_taps);
  store_results (task, &box,
                 overall (block.filters, block.group, shape->filters),
                 &plan->results, parts.results.patch, parts.spare);
}

/* Set the filters' points to the part of BOX, or add it.  */
static void
add_box (const struct convolution_task *task, struct parts parts,
         const struct box *box, const struct block *block, bool accumulate)
{
  const struct winograd_plan *plan = (const void *)task->plan;
  struct points a = parts.image_points, b = parts.result_points;
  struct points c = parts.filter_points;

  memset (parts.windows.patch, 0, plan->windows.elements * sizeof (float));
  if ((box->extents[ROWS] | box->extents[COLUMNS]) % 2 != 0
      || block->filters.count < plan->filters.size)
    memset (parts.results.patch, 0, plan->results.elements * sizeof (float));
  load_channels (task, &parts, box, block);
  load_results (task, box,
                overall (block->filters, block->group, plan->filters.extent),
                &plan->results, parts.results.patch, parts.spare);
  parts.windows.count = parts.results.count = tile_count (box->extents);
  plan->transforms->from_images (&a, &parts.windows);
  plan->transforms->from_cotangent (&b, &parts.results);
  for (int point = 0; point < WINOGRAD_POINTS; point++)
    plan->gemm->multiply (
        &(struct gemm){ .m = block->channels.count,
                        .n = c.pitch,
                        .k = parts.windows.count,
                        .a = { a.data + point * a.step, 1, a.pitch },
                        .b = { b.data + point * b.step, b.pitch, 1 },
                        .c = c.data + point * c.step,
                        .c_row = c.pitch,
                        .accumulate = accumulate },
        plan->gemm->panel);
}

static void
run_winograd_gradient (const struct convolution_task *task, int64_t index)
{
  const struct winograd_plan *plan = (const void *)task->plan;
  const struct convolution *shape = &plan->head.shape;
  struct parts parts = find_parts (task);
  struct block block = { .group = index };
  int64_t first = task->stretch * STRETCH_BOXES;

  block.channels = take_block (&plan->channels, &block.group);
  block.filters = take_block (&plan->filters, &block.group);
  for (int64_t i = first; i < min64 (first + STRETCH_BOXES, shape->boxes); i++)
    {
      struct box box = find_box (shape, i);
      add_box (task, parts, &box, &block, i > first);
    }

  struct range filters = overall (block.filters, block.group, shape->filters);
  struct range places = { block.channels.first * WINOGRAD_TAPS,
                          block.channels.count * WINOGRAD_TAPS };
  for (int64_t j = 0; j < filters.count; j += WINOGRAD_UNIT)
    {
      plan->transforms->to_gradient (&parts.filter_points, parts.spare,
                                     block.channels.count, WINOGRAD_UNIT);
      add_to_gradient (
          task,
          (struct range){ filters.first + j,
                          min64 (WINOGRAD_UNIT, filters.count - j) },
          places, parts.spare, WINOGRAD_UNIT);
      parts.filter_points.data += WINOGRAD_UNIT;
    }
}

static void
list_corners (int32_t *corners, const struct convolution *shape,
              const struct patch *patch)
{
  int64_t counts[AXES], steps[AXES];

  for (int i = 0; i < AXES; i++)
    {
      counts[i] = shape->axes[i].box / shape->axes[i].unit;
      steps[i] = shape->axes[i].unit * patch->pitches[i];
    }
  list_offsets (corners, counts, steps);
}

static void
divide_workspace (struct winograd_plan *plan)
{
  int64_t channels = plan->channels.size, filters = plan->filters.size;
  const int64_t counts[PART_COUNT] = {
    plan->windows.elements,
    plan->results.elements,
    WINOGRAD_POINTS * point_step (channels, filters),
    WINOGRAD_POINTS * point_step (plan->batch, channels),
    WINOGRAD_POINTS * point_step (plan->batch, filters),
  };
  int64_t spare = max64 (max64 (counts[PART_WINDOWS], counts[PART_RESULTS]),
                         channels * WINOGRAD_TAPS * WINOGRAD_UNIT);
  int64_t end = 0;

  for (int part = 0; part < PART_COUNT; end += counts[part++])
    plan->starts[part] = end;
  plan->head.workspace_bytes
      = max64 (end, plan->starts[PART_IMAGE_POINTS] + spare) * sizeof (float);
}

static struct cut
cut_channels (int64_t count)
{
  return cut_evenly (count, BLOCK_CHANNELS, WINOGRAD_UNIT);
}

/* Return the plan for a multiple of WAYS boxes of at most TILES, of which BATCH
   are transformed at a time.  */
static struct winograd_plan *
make_plan (struct convolution shape, int64_t tiles, int64_t ways, int64_t batch,
           struct morph_run *run)
{
  struct winograd_plan *plan = cpu_allocate_state (sizeof *plan, run);

  if (!plan)
    return NULL;
  shape.axes[ROWS].unit = shape.axes[COLUMNS].unit = 2;
  choose_boxes (&shape, tiles, ways);
  *plan = (struct winograd_plan){ .head.shape = shape,
                                  .transforms = SELECT_VARIANT (winograd),
                                  .gemm = gemm_kernels_for (MORPH_f32),
                                  .channels = cut_channels (shape.channels),
                                  .filters = cut_channels (shape.filters),
                                  .batch = batch };
  plan->windows = windows_patch (&shape, plan->channels.size);
  plan->results = results_patch (&shape, plan->filters.size);
  list_corners (plan->window_corners, &shape, &plan->windows);
  list_corners (plan->result_corners, &shape, &plan->results);
  divide_workspace (plan);
  return plan;
}

struct convolution_plan *
plan_winograd (struct convolution shape, struct morph_run *run)
{
  int64_t blocks = shape.groups * cut_channels (shape.filters).count;
  int64_t tile_work = shape.channels * WINOGRAD_POINTS * BLOCK_CHANNELS;
  /* Two threads end together if the pieces are even in number.  */
  struct winograd_plan *plan
      = make_plan (shape, min64 (BOX_TILES, GREATEST_WORK / tile_work),
                   1 + blocks % 2, BATCH_TILES, run);

  if (!plan)
    return NULL;
  plan->head.pieces = blocks * plan->head.shape.boxes;
  plan->head.work = plan->results.elements * shape.channels * 4;
  plan->head.run = run_winograd;
  return &plan->head;
}

struct convolution_plan *
plan_winograd_gradient (struct convolution shape, struct morph_run *run)
{
  struct winograd_plan *plan
      = make_plan (shape, GRADIENT_TILES, 1, GRADIENT_TILES, run);

  if (!plan)
    return NULL;
  plan->head.pieces = shape.groups * plan->filters.count * plan->channels.count;
  plan->head.stretches
      = ceiling_quotient (plan->head.shape.boxes, STRETCH_BOXES);
  plan->head.run = run_winograd_gradient;
  return &plan->head;
}
