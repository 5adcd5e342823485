/* The kernel "filter-gradient", in f32 and f64: the cotangent of a
   convolution's filters.

   Its inputs are the images and the cotangent of the result, neither empty, and
   its integers are the convolution's.  The positions of the windows are cut
   into stretches, and these are dealt in turn to a few totals in f64, whose
   number depends on the shapes alone.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/convolution/method.h"
#include "cpu/convolution/winograd.h"
#include "cpu/tiles/tiles.h"

#include <string.h>

enum
{
  WANTED_TASKS = 16,
  ELEMENTS_A_TASK = 1 << 16
};

struct gradient_job
{
  /* That of worker 0, for the first total and this round's first stretch.  */
  struct convolution_task first;
  /* There are TOTAL_COUNT arrays of totals, each of the result's ELEMENTS.  */
  int64_t total_count, elements;
};

void
add_to_gradient (const struct convolution_task *task, struct range filters,
                 struct range places, const void *sums, int64_t pitch)
{
  const struct convolution *shape = &task->plan->shape;
  int64_t depth = shape->channels * shape->taps;
  int64_t first = filters.first * depth + places.first;

  if (!task->totals)
    tile_copy_for (shape->size) (task->filters + first * shape->size, depth, 1,
                                 sums, 1, pitch, filters.count, places.count);
  else
    for (int64_t j = 0; j < filters.count; j++, first += depth)
      for (int64_t i = 0; i < places.count; i++)
        task->totals[first + i] += shape->dtype == MORPH_f64
                                       ? ((const double *)sums)[i * pitch + j]
                                       : ((const float *)sums)[i * pitch + j];
}

static void
stretch_task (void *data, int64_t index, int worker)
{
  const struct gradient_job *job = data;
  struct convolution_task task = job->first;
  int64_t total = index / task.plan->pieces;

  task.workspace += worker * task.plan->workspace_bytes;
  task.stretch += total;
  if (task.totals)
    task.totals += total * job->elements;
  task.plan->run (&task, index % task.plan->pieces);
}

static void
clear_task (void *data, int64_t index, int worker)
{
  const struct gradient_job *job = data;
  int64_t first = index * ELEMENTS_A_TASK;
  int64_t count = min64 (ELEMENTS_A_TASK, job->elements - first);

  (void)worker;
  for (int64_t total = 0; total < job->total_count; total++)
    memset (job->first.totals + total * job->elements + first, 0,
            count * sizeof (double));
}

static void
finish_task (void *data, int64_t index, int worker)
{
  const struct gradient_job *job = data;
  void *result = job->first.filters;
  int64_t end = min64 ((index + 1) * ELEMENTS_A_TASK, job->elements);

  (void)worker;
  for (int64_t i = index * ELEMENTS_A_TASK; i < end; i++)
    {
      double sum = 0;
      for (int64_t total = 0; total < job->total_count; total++)
        sum += job->first.totals[total * job->elements + i];
      if (job->first.plan->shape.dtype == MORPH_f64)
        ((double *)result)[i] = sum;
      else
        ((float *)result)[i] = (float)sum;
    }
}

static enum morph_answer
run_rounds (struct gradient_job *job, struct morph_run *run)
{
  struct convolution_task *first = &job->first;
  int64_t pieces = first->plan->pieces, stretches = first->plan->stretches;
  int64_t parts = ceiling_quotient (job->elements, ELEMENTS_A_TASK);

  first->totals = morph_run_allocate (run, job->total_count * job->elements
                                               * sizeof (double));
  if (!first->totals
      || parallel_for (run, parts, clear_task, job) != MORPH_DONE)
    return MORPH_REFUSED;
  for (; first->stretch < stretches; first->stretch += job->total_count)
    {
      int64_t count = min64 (job->total_count, stretches - first->stretch);
      if (parallel_for_any_order (run, count * pieces, stretch_task, job)
          != MORPH_DONE)
        return MORPH_REFUSED;
    }
  return parallel_for (run, parts, finish_task, job);
}

static int64_t
result_elements (const struct cpu_call *call)
{
  const struct morph_layout *result = &call->kernel->layouts[2];

  return extents_product (result->shape, result->rank);
}

static enum morph_answer
run_method (const struct cpu_call *call, convolution_planner *planner,
            const struct convolution *shape)
{
  struct morph_run *run = call->run;
  const struct convolution_plan *plan = planner (*shape, run);

  if (!plan)
    return MORPH_REFUSED;

  int64_t total_count
      = min64 (ceiling_quotient (WANTED_TASKS, plan->pieces), plan->stretches);
  int workers = parallel_workers (run, plan->pieces * total_count);
  struct gradient_job job = {
    { .plan = plan,
      .images = cpu_operand (call, 0),
      .results = cpu_operand (call, 1),
      .filters = cpu_operand (call, 2),
      .workspace = morph_run_allocate (run, workers * plan->workspace_bytes) },
    total_count,
    result_elements (call),
  };

  if (!job.first.workspace)
    return MORPH_REFUSED;
  return plan->stretches > 1
             ? run_rounds (&job, run)
             : parallel_for_any_order (run, plan->pieces, stretch_task, &job);
}

static enum morph_answer
run_filter_gradient (const struct cpu_call *call)
{
  const struct morph_layout *layouts = call->kernel->layouts;
  struct convolution shape = describe_convolution (
      &layouts[0], &layouts[2], &layouts[1], call->kernel->integers);

  if (suits_depthwise (&shape))
    return run_method (call, plan_depthwise_gradient, &shape);
  if (suits_winograd (&shape))
    {
      if (run_method (call, plan_winograd_gradient, &shape) != MORPH_DONE)
        return MORPH_REFUSED;
      /* It would turn an infinity into NaN, and spread that to other taps.  */
      if (SELECT_VARIANT (winograd)->is_finite (cpu_operand (call, 2),
                                                result_elements (call)))
        return MORPH_DONE;
    }
  return run_method (call, plan_direct_gradient, &shape);
}

CPU_KERNEL (filter_gradient, .name = "filter-gradient",
            .run = run_filter_gradient)
