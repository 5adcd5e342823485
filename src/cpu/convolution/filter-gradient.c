/* The kernel "filter-gradient", in f32 and f64: the cotangent of a
   convolution's filters.

   Its inputs are the images and the cotangent of the result, neither empty, and
   its integers are the convolution's.  It multiplies the cotangent by the
   matrix of the images' windows, of which it copies one tile at a time.  The
   positions of the windows are cut into stretches, and these are dealt in turn
   to a few totals in f64, whose number depends on the shapes alone.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/gemm/gemm.h"
#include "cpu/kernel.h"
#include "cpu/tiles/tiles.h"

#include <string.h>

enum
{
  SPATIAL_AXES = 3,
  /* A tile has a row for each tap of each channel, and a column for each
     position.  */
  TILE_ROWS = 192,
  TILE_POSITIONS = 272,
  STRETCH_POSITIONS = 16 * TILE_POSITIONS,
  PIECE_FILTERS = 128,
  WANTED_TASKS = 16,
  ELEMENTS_A_TASK = 1 << 16
};

/* A spatial axis.  The first ones have the extent 1 where there are few.  */
struct slide
{
  int64_t extent, count, taps; /* Of the images, the windows, a window.  */
  int64_t stride, low, dilation;
  int64_t image_step, cotangent_step;
};

/* An extent, cut into COUNT blocks of at most SIZE.  */
struct cut
{
  int64_t extent, size, count;
};

struct range
{
  int64_t first, count;
};

/* A part of the result.  Its filters and channels count within its group.  */
struct piece
{
  int64_t group;
  struct range filters, channels, taps;
};

struct gradient_job
{
  const struct cpu_call *call;
  const struct gemm_kernels *gemm;
  struct slide slides[SPATIAL_AXES];
  struct cut filters, channels, taps;
  int64_t pieces, positions, elements;
  /* TOTAL_COUNT arrays like the result, which take the stretches from number
     FIRST_STRETCH in this round.  */
  double *totals;
  int64_t total_count, first_stretch;
  /* Each worker has a tile of windows, one of the cotangent, their product, and
     the workspace of that.  */
  char *workspaces;
  size_t windows_bytes, cotangent_bytes, product_bytes, workspace_bytes;
};

static struct cut
cut_evenly (int64_t extent, int64_t limit)
{
  int64_t size = ceiling_quotient (extent, ceiling_quotient (extent, limit));
  return (struct cut){ extent, size, ceiling_quotient (extent, size) };
}

/* Take the last digit from *INDEX, and return that block of CUT.  */
static struct range
take_block (const struct cut *cut, int64_t *index)
{
  int64_t first = *index % cut->count * cut->size;

  *index /= cut->count;
  return (struct range){ first, min64 (cut->size, cut->extent - first) };
}

static void
describe_slides (struct slide *slides, const struct morph_kernel *kernel)
{
  const struct morph_layout *layouts = kernel->layouts;

  for (int i = 0; i < SPATIAL_AXES; i++)
    {
      int axis = layouts[0].rank - SPATIAL_AXES + i;
      slides[i] = (struct slide){ 1, 1, 1, 1, 0, 1, 0, 0 };
      if (axis >= 2)
        {
          const int64_t *integers = kernel->integers + 1 + 3 * (axis - 2);
          slides[i] = (struct slide){
            .extent = layouts[0].shape[axis],
            .count = layouts[1].shape[axis],
            .taps = layouts[2].shape[axis],
            .stride = integers[0],
            .low = integers[1],
            .dilation = integers[2],
            .image_step = layouts[0].strides[axis],
            .cotangent_step = layouts[1].strides[axis],
          };
        }
    }
}

/* Windows that follow one another along the last axis of an image.  */
struct window_run
{
  int64_t image, starts[SPATIAL_AXES], length;
};

/* The longest run from row-major POSITION that ends by END.  */
static struct window_run
find_run (const struct slide *slides, int64_t position, int64_t end)
{
  struct window_run run = { .image = position };
  const int last = SPATIAL_AXES - 1;

  for (int i = last; i >= 0; i--)
    {
      run.starts[i] = run.image % slides[i].count;
      run.image /= slides[i].count;
    }
  run.length = min64 (end - position, slides[last].count - run.starts[last]);
  return run;
}

/* Copy to the rows from TO what the TAP of PIECE's channels reads for RUN.
   Leave what lies in the padding.  */
static void
copy_tap (const struct gradient_job *job, const struct piece *piece,
          const struct window_run *run, const int64_t *tap, char *to)
{
  const int64_t *strides = job->call->kernel->layouts[0].strides;
  int64_t channel = piece->group * job->channels.extent + piece->channels.first;
  int64_t from = run->image * strides[0] + channel * strides[1];
  int64_t size = job->gemm->size, begin = 0, end = 0;
  const struct slide *slide = NULL;

  for (int i = 0; i < SPATIAL_AXES; i++)
    {
      slide = &job->slides[i];
      int64_t origin = run->starts[i] * slide->stride + tap[i] * slide->dilation
                       - slide->low;
      begin = origin < 0 ? ceiling_quotient (-origin, slide->stride) : 0;
      end = i == SPATIAL_AXES - 1 ? run->length : 1;
      if (origin + (end - 1) * slide->stride >= slide->extent)
        end = ceiling_quotient (max64 (0, slide->extent - origin),
                                slide->stride);
      if (begin >= end)
        return;
      from += (origin + begin * slide->stride) * slide->image_step;
    }
  tile_copy_for (size) (to + begin * size, piece->taps.count * TILE_POSITIONS,
                        1, (char *)cpu_operand (job->call, 0) + from * size,
                        strides[1],
                        end - begin > 1 ? slide->stride * slide->image_step : 1,
                        piece->channels.count, end - begin);
}

static void
copy_windows (const struct gradient_job *job, const struct piece *piece,
              const struct window_run *run, char *to)
{
  int64_t tap[SPATIAL_AXES], number = piece->taps.first;

  for (int i = SPATIAL_AXES - 1; i >= 0; i--)
    {
      tap[i] = number % job->slides[i].taps;
      number /= job->slides[i].taps;
    }
  for (int64_t row = 0; row < piece->taps.count; row++)
    {
      copy_tap (job, piece, run, tap,
                to + row * TILE_POSITIONS * job->gemm->size);
      for (int i = SPATIAL_AXES - 1; i >= 0 && ++tap[i] == job->slides[i].taps;
           i--)
        tap[i] = 0;
    }
}

static void
copy_cotangent (const struct gradient_job *job, const struct piece *piece,
                const struct window_run *run, char *to)
{
  const int64_t *strides = job->call->kernel->layouts[1].strides;
  int64_t filter = piece->group * job->filters.extent + piece->filters.first;
  int64_t from = run->image * strides[0] + filter * strides[1];
  int64_t size = job->gemm->size;

  for (int i = 0; i < SPATIAL_AXES; i++)
    from += run->starts[i] * job->slides[i].cotangent_step;
  tile_copy_for (size) (
      to, TILE_POSITIONS, 1, (char *)cpu_operand (job->call, 1) + from * size,
      strides[1], job->slides[SPATIAL_AXES - 1].cotangent_step,
      piece->filters.count, run->length);
}

/* Add SUMS, which has a row for each of a tile's, to PIECE of TOTALS.  */
static void
add_piece (const struct gradient_job *job, const struct piece *piece,
           const void *sums, double *totals)
{
  int64_t filter = piece->group * job->filters.extent + piece->filters.first;
  int64_t depth = job->channels.extent * job->taps.extent;
  int64_t rows = piece->channels.count * piece->taps.count;
  bool f64 = job->gemm->dtype == MORPH_f64;

  /* A piece with several channels has all their taps, so its rows are
     neighbours in the result.  */
  totals += filter * depth + piece->channels.first * job->taps.extent
            + piece->taps.first;
  for (int64_t j = 0; j < piece->filters.count; j++, totals += depth)
    for (int64_t i = 0, from = j; i < rows; i++, from += piece->filters.count)
      totals[i]
          += f64 ? ((const double *)sums)[from] : ((const float *)sums)[from];
}

static void
stretch_task (void *data, int64_t index, int worker)
{
  const struct gradient_job *job = data;
  int64_t total = index / job->pieces, digits = index % job->pieces;
  int64_t start = (job->first_stretch + total) * STRETCH_POSITIONS;
  int64_t stop = min64 (start + STRETCH_POSITIONS, job->positions);
  int64_t size = job->gemm->size;
  char *windows = job->workspaces + worker * job->workspace_bytes;
  char *cotangent = windows + job->windows_bytes;
  char *sums = cotangent + job->cotangent_bytes;
  struct piece piece;

  piece.taps = take_block (&job->taps, &digits);
  piece.channels = take_block (&job->channels, &digits);
  piece.filters = take_block (&job->filters, &digits);
  piece.group = digits;
  for (int64_t first = start; first < stop; first += TILE_POSITIONS)
    {
      int64_t end = min64 (first + TILE_POSITIONS, stop);
      memset (windows, 0, job->windows_bytes);
      for (int64_t position = first; position < end;)
        {
          struct window_run run = find_run (job->slides, position, end);
          int64_t column = (position - first) * size;
          copy_windows (job, &piece, &run, windows + column);
          copy_cotangent (job, &piece, &run, cotangent + column);
          position += run.length;
        }
      gemm_run (job->gemm,
                &(struct gemm){ .m = piece.channels.count * piece.taps.count,
                                .n = piece.filters.count,
                                .k = end - first,
                                .a = { windows, TILE_POSITIONS, 1 },
                                .b = { cotangent, 1, TILE_POSITIONS },
                                .c = sums,
                                .c_row = piece.filters.count,
                                .accumulate = first > start },
                sums + job->product_bytes);
    }
  add_piece (job, &piece, sums, job->totals + total * job->elements);
}

static void
clear_task (void *data, int64_t index, int worker)
{
  const struct gradient_job *job = data;
  int64_t first = index * ELEMENTS_A_TASK;
  int64_t count = min64 (ELEMENTS_A_TASK, job->elements - first);

  (void)worker;
  for (int64_t total = 0; total < job->total_count; total++)
    memset (job->totals + total * job->elements + first, 0,
            count * sizeof (double));
}

static void
finish_task (void *data, int64_t index, int worker)
{
  const struct gradient_job *job = data;
  void *result = cpu_operand (job->call, 2);
  int64_t end = min64 ((index + 1) * ELEMENTS_A_TASK, job->elements);

  (void)worker;
  for (int64_t i = index * ELEMENTS_A_TASK; i < end; i++)
    {
      double sum = 0;
      for (int64_t total = 0; total < job->total_count; total++)
        sum += job->totals[total * job->elements + i];
      if (job->gemm->dtype == MORPH_f64)
        ((double *)result)[i] = sum;
      else
        ((float *)result)[i] = (float)sum;
    }
}

static void
divide_work (struct gradient_job *job, const struct morph_kernel *kernel)
{
  const struct morph_layout *cotangent = &kernel->layouts[1];
  const struct morph_layout *result = &kernel->layouts[2];
  int64_t groups = kernel->integers[0], size = job->gemm->size;

  job->filters = cut_evenly (result->shape[0] / groups, PIECE_FILTERS);
  job->taps = cut_evenly (extents_product (result->shape + 2, result->rank - 2),
                          TILE_ROWS);
  job->channels
      = cut_evenly (result->shape[1], max64 (1, TILE_ROWS / job->taps.extent));
  job->pieces
      = groups * job->filters.count * job->channels.count * job->taps.count;
  job->positions
      = extents_product (cotangent->shape, cotangent->rank) / result->shape[0];
  job->elements = extents_product (result->shape, result->rank);
  job->total_count
      = min64 (ceiling_quotient (WANTED_TASKS, job->pieces),
               ceiling_quotient (job->positions, STRETCH_POSITIONS));

  int64_t rows = job->channels.size * job->taps.size;
  job->windows_bytes = rows * TILE_POSITIONS * size;
  job->cotangent_bytes = job->filters.size * TILE_POSITIONS * size;
  job->product_bytes = round_up (rows * job->filters.size * size, 64);
  job->workspace_bytes
      = job->windows_bytes + job->cotangent_bytes + job->product_bytes
        + gemm_workspace (job->gemm, rows, job->filters.size, TILE_POSITIONS);
}

static enum morph_answer
run_filter_gradient (const struct cpu_call *call)
{
  struct morph_run *run = call->run;
  struct gradient_job job
      = { .call = call,
          .gemm = gemm_kernels_for (call->kernel->layouts[2].dtype) };

  describe_slides (job.slides, call->kernel);
  divide_work (&job, call->kernel);

  int workers = parallel_workers (run, job.pieces * job.total_count);
  int64_t stretches = ceiling_quotient (job.positions, STRETCH_POSITIONS);
  int64_t parts = ceiling_quotient (job.elements, ELEMENTS_A_TASK);
  job.workspaces = morph_run_allocate (run, workers * job.workspace_bytes);
  job.totals = morph_run_allocate (run, job.total_count * job.elements
                                            * sizeof (double));
  if (!job.workspaces || !job.totals
      || parallel_for (run, parts, clear_task, &job) != MORPH_DONE)
    return MORPH_REFUSED;
  for (; job.first_stretch < stretches; job.first_stretch += job.total_count)
    {
      int64_t count = min64 (job.total_count, stretches - job.first_stretch);
      if (parallel_for (run, count * job.pieces, stretch_task, &job)
          != MORPH_DONE)
        return MORPH_REFUSED;
    }
  return parallel_for (run, parts, finish_task, &job);
}

CPU_KERNEL (filter_gradient, .name = "filter-gradient",
            .run = run_filter_gradient)
