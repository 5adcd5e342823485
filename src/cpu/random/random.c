/* The kernel "random": numbers that depend only on a key and their positions.

   Inputs    the keys, contiguous, of two u32 each; for DRAW_BELOW, also the
             u64 bounds, contiguous: one for all elements, or one for each.
   Output    the numbers, of 4 or 8 bytes each: an equal part for each key.
   Integer   the distribution.
   Program   an epilogue.

   A part's bytes start as Philox's blocks for the counters (i, 0, 0), where
   i takes two words.  New keys come from (i, 0, 1) instead, and an integer that
   is rejected for the n-th time is drawn again from (its position, n, 0).

   The kernel "random-box" has no program, and makes only a box of each key's
   part.  Its further integers are the extents of a whole part, and then the
   index of the box's first element.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/kernels.h"
#include "cpu/kernel.h"
#include "cpu/random/samplers.h"

#include <string.h>

enum
{
  CHUNK_SIZE = 32 * SAMPLE_GROUP,
  TASK_SIZE = 16 * CHUNK_SIZE
};

struct box
{
  int rank;
  const int64_t *shape, *whole, *starts;
  int64_t run; /* How many elements at a time are neighbours in the whole.  */
};

struct draw
{
  const struct samplers *samplers;
  const uint32_t (*keys)[2];
  struct philox_stream stream;
  shape_function shape;   /* Or null.  */
  const uint64_t *bounds; /* Or null.  */
  int64_t bound_stride;
  char *out;
  int64_t size, tasks; /* Of one key's part.  */
  int64_t key_count, element_size;
  const struct box *box;     /* Or null.  */
  struct attached *epilogue; /* Or null.  */
};

/* The integer for POSITION, below BOUND, by Lemire's method: the high word of
   BITS times BOUND, unless the low word shows that it would be one too many of
   its value.  A bound of 0 stands for 2^64.  */
static uint64_t
integer_below (const struct draw *draw, int64_t position, uint64_t bits,
               uint64_t bound)
{
  if (bound == 0)
    return bits;
  for (uint32_t rejections = 1;; rejections++)
    {
      unsigned __int128 product = (unsigned __int128)bits * bound;
      uint64_t low = (uint64_t)product;
      if (low >= bound || low >= -bound % bound)
        return (uint64_t)(product >> 64);

      struct philox_stream again = draw->stream;
      uint32_t block[4];
      again.tag[0] = rejections;
      draw->samplers->blocks (block, again, (uint64_t)position, 1);
      memcpy (&bits, block, sizeof bits);
    }
}

/* Make COUNT elements of the output from FIRST, at most CHUNK_SIZE.  They are
   the key's numbers from POSITION.  */
static void
draw_chunk (const struct draw *draw, int64_t first, int64_t position,
            int64_t count)
{
  uint64_t spare[CHUNK_SIZE + SAMPLE_GROUP];
  int64_t per_block = PHILOX_BYTES / draw->element_size;
  int64_t lead = position % SAMPLE_GROUP;
  int64_t padded = round_up (lead + count, SAMPLE_GROUP);
  void *out = draw->out + first * draw->element_size;
  uint64_t *words = padded == count ? out : spare;

  draw->samplers->blocks (words, draw->stream,
                          (uint64_t)((position - lead) / per_block),
                          padded / per_block);
  if (draw->shape)
    draw->shape (words, padded);
  if (draw->bounds)
    for (int64_t i = 0; i < count; i++)
      words[lead + i]
          = integer_below (draw, position + i, words[lead + i],
                           draw->bounds[(first + i) * draw->bound_stride]);
  if (words != out)
    memcpy (out, (char *)words + lead * draw->element_size,
            count * draw->element_size);
}

/* The position in a whole part of the box's element number FIRST.  */
static int64_t
position_of (const struct box *box, int64_t first)
{
  int64_t position = 0, stride = 1;

  for (int axis = box->rank - 1; axis >= 0; axis--)
    {
      position += (box->starts[axis] + first % box->shape[axis]) * stride;
      first /= box->shape[axis];
      stride *= box->whole[axis];
    }
  return position;
}

static void
draw_task (void *data, int64_t task, int worker)
{
  struct draw part = *(const struct draw *)data;
  int64_t key = task / part.tasks, before = key * part.size;
  int64_t start = task % part.tasks * TASK_SIZE;
  int64_t end = min64 (part.size, start + TASK_SIZE);

  memcpy (part.stream.key, part.keys[key], sizeof part.stream.key);
  part.out += before * part.element_size;
  if (part.bounds)
    part.bounds += before * part.bound_stride;

  for (int64_t first = start, count; first < end; first += count)
    {
      count = min64 (CHUNK_SIZE, end - first);
      if (part.box)
        count = min64 (count, part.box->run - first % part.box->run);
      draw_chunk (&part, first,
                  part.box ? position_of (part.box, first) : first, count);
    }
  if (part.epilogue)
    attached_run (part.epilogue, worker, before + start, end - start);
}

static struct draw
begin_draw (const struct cpu_call *call)
{
  const struct morph_kernel *kernel = call->kernel;
  const struct morph_layout *out = &kernel->layouts[kernel->input_count];
  enum distribution distribution = (enum distribution)kernel->integers[0];
  int key_axes = kernel->layouts[0].rank - 1;
  struct draw draw
      = { .samplers = SELECT_VARIANT (samplers),
          .keys = (const void *)cpu_operand (call, 0),
          .stream.tag = { 0, distribution == DRAW_KEYS },
          .out = cpu_operand (call, kernel->input_count),
          .size = extents_product (out->shape + key_axes, out->rank - key_axes),
          .key_count = extents_product (out->shape, key_axes),
          .element_size = (int64_t)dtype_size (out->dtype) };

  draw.tasks = ceiling_quotient (draw.size, TASK_SIZE);
  if (distribution == DRAW_UNIFORM)
    draw.shape = draw.samplers->uniform[out->dtype == MORPH_f64];
  else if (distribution == DRAW_NORMAL)
    draw.shape = draw.samplers->normal[out->dtype == MORPH_f64];
  else if (distribution == DRAW_BELOW)
    {
      draw.bounds = cpu_operand (call, 1);
      draw.bound_stride = kernel->layouts[1].rank > 0;
    }
  return draw;
}

static enum morph_answer
run_random (const struct cpu_call *call)
{
  struct draw draw = begin_draw (call);
  int64_t tasks = draw.tasks * draw.key_count;

  if (call->program)
    {
      draw.epilogue
          = attached_begin (call, parallel_workers (call->run, tasks));
      if (!draw.epilogue)
        return MORPH_REFUSED;
    }
  return parallel_for (call->run, tasks, draw_task, &draw);
}

CPU_KERNEL (random, .name = "random", .run = run_random)

static enum morph_answer
run_random_box (const struct cpu_call *call)
{
  const struct morph_kernel *kernel = call->kernel;
  const struct morph_layout *out = &kernel->layouts[kernel->input_count];
  int key_axes = kernel->layouts[0].rank - 1, rank = out->rank - key_axes;
  struct box box = { rank, out->shape + key_axes, kernel->integers + 1,
                     kernel->integers + 1 + rank, 1 };
  struct draw draw = begin_draw (call);

  for (int axis = rank - 1; axis >= 0; axis--)
    {
      box.run *= box.shape[axis];
      if (box.shape[axis] < box.whole[axis])
        break;
    }
  draw.box = &box;
  return parallel_for (call->run, draw.tasks * draw.key_count, draw_task,
                       &draw);
}

CPU_KERNEL (random_box, .name = "random-box", .run = run_random_box)
