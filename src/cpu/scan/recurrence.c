/* The kernel "recurrence": the feedback of a recursive filter.

   Inputs    the terms T and the weights W, contiguous, of f64 or c64.  They
             have the same lines, along their last axes.
   Output    Y, where Y[i] = T[i] - the sum over j of W[j] Y[i - 1 - j].

   The oldest results are taken first, so that each waits only for one product
   and one difference after the result before it.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/kernels.h"
#include "cpu/kernel.h"
#include "cpu/simd/lanes.h"

#include <complex.h>

enum
{
  /* Up to this order, the last results stay in registers.  */
  SHORT_ORDER = 8,
  /* Bounds on a task, in products.  */
  LEAST_WORK = 1 << 15,
  GREATEST_WORK = 1 << 22
};

struct recurrence
{
  const void *terms, *weights;
  void *results;
  bool is_complex;
  int64_t lines, length, order, lines_per_task;
  int64_t start, end; /* The part of each line that is being made.  */
};

INLINE void
recur_short (const any_f64 *terms, const any_f64 *weights, any_f64 *results,
             const int order, int64_t start, int64_t end)
{
  double weight[SHORT_ORDER], last[SHORT_ORDER];

  UNROLLED
  for (int j = 0; j < order; j++)
    {
      weight[j] = weights[j];
      last[j] = j < start ? results[start - 1 - j] : 0;
    }
  for (int64_t i = start; i < end; i++)
    {
      double sum = terms[i];
      UNROLLED
      for (int j = order - 1; j >= 0; j--)
        sum -= weight[j] * last[j];
      UNROLLED
      for (int j = order - 1; j > 0; j--)
        last[j] = last[j - 1];
      results[i] = last[0] = sum;
    }
}

typedef double complex any_c64 UNALIGNED;

#define DEFINE_RECUR(name, type)                                               \
  static void name (const type *terms, const type *weights, type *results,     \
                    int64_t order, int64_t start, int64_t end)                 \
  {                                                                            \
    for (int64_t i = start; i < end; i++)                                      \
      {                                                                        \
        type sum = terms[i];                                                   \
        for (int64_t j = min64 (order, i) - 1; j >= 0; j--)                    \
          sum -= weights[j] * results[i - 1 - j];                              \
        results[i] = sum;                                                      \
      }                                                                        \
  }

DEFINE_RECUR (recur_long, any_f64)
DEFINE_RECUR (recur_complex, any_c64)

static void
recur_real (const any_f64 *terms, const any_f64 *weights, any_f64 *results,
            int64_t order, int64_t start, int64_t end)
{
#define SHORT_CASE(n)                                                          \
  case n:                                                                      \
    recur_short (terms, weights, results, n, start, end);                      \
    break

  switch (order)
    {
      SHORT_CASE (1);
      SHORT_CASE (2);
      SHORT_CASE (3);
      SHORT_CASE (4);
      SHORT_CASE (5);
      SHORT_CASE (6);
      SHORT_CASE (7);
      SHORT_CASE (8);
    default:
      recur_long (terms, weights, results, order, start, end);
    }
#undef SHORT_CASE
}

static void
recurrence_task (void *data, int64_t task, int worker)
{
  const struct recurrence *r = data;
  int64_t first = task * r->lines_per_task;

  (void)worker;
  for (int64_t line = first; line < min64 (r->lines, first + r->lines_per_task);
       line++)
    if (r->is_complex)
      recur_complex ((const any_c64 *)r->terms + line * r->length,
                     (const any_c64 *)r->weights + line * r->order,
                     (any_c64 *)r->results + line * r->length, r->order,
                     r->start, r->end);
    else
      recur_real ((const any_f64 *)r->terms + line * r->length,
                  (const any_f64 *)r->weights + line * r->order,
                  (any_f64 *)r->results + line * r->length, r->order, r->start,
                  r->end);
}

static enum morph_answer
run_recurrence (const struct cpu_call *call)
{
  const struct morph_layout *terms = &call->kernel->layouts[0];
  int axis = terms->rank - 1;
  struct recurrence r = { .terms = cpu_operand (call, 0),
                          .weights = cpu_operand (call, 1),
                          .results = cpu_operand (call, 2),
                          .is_complex = terms->dtype == MORPH_c64,
                          .lines = extents_product (terms->shape, axis),
                          .length = terms->shape[axis],
                          .order = call->kernel->layouts[1].shape[axis] };
  int64_t cost = r.order + 4, stretch = max64 (1, GREATEST_WORK / cost);
  enum morph_answer answer = MORPH_DONE;

  r.lines_per_task = max64 (1, LEAST_WORK / cost / r.length);
  /* A long line is made in stretches, between which a signal is heard.  */
  for (; answer == MORPH_DONE && r.start < r.length; r.start = r.end)
    {
      if (r.start > 0)
        morph_run_poll (call->run);
      r.end = min64 (r.length, r.start + stretch);
      answer = parallel_for (call->run,
                             ceiling_quotient (r.lines, r.lines_per_task),
                             recurrence_task, &r);
    }
  return answer;
}

CPU_KERNEL (recurrence, .name = "recurrence", .run = run_recurrence)
