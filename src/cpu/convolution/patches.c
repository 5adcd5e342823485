/* Copies between the operands of a convolution and a worker's memory.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/convolution/patches.h"

#include "cpu/tiles/tiles.h"

enum
{
  /* Shorter rows are transposed in small blocks, which is slow.  */
  WIDE_ROW = 16
};

/* Describe LOOPS in as few as possible, but at least two, at the end of MERGED,
   and return the first.  */
static struct copy_loop *
merge_loops (struct copy_loop merged[1 + AXES],
             const struct copy_loop loops[1 + AXES])
{
  struct copy_loop *end = merged + 1 + AXES, *first = end;

  for (int i = AXES; i >= 0; i--)
    {
      if (loops[i].count == 1)
        continue;
      if (first < end && loops[i].to == first->count * first->to
          && loops[i].from == first->count * first->from)
        first->count *= loops[i].count;
      else
        *--first = loops[i];
    }
  while (end - first < 2)
    *--first = (struct copy_loop){ 1, 0, 0 };
  return first;
}

static void
copy_nest (int64_t size, char *to, const char *from,
           const struct copy_loop *loops, const struct copy_loop *last)
{
  if (loops + 1 == last)
    tile_copy_for (size) (to, loops->to, last->to, from, loops->from,
                          last->from, loops->count, last->count);
  else
    for (int64_t i = 0; i < loops->count; i++)
      copy_nest (size, to + i * loops->to * size, from + i * loops->from * size,
                 loops + 1, last);
}

void
copy_box (int64_t size, char *to, const char *from,
          const struct copy_loop loops[1 + AXES])
{
  struct copy_loop merged[1 + AXES];

  copy_nest (size, to, from, merge_loops (merged, loops), merged + AXES);
}

static void
finish_nest (const struct convolution_task *task, int64_t first,
             const struct copy_loop *loops, const struct copy_loop *last)
{
  if (loops > last || (loops == last && last->to == 1))
    attached_run (task->epilogue, task->worker, first,
                  loops > last ? 1 : last->count);
  else
    for (int64_t i = 0; i < loops->count; i++)
      finish_nest (task, first + i * loops->to, loops + 1, last);
}

int64_t
results_offset (const struct convolution *shape, const struct box *box,
                struct range filters)
{
  int64_t offset = filters.first * shape->filter_stride;

  for (int i = 0; i < AXES; i++)
    offset += box->starts[i] * shape->axes[i].output_stride;
  return offset;
}

void
finish_box (const struct convolution_task *task, const struct box *box,
            struct range filters)
{
  const struct convolution *shape = &task->plan->shape;
  struct copy_loop loops[1 + AXES], merged[1 + AXES];

  if (!task->epilogue)
    return;
  loops[1] = (struct copy_loop){ filters.count, shape->filter_stride, 0 };
  for (int i = 0; i < AXES; i++)
    loops[i + (i > 0)] = (struct copy_loop){ box->extents[i],
                                             shape->axes[i].output_stride, 0 };
  finish_nest (task, results_offset (shape, box, filters),
               merge_loops (merged, loops), merged + AXES);
}

/* The length of what the windows of COUNT positions cover along AXIS.  */
static int64_t
covered (const struct convolution_axis *axis, int64_t count)
{
  return (count - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1;
}

static struct patch
make_patch (const struct convolution *shape, int64_t width, bool of_windows)
{
  struct patch patch = { .elements = width };

  for (int i = AXES - 1; i >= 0; i--)
    {
      const struct convolution_axis *axis = &shape->axes[i];
      patch.pitches[i] = patch.elements;
      patch.elements *= of_windows ? covered (axis, axis->box) : axis->box;
    }
  return patch;
}

struct patch
windows_patch (const struct convolution *shape, int64_t width)
{
  return make_patch (shape, width, true);
}

struct patch
results_patch (const struct convolution *shape, int64_t width)
{
  return make_patch (shape, width, false);
}

double
windows_positions (const struct convolution *shape)
{
  double positions = 1;

  for (int i = 0; i < AXES; i++)
    positions *= (double)covered (&shape->axes[i], shape->axes[i].box);
  return positions;
}

void
list_offsets (int32_t *offsets, const int64_t *counts, const int64_t *steps)
{
  int64_t listed = 1;

  offsets[0] = 0;
  for (int axis = AXES - 1; axis >= 0; listed *= counts[axis--])
    for (int64_t i = listed; i < listed * counts[axis]; i++)
      offsets[i] = (int32_t)(offsets[i - listed] + steps[axis]);
}

/* Like copy_box, for LOOPS whose last, over channels, is contiguous on one side
   alone.  Short rows are joined in SPARE, and so transposed together.  */
static void
transpose_box (int64_t size, char *to, const char *from,
               const struct copy_loop loops[1 + AXES], char *spare)
{
  struct copy_loop in[1 + AXES], out[1 + AXES];
  int64_t pitch = 1;

  merge_loops (in, loops);
  if (in[AXES - 1].count >= WIDE_ROW || loops[ROWS].count == 1)
    {
      copy_box (size, to, from, loops);
      return;
    }
  for (int i = AXES; i >= 0; pitch *= loops[i--].count)
    {
      in[i] = (struct copy_loop){ loops[i].count, pitch, loops[i].from };
      out[i] = (struct copy_loop){ loops[i].count, loops[i].to, pitch };
    }
  copy_box (size, spare, from, in);
  copy_box (size, to, spare, out);
}

void
load_windows (const struct convolution_task *task, const struct box *box,
              struct range channels, const struct patch *patch, void *memory,
              void *spare)
{
  const struct convolution *shape = &task->plan->shape;
  struct copy_loop loops[1 + AXES];
  int64_t to = 0, from = channels.first * shape->channel_stride;

  for (int i = 0; i < AXES; i++)
    {
      const struct convolution_axis *axis = &shape->axes[i];
      int64_t origin = box->starts[i] * axis->stride - axis->low;
      int64_t begin = max64 (0, -origin);
      int64_t end = min64 (covered (axis, box->extents[i]),
                           axis->input_extent - origin);

      if (begin >= end)
        return;
      loops[i] = (struct copy_loop){ end - begin, patch->pitches[i],
                                     axis->input_stride };
      to += begin * patch->pitches[i];
      from += (origin + begin) * axis->input_stride;
    }
  loops[AXES] = (struct copy_loop){ channels.count, 1, shape->channel_stride };
  transpose_box (shape->size, (char *)memory + to * shape->size,
                 task->images + from * shape->size, loops, spare);
}

/* Set LOOPS to copy BOX of the results of FILTERS to PATCH, and return the
   address of the first.  */
static char *
describe_results (struct copy_loop loops[1 + AXES],
                  const struct convolution_task *task, const struct box *box,
                  struct range filters, const struct patch *patch)
{
  const struct convolution *shape = &task->plan->shape;

  for (int i = 0; i < AXES; i++)
    loops[i] = (struct copy_loop){ box->extents[i], patch->pitches[i],
                                   shape->axes[i].output_stride };
  loops[AXES] = (struct copy_loop){ filters.count, 1, shape->filter_stride };
  return task->results + results_offset (shape, box, filters) * shape->size;
}

void
load_results (const struct convolution_task *task, const struct box *box,
              struct range filters, const struct patch *patch, void *memory,
              void *spare)
{
  struct copy_loop loops[1 + AXES];
  char *results = describe_results (loops, task, box, filters, patch);

  transpose_box (task->plan->shape.size, memory, results, loops, spare);
}

void
store_results (const struct convolution_task *task, const struct box *box,
               struct range filters, const struct patch *patch,
               const void *memory, void *spare)
{
  struct copy_loop loops[1 + AXES];
  char *results = describe_results (loops, task, box, filters, patch);

  for (int i = 0; i <= AXES; i++)
    loops[i] = (struct copy_loop){ loops[i].count, loops[i].from, loops[i].to };
  transpose_box (task->plan->shape.size, results, memory, loops, spare);
  finish_box (task, box, filters);
}
