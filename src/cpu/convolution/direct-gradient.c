/* The cotangent of any convolution's filters: the product of the results'
   cotangent with the matrix of the images' windows, of which one tile at a time
   is copied.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/convolution/method.h"
#include "cpu/gemm/gemm.h"
#include "cpu/tiles/tiles.h"

#include <string.h>

enum
{
  /* A tile has a row for each tap of each channel, and a column for each
     position.  */
  TILE_ROWS = 192,
  TILE_POSITIONS = 272,
  STRETCH_POSITIONS = 16 * TILE_POSITIONS,
  PIECE_FILTERS = 128
};

/* The windows of a part of the result.  Its channels count within its group. */
struct piece
{
  int64_t group;
  struct range channels, taps;
};

struct gradient_plan
{
  struct convolution_plan head;
  const struct gemm_kernels *gemm;
  struct cut filters, channels, taps;
  int64_t positions;
  /* A workspace has a tile of windows, one of the cotangent, their product, and
     the workspace of that.  */
  size_t windows_bytes, cotangent_bytes, product_bytes;
};

/* Windows that follow one another along the last axis of an image.  */
struct window_run
{
  int64_t starts[AXES], length;
};

/* The longest run from row-major POSITION that ends by END.  */
static struct window_run
find_run (const struct convolution_axis *axes, int64_t position, int64_t end)
{
  struct window_run run = { .length = end - position };

  for (int i = AXES - 1; i >= 0; i--)
    {
      run.starts[i] = position % axes[i].output_extent;
      position /= axes[i].output_extent;
    }
  run.length
      = min64 (run.length, axes[COLUMNS].output_extent - run.starts[COLUMNS]);
  return run;
}

/* Copy to the rows from TO what the TAP of PIECE's channels reads for RUN.
   Leave what lies in the padding.  */
static void
copy_tap (const struct convolution_task *task, const struct piece *piece,
          const struct window_run *run, const int64_t *tap, char *to)
{
  const struct convolution *shape = &task->plan->shape;
  int64_t channel = piece->group * shape->channels + piece->channels.first;
  int64_t from = channel * shape->channel_stride;
  int64_t size = shape->size, begin = 0, end = 0;
  const struct convolution_axis *axis = NULL;

  for (int i = 0; i < AXES; i++)
    {
      axis = &shape->axes[i];
      int64_t origin
          = run->starts[i] * axis->stride + tap[i] * axis->dilation - axis->low;
      begin = origin < 0 ? ceiling_quotient (-origin, axis->stride) : 0;
      end = i == COLUMNS ? run->length : 1;
      if (origin + (end - 1) * axis->stride >= axis->input_extent)
        end = ceiling_quotient (max64 (0, axis->input_extent - origin),
                                axis->stride);
      if (begin >= end)
        return;
      from += (origin + begin * axis->stride) * axis->input_stride;
    }
  tile_copy_for (size) (to + begin * size, piece->taps.count * TILE_POSITIONS,
                        1, task->images + from * size, shape->channel_stride,
                        end - begin > 1 ? axis->stride * axis->input_stride : 1,
                        piece->channels.count, end - begin);
}

static void
copy_windows (const struct convolution_task *task, const struct piece *piece,
              const struct window_run *run, char *to)
{
  const struct convolution *shape = &task->plan->shape;
  int64_t tap[AXES], number = piece->taps.first;

  for (int i = AXES - 1; i >= 0; i--)
    {
      tap[i] = number % shape->axes[i].taps;
      number /= shape->axes[i].taps;
    }
  for (int64_t row = 0; row < piece->taps.count; row++)
    {
      copy_tap (task, piece, run, tap, to + row * TILE_POSITIONS * shape->size);
      for (int i = AXES - 1; i >= 0 && ++tap[i] == shape->axes[i].taps; i--)
        tap[i] = 0;
    }
}

static void
copy_cotangent (const struct convolution_task *task, struct range filters,
                const struct window_run *run, char *to)
{
  const struct convolution *shape = &task->plan->shape;
  int64_t from = filters.first * shape->filter_stride;

  for (int i = 0; i < AXES; i++)
    from += run->starts[i] * shape->axes[i].output_stride;
  tile_copy_for (shape->size) (
      to, TILE_POSITIONS, 1, task->results + from * shape->size,
      shape->filter_stride, shape->axes[COLUMNS].output_stride, filters.count,
      run->length);
}

static void
run_direct_gradient (const struct convolution_task *task, int64_t index)
{
  const struct gradient_plan *plan = (const void *)task->plan;
  const struct convolution *shape = &plan->head.shape;
  int64_t start = task->stretch * STRETCH_POSITIONS;
  int64_t stop = min64 (start + STRETCH_POSITIONS, plan->positions);
  char *windows = task->workspace, *cotangent = windows + plan->windows_bytes;
  char *sums = cotangent + plan->cotangent_bytes;
  struct piece piece;

  piece.taps = take_block (&plan->taps, &index);
  piece.channels = take_block (&plan->channels, &index);
  struct range filters = take_block (&plan->filters, &index);
  piece.group = index;
  filters.first += piece.group * shape->filters;

  /* A piece with several channels has all their taps.  */
  struct range places = { piece.channels.first * shape->taps + piece.taps.first,
                          piece.channels.count * piece.taps.count };
  for (int64_t first = start; first < stop; first += TILE_POSITIONS)
    {
      int64_t end = min64 (first + TILE_POSITIONS, stop);
      memset (windows, 0, plan->windows_bytes);
      for (int64_t position = first; position < end;)
        {
          struct window_run run = find_run (shape->axes, position, end);
          int64_t column = (position - first) * shape->size;
          copy_windows (task, &piece, &run, windows + column);
          copy_cotangent (task, filters, &run, cotangent + column);
          position += run.length;
        }
      gemm_run (plan->gemm,
                &(struct gemm){ .m = places.count,
                                .n = filters.count,
                                .k = end - first,
                                .a = { windows, TILE_POSITIONS, 1 },
                                .b = { cotangent, 1, TILE_POSITIONS },
                                .c = sums,
                                .c_row = filters.count,
                                .accumulate = first > start },
                sums + plan->product_bytes);
    }
  add_to_gradient (task, filters, places, sums, filters.count);
}

/* Make an image's rows into one, as far as its windows are single elements
   that follow one another.  Runs are then longer.  */
static void
join_rows (struct convolution *shape)
{
  struct convolution_axis *last = &shape->axes[COLUMNS];

  for (struct convolution_axis *axis = last; axis > shape->axes; axis--)
    {
      if (axis->taps != 1 || axis->stride != 1 || axis->low != 0
          || axis->input_extent != axis->output_extent)
        return;
      if (axis == last)
        continue;
      if (axis->input_stride != last->input_extent * last->input_stride
          || axis->output_stride != last->output_extent * last->output_stride)
        return;
      last->input_extent = last->output_extent *= axis->output_extent;
      axis->input_extent = axis->output_extent = 1;
    }
}

struct convolution_plan *
plan_direct_gradient (struct convolution shape, struct morph_run *run)
{
  struct gradient_plan *plan = cpu_allocate_state (sizeof *plan, run);

  if (!plan)
    return NULL;
  join_rows (&shape);
  *plan = (struct gradient_plan){
    .head = { .shape = shape, .run = run_direct_gradient },
    .gemm = gemm_kernels_for (shape.dtype),
    .filters = cut_evenly (shape.filters, PIECE_FILTERS, 1),
    .channels = cut_evenly (shape.channels, TILE_ROWS / shape.taps, 1),
    .taps = cut_evenly (shape.taps, TILE_ROWS, 1),
    .positions = 1,
  };
  for (int i = 0; i < AXES; i++)
    plan->positions *= shape.axes[i].output_extent;
  plan->head.pieces = shape.groups * plan->filters.count * plan->channels.count
                      * plan->taps.count;
  plan->head.stretches = ceiling_quotient (plan->positions, STRETCH_POSITIONS);

  int64_t rows = plan->channels.size * plan->taps.size;
  plan->windows_bytes = rows * TILE_POSITIONS * shape.size;
  plan->cotangent_bytes = plan->filters.size * TILE_POSITIONS * shape.size;
  plan->product_bytes = round_up (rows * plan->filters.size * shape.size, 64);
  plan->head.workspace_bytes
      = plan->windows_bytes + plan->cotangent_bytes + plan->product_bytes
        + gemm_workspace (plan->gemm, rows, plan->filters.size, TILE_POSITIONS);
  return &plan->head;
}
