/* The kernel "convolution", in f32 and f64, with an epilogue.

   Its inputs are the images, (N C S...), and the contiguous filters,
   (O C/groups K...), which are not empty.  Its integers are the number of
   groups and, for each spatial axis, the stride, the padding before the first
   element, and the dilation.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/convolution/method.h"

enum
{
  /* The fewest multiplications for a task.  */
  LEAST_WORK = 1 << 17
};

struct convolution_job
{
  struct convolution_task first; /* That of worker 0.  */
  int64_t pieces_a_task;
};

static void
pieces_task (void *data, int64_t index, int worker)
{
  const struct convolution_job *job = data;
  struct convolution_task task = job->first;
  int64_t first = index * job->pieces_a_task;
  int64_t end = min64 (first + job->pieces_a_task, task.plan->pieces);

  task.worker = worker;
  task.workspace += worker * task.plan->workspace_bytes;
  for (int64_t piece = first; piece < end; piece++)
    task.plan->run (&task, piece);
}

static enum morph_answer
prepare_convolution (const struct morph_kernel *kernel, void **state,
                     struct morph_run *run)
{
  const struct morph_layout *layouts = kernel->layouts;

  *state = NULL;
  if (extents_product (layouts[2].shape, layouts[2].rank) == 0)
    return MORPH_DONE;

  struct convolution shape = describe_convolution (
      &layouts[0], &layouts[1], &layouts[2], kernel->integers);
  *state = suits_depthwise (&shape)  ? plan_depthwise (shape, run)
           : suits_winograd (&shape) ? plan_winograd (shape, run)
                                     : plan_direct (shape, run);
  return *state ? MORPH_DONE : MORPH_REFUSED;
}

static enum morph_answer
run_convolution (const struct cpu_call *call)
{
  const struct convolution_plan *plan = call->state;
  int64_t pieces_a_task = max64 (1, LEAST_WORK / plan->work);
  int64_t tasks = ceiling_quotient (plan->pieces, pieces_a_task);
  int workers = parallel_workers (call->run, tasks);
  struct convolution_job job = {
    { .plan = plan,
      .images = cpu_operand (call, 0),
      .filters = cpu_operand (call, 1),
      .results = cpu_operand (call, 2),
      .workspace
      = morph_run_allocate (call->run, workers * plan->workspace_bytes) },
    pieces_a_task,
  };

  if (!job.first.workspace)
    return MORPH_REFUSED;
  if (call->program)
    {
      job.first.epilogue = attached_begin (call, workers);
      if (!job.first.epilogue)
        return MORPH_REFUSED;
    }
  return parallel_for_any_order (call->run, tasks, pieces_task, &job);
}

CPU_KERNEL (convolution, .name = "convolution", .prepare = prepare_convolution,
            .run = run_convolution)
