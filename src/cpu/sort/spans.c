/* Passes over a range of numbers, cut into tasks.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/sort/rows.h"

struct spans
{
  int64_t count, size;
  span_function function;
  void *data;
};

static void
do_span (void *data, int64_t index, int worker)
{
  const struct spans *spans = data;
  int64_t first = index * spans->size;

  spans->function (spans->data, first,
                   min64 (spans->size, spans->count - first), worker);
}

void
parallel_spans (struct morph_run *run, int64_t count, int64_t size,
                span_function function, void *data)
{
  struct spans spans = { count, size, function, data };

  if (!run_failed (run))
    parallel_for (run, ceiling_quotient (count, size), do_span, &spans);
}
