/* The kernel "fourier": a discrete Fourier transform of each line along an
   axis.  One plan serves every line, so a line's bits depend on neither its
   layout, its neighbours nor the thread that takes it.

   Input     the lines, with any strides.
   Output    their transforms, along the same axis.
   Integers  the fourier_kind, the axis, and the length of the signal.
   Real      the factor that scales the result.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "config.h"
#include "cpu/fft/line.h"
#include "cpu/kernel.h"
#include "cpu/tiles/tiles.h"

#include <stdlib.h>

#ifdef HAVE_FFTW

enum
{
  CACHE_LINE = 64,
  /* A block is the lines that are copied together.  */
  BLOCK_BYTES = 16 << 10,
  /* Strided lines share cache lines, so several go together even if long.  */
  STRIDED_LINES = 16,
  STRIDED_BLOCK_BYTES = 8 << 20,
  TASK_ELEMENTS = 16384,
  /* Lines between these sizes may be written past the cache from a spare.  */
  LEAST_STREAMED = 1 << 10,
  MOST_STREAMED = 256 << 10
};

/* The input or the output.  Strides count elements.  */
struct side
{
  int64_t element_size;
  int64_t length, stride;          /* Of a line.  */
  int64_t strides[MORPH_MAX_RANK]; /* Between lines.  */
  int64_t pitch;                   /* The bytes between lines in a buffer.  */
};

struct fourier
{
  struct line_transform line;
  struct side in, out;
  /* The axes that are not transformed, merged.  Blocks lie along the last.  */
  int rank;
  int64_t shape[MORPH_MAX_RANK];
  int64_t block_lines, blocks_per_row, blocks, blocks_per_task;
  bool streams;
};

struct job
{
  const struct fourier *fourier;
  char *in, *out, *buffers;
};

static struct side
describe_side (const struct morph_layout *layout, int axis)
{
  struct side side = { .element_size = (int64_t)dtype_size (layout->dtype),
                       .length = layout->shape[axis],
                       .stride = layout->strides[axis] };

  /* The extra line keeps powers of two from meeting in one set of the cache. */
  side.pitch
      = round_up (side.length * side.element_size, CACHE_LINE) + CACHE_LINE;
  return side;
}

static void
merge_other_axes (struct fourier *f, const struct morph_layout *in,
                  const struct morph_layout *out, int axis)
{
  f->rank = 1;
  f->shape[0] = 1;
  for (int i = 0; i < in->rank; i++)
    {
      int64_t extent = in->shape[i];
      int last = f->rank - 1;

      if (i == axis || extent == 1)
        continue;
      if (f->shape[last] == 1
          || (f->in.strides[last] == in->strides[i] * extent
              && f->out.strides[last] == out->strides[i] * extent))
        f->shape[last] *= extent;
      else
        f->shape[last = f->rank++] = extent;
      f->in.strides[last] = in->strides[i];
      f->out.strides[last] = out->strides[i];
    }
}

static void
choose_blocks (struct fourier *f)
{
  int64_t row = f->shape[f->rank - 1];
  int64_t pitch = max64 (f->in.pitch, f->out.pitch);
  int64_t lines = BLOCK_BYTES / pitch;

  if (f->in.stride != 1 || f->out.stride != 1)
    lines = max64 (lines, min64 (STRIDED_LINES, STRIDED_BLOCK_BYTES / pitch));
  f->block_lines = max64 (1, min64 (lines, row));
  f->blocks_per_row = ceiling_quotient (row, f->block_lines);
  f->blocks = f->blocks_per_row * extents_product (f->shape, f->rank - 1);
  f->blocks_per_task
      = ceiling_quotient (TASK_ELEMENTS, f->block_lines * f->line.plan.length);
}

static enum morph_answer
prepare_fourier (const struct morph_kernel *kernel, void **state,
                 struct morph_run *run)
{
  const struct morph_layout *in = &kernel->layouts[0], *out = in + 1;
  int axis = (int)kernel->integers[1];
  struct fourier *f = malloc (sizeof *f);

  if (!f)
    return run_refuse_memory (run, sizeof *f);
  *state = f;
  *f = (struct fourier){ .in = describe_side (in, axis),
                         .out = describe_side (out, axis) };
  f->line = (struct line_transform){
    .plan = { .kind = (enum fourier_kind)kernel->integers[0],
              .single = in->dtype == MORPH_f32 || in->dtype == MORPH_c32,
              .length = kernel->integers[2] },
    .scale = kernel->reals[0],
    .in_bytes = f->in.length * f->in.element_size,
    .out_bytes = f->out.length * f->out.element_size
  };
  merge_other_axes (f, in, out, axis);
  choose_blocks (f);
  f->streams
      = f->out.stride == 1 && f->line.out_bytes >= LEAST_STREAMED
        && f->line.out_bytes <= MOST_STREAMED
        && is_worth_streaming (out, extents_product (out->shape, out->rank)
                                        * f->out.element_size);
  return f->blocks == 0 ? MORPH_DONE : line_transform_create (&f->line, run);
}

static void
discard_fourier (void *state)
{
  struct fourier *f = state;

  line_transform_destroy (&f->line);
  free (f);
}

/* The bytes that a worker needs for SIDE: a spare line, and after it a block if
   the lines are strided.  */
static int64_t
side_bytes (const struct fourier *f, const struct side *side)
{
  return side->pitch * (side->stride == 1 ? 1 : 1 + f->block_lines);
}

/* Like transform_line, writing OUT past the cache.  */
static void
stream_line (const struct line_transform *line, void *in, void *out,
             void *const spares[2])
{
  /* The ends share cache lines with other lines, and get ordinary stores.  */
  __builtin_prefetch (out, 1);
  __builtin_prefetch ((char *)out + line->out_bytes - 1, 1);
  transform_line (line, in, spares[1], spares);
  tile_stream (out, spares[1], (size_t)line->out_bytes);
}

/* Transform COUNT lines of one row, from number FIRST.  */
static void
transform_block (const struct job *job, int64_t first, int64_t count,
                 char *buffer)
{
  const struct fourier *f = job->fourier;
  const struct side *in = &f->in, *out = &f->out;
  void *const spares[2] = { buffer, buffer + side_bytes (f, in) };
  char *in_buffer = (char *)spares[0] + in->pitch;
  char *out_buffer = (char *)spares[1] + out->pitch;
  char *from = job->in
               + position_offset (first, f->rank, f->shape, in->strides)
                     * in->element_size;
  char *to = job->out
             + position_offset (first, f->rank, f->shape, out->strides)
                   * out->element_size;
  int64_t in_step = in->strides[f->rank - 1];
  int64_t out_step = out->strides[f->rank - 1];

  if (in->stride != 1)
    tile_copy_for (in->element_size) (in_buffer, in->pitch / in->element_size,
                                      1, from, in_step, in->stride, count,
                                      in->length);
  for (int64_t i = 0; i < count; i++)
    (f->streams ? stream_line : transform_line) (
        &f->line,
        in->stride != 1 ? in_buffer + i * in->pitch
                        : from + i * in_step * in->element_size,
        out->stride != 1 ? out_buffer + i * out->pitch
                         : to + i * out_step * out->element_size,
        spares);
  if (out->stride != 1)
    tile_copy_for (out->element_size) (to, out_step, out->stride, out_buffer,
                                       out->pitch / out->element_size, 1, count,
                                       out->length);
}

static int64_t
buffer_bytes (const struct fourier *f)
{
  return side_bytes (f, &f->in) + side_bytes (f, &f->out);
}

static void
transform_blocks (void *data, int64_t task, int worker)
{
  const struct job *job = data;
  const struct fourier *f = job->fourier;
  int64_t row = f->shape[f->rank - 1];
  int64_t end = min64 (f->blocks, (task + 1) * f->blocks_per_task);

  for (int64_t block = task * f->blocks_per_task; block < end; block++)
    {
      int64_t column = block % f->blocks_per_row * f->block_lines;
      transform_block (job, block / f->blocks_per_row * row + column,
                       min64 (f->block_lines, row - column),
                       job->buffers + worker * buffer_bytes (f));
    }
  if (f->streams)
    tile_stream_fence ();
}

static enum morph_answer
run_fourier (const struct cpu_call *call)
{
  const struct fourier *f = call->state;
  int64_t tasks = ceiling_quotient (f->blocks, f->blocks_per_task);
  int workers = parallel_workers (call->run, tasks);
  struct job job = { .fourier = f,
                     .in = cpu_operand (call, 0),
                     .out = cpu_operand (call, 1),
                     .buffers = morph_run_allocate (
                         call->run, (size_t)(workers * buffer_bytes (f))) };

  if (!job.buffers
      || line_plan_check_room (&f->line.plan, workers, call->run) != MORPH_DONE)
    return MORPH_REFUSED;
  return parallel_for (call->run, tasks, transform_blocks, &job);
}

CPU_KERNEL (fourier, .name = "fourier", .prepare = prepare_fourier,
            .run = run_fourier, .discard = discard_fourier)

#endif
