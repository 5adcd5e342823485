/* The kernel "convolution", in f32 and f64, with an epilogue.

   Its inputs are the images, (N C S...), and the contiguous filters,
   (O C/groups K...), which are not empty.  Its integers are the number of
   groups and, for each spatial axis, the stride, the padding before the first
   element, and the dilation.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/convolution/plan.h"
#include "cpu/tiles/tiles.h"

#include <string.h>

enum
{
  /* Taps are summed in blocks of at most this many, for accuracy and so that
     what they read stays in the cache.  */
  BLOCK_TAPS = 384
};

struct convolution_job
{
  const struct cpu_call *call;
  const struct convolution_plan *plan;
  struct attached *epilogue;
  tile_copy_function copy;
  /* Each worker has a patch, and then sums.  */
  char *workspaces;
  size_t patch_bytes, workspace_bytes;
};

/* A box of the result, for some filters of one group.  */
struct piece
{
  int64_t starts[AXES], extents[AXES], length;
  int64_t group, first_filter, filters;
};

static struct piece
find_piece (const struct convolution_plan *plan, int64_t index)
{
  struct piece piece;
  int64_t block = index % plan->filter_blocks;

  index /= plan->filter_blocks;
  for (int i = AXES - 1; i >= 0; i--)
    {
      const struct convolution_axis *axis = &plan->axes[i];
      /* The groups come between the images and their positions, as in memory.
       */
      if (i == 0)
        {
          piece.group = index % plan->groups;
          index /= plan->groups;
        }
      piece.starts[i] = index % axis->boxes * axis->box;
      piece.extents[i]
          = min64 (axis->box, axis->output_extent - piece.starts[i]);
      index /= axis->boxes;
    }
  piece.length = convolution_length (plan, piece.extents);
  piece.first_filter
      = piece.group * plan->filters + block * plan->block_filters;
  piece.filters = min64 (plan->block_filters,
                         plan->filters - block * plan->block_filters);
  return piece;
}

/* One loop of a copy.  */
struct copy_loop
{
  int64_t count, to, from;
};

/* Copy along COUNT LOOPS, at least two, from the outermost.  */
static void
copy_nest (const struct convolution_job *job, char *to, const char *from,
           const struct copy_loop *loops, int count)
{
  int64_t size = job->plan->size;

  if (count == 2)
    job->copy (to, loops[0].to, loops[1].to, from, loops[0].from, loops[1].from,
               loops[0].count, loops[1].count);
  else
    for (int64_t i = 0; i < loops->count; i++)
      copy_nest (job, to + i * loops->to * size, from + i * loops->from * size,
                 loops + 1, count - 1);
}

/* Copy along the channels and the axes, in as few loops as describe them.  */
static void
copy_box (const struct convolution_job *job, char *to, const char *from,
          const struct copy_loop loops[1 + AXES])
{
  struct copy_loop merged[3 + AXES] = { { 1, 0, 0 }, { 1, 0, 0 } };
  struct copy_loop *last = &merged[1];

  for (const struct copy_loop *loop = loops; loop <= loops + AXES; loop++)
    {
      if (loop->count == 1)
        continue;
      if (last->to == loop->count * loop->to
          && last->from == loop->count * loop->from)
        *last = (struct copy_loop){ last->count * loop->count, loop->to,
                                    loop->from };
      else
        *++last = *loop;
    }
  int count = (int)max64 (2, last - &merged[1]);
  copy_nest (job, to, from, last + 1 - count, count);
}

/* Copy phase number PHASE of CHANNELS channels, from number FIRST of the group,
   to PATCH.  What lies in the padding is left as it is.  */
static void
copy_phase (const struct convolution_job *job, const struct piece *piece,
            char *patch, int64_t phase, int64_t first, int64_t channels)
{
  const struct convolution_plan *plan = job->plan;
  struct copy_loop loops[1 + AXES]
      = { { channels, plan->phases * plan->copy_size, plan->channel_stride } };
  int64_t to = phase * plan->copy_size;
  int64_t from = (piece->group * plan->channels + first) * plan->channel_stride;

  for (int i = AXES - 1; i >= 0; i--)
    {
      const struct convolution_axis *axis = &plan->axes[i];
      int64_t origin = piece->starts[i] * axis->stride - axis->low
                       + phase % axis->phases * axis->dilation;
      int64_t begin = ceiling_quotient (max64 (0, -origin), axis->stride);
      int64_t end
          = min64 (piece->extents[i] + axis->reach,
                   ceiling_quotient (max64 (0, axis->input_extent - origin),
                                     axis->stride));
      if (begin >= end)
        return;
      loops[1 + i] = (struct copy_loop){ end - begin, axis->pitch,
                                         end - begin > 1
                                             ? axis->stride * axis->input_stride
                                             : 0 };
      to += begin * axis->pitch;
      from += (origin + begin * axis->stride) * axis->input_stride;
      phase /= axis->phases;
    }
  copy_box (job, patch + to * plan->size,
            (char *)cpu_operand (job->call, 0) + from * plan->size, loops);
}

/* Add to SUMS the part of CHANNELS channels, from number FIRST, in PATCH.  */
static void
apply_filters (const struct convolution_job *job, const struct piece *piece,
               const char *patch, char *sums, int64_t first, int64_t channels)
{
  const struct convolution_plan *plan = job->plan;
  int64_t depth = plan->channels * plan->taps, count = channels * plan->taps;
  int64_t start = piece->first_filter * depth + first * plan->taps;
  int64_t block
      = ceiling_quotient (count, ceiling_quotient (count, BLOCK_TAPS));
  const char *weights = cpu_operand (job->call, 1);

  for (int64_t tap = 0; tap < count; tap += block)
    plan->kernel->apply (&(struct taps){
        .filters = piece->filters,
        .length = piece->length,
        .count = min64 (block, count - tap),
        .weights = weights + (start + tap) * plan->size,
        .filter_stride = depth,
        .patch = patch,
        .offsets = plan->offsets + tap,
        .sums = sums,
        .accumulate = first + tap > 0,
    });
}

/* Copy SUMS to the result, and run the epilogue on them.  */
static void
store_piece (const struct convolution_job *job, const struct piece *piece,
             const char *sums, int worker)
{
  const struct convolution_plan *plan = job->plan;
  struct copy_loop loops[1 + AXES]
      = { { piece->filters, plan->filter_stride, piece->length } };
  int64_t first = piece->first_filter * plan->filter_stride;

  for (int i = 0; i < AXES; i++)
    {
      const struct convolution_axis *axis = &plan->axes[i];
      loops[1 + i] = (struct copy_loop){ piece->extents[i], axis->output_stride,
                                         axis->pitch };
      first += piece->starts[i] * axis->output_stride;
    }
  copy_box (job, (char *)cpu_operand (job->call, 2) + first * plan->size, sums,
            loops);
  if (!job->epilogue)
    return;

  int64_t count = extents_product (piece->extents + 1, AXES - 1);
  int64_t together = count == plan->filter_stride ? piece->filters : 1;
  for (int64_t image = 0; image < piece->extents[0]; image++)
    for (int64_t filter = 0; filter < piece->filters; filter += together)
      attached_run (job->epilogue, worker,
                    first + image * plan->axes[0].output_stride
                        + filter * plan->filter_stride,
                    together * count);
}

static void
run_piece (const struct convolution_job *job, int64_t index, int worker)
{
  const struct convolution_plan *plan = job->plan;
  struct piece piece = find_piece (plan, index);
  char *patch = job->workspaces + worker * job->workspace_bytes;
  char *sums = patch + job->patch_bytes;

  /* The padding lies in the same places for all channels.  */
  memset (patch, 0, job->patch_bytes);
  for (int64_t first = 0; first < plan->channels; first += plan->patch_channels)
    {
      int64_t channels = min64 (plan->patch_channels, plan->channels - first);
      for (int64_t phase = 0; phase < plan->phases; phase++)
        copy_phase (job, &piece, patch, phase, first, channels);
      apply_filters (job, &piece, patch, sums, first, channels);
    }
  store_piece (job, &piece, sums, worker);
}

static void
convolution_task (void *data, int64_t index, int worker)
{
  const struct convolution_job *job = data;
  int64_t first = index * job->plan->pieces_a_task;
  int64_t end = min64 (first + job->plan->pieces_a_task, job->plan->pieces);

  for (int64_t piece = first; piece < end; piece++)
    run_piece (job, piece, worker);
}

static enum morph_answer
prepare_convolution (const struct morph_kernel *kernel, void **state,
                     struct morph_run *run)
{
  const struct morph_layout *result = &kernel->layouts[2];

  *state = NULL;
  if (extents_product (result->shape, result->rank) == 0)
    return MORPH_DONE;
  *state = plan_convolution (kernel, run);
  return *state ? MORPH_DONE : MORPH_REFUSED;
}

static enum morph_answer
run_convolution (const struct cpu_call *call)
{
  const struct convolution_plan *plan = call->state;
  int64_t tasks = ceiling_quotient (plan->pieces, plan->pieces_a_task);
  int workers = parallel_workers (call->run, tasks);
  /* The last vector of a run may pass the end of the patch.  */
  int64_t patch = plan->patch_channels * plan->phases * plan->copy_size
                  + plan->kernel->lanes;
  int64_t sums = plan->block_filters * find_piece (plan, 0).length;
  struct convolution_job job = {
    .call = call,
    .plan = plan,
    .copy = tile_copy_for (plan->size),
    .patch_bytes = round_up (patch * plan->size, 64),
  };

  job.workspace_bytes = job.patch_bytes + round_up (sums * plan->size, 64);
  job.workspaces
      = morph_run_allocate (call->run, workers * job.workspace_bytes);
  if (!job.workspaces)
    return MORPH_REFUSED;
  if (call->program)
    {
      job.epilogue = attached_begin (call, workers);
      if (!job.epilogue)
        return MORPH_REFUSED;
    }
  return parallel_for (call->run, tasks, convolution_task, &job);
}

CPU_KERNEL (convolution, .name = "convolution", .prepare = prepare_convolution,
            .run = run_convolution)
