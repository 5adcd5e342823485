/* The ways to compute a convolution and the cotangent of its filters.  Each
   divides the work by the shapes alone, so no bit depends on the threads.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_CONVOLUTION_METHOD_H
#define MORPH_CPU_CONVOLUTION_METHOD_H

#include "cpu/convolution/shape.h"
#include "cpu/kernel.h"

struct convolution_task;

/* The first member of a method's own plan.  */
struct convolution_plan
{
  struct convolution shape;
  /* The parts of the kernel's output, and the multiplications of a call of RUN.
     A gradient's piece has a call for each of STRETCHES of the positions.  */
  int64_t pieces, work, stretches;
  size_t workspace_bytes;
  void (*run) (const struct convolution_task *task, int64_t piece);
};

struct convolution_task
{
  const struct convolution_plan *plan;
  /* A gradient reads the cotangent in RESULTS, and writes FILTERS.  */
  char *images, *filters, *results;
  char *workspace; /* Aligned to 64 bytes.  */
  int worker;
  struct attached *epilogue;
  int64_t stretch;
  double *totals; /* Null if there is one stretch.  */
};

/* These return a plan from cpu_allocate_state, or record a refusal and return
   null.  No operand of SHAPE is empty.  */
typedef struct convolution_plan *convolution_planner (struct convolution shape,
                                                      struct morph_run *run);

convolution_planner plan_direct, plan_direct_gradient;

bool suits_depthwise (const struct convolution *shape);
convolution_planner plan_depthwise, plan_depthwise_gradient;

bool suits_winograd (const struct convolution *shape);
convolution_planner plan_winograd, plan_winograd_gradient;

/* Give a stretch's part of the gradient of FILTERS, counted over all groups, at
   the PLACES of their channels and taps.  SUMS has a row of PITCH elements for
   each place, with a column for each filter.  */
void add_to_gradient (const struct convolution_task *task, struct range filters,
                      struct range places, const void *sums, int64_t pitch);

#endif
