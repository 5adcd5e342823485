/* Stable sorts of rows of elements, by way of their keys.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_SORT_ROWS_H
#define MORPH_CPU_SORT_ROWS_H

#include "core/layout.h"
#include "cpu/sort/keys.h"
#include "cpu/sort/quicksort.h"

enum
{
  /* How many elements a task takes in a single pass.  */
  SPAN_SIZE = 1 << 15
};

struct row
{
  const struct key_codec *codec;
  const char *elements;
  int64_t length;
  int64_t flip;
  /* The threads that share the work; null inside a task.  */
  struct morph_run *run;
};

/* Write to OUT the elements of the ranks in WINDOW, for ROWS consecutive rows
   from ROW; for one if threads share it.  KEYS has room for a key of each
   element.  It may be OUT, if that is just as large.  */
void sort_values (const struct row *row, int64_t rows, struct window window,
                  void *out, void *keys);

/* The bits of an entry that hold a position in ROW.  */
static inline int64_t
position_mask (const struct row *row)
{
  return (INT64_C (1) << bit_length ((uint64_t)row->length - 1)) - 1;
}

/* Give ENTRIES, at each rank in WINDOW, the position of that element of ROW,
   under position_mask.  If LISTED, only the COUNT elements whose positions they
   hold already are ranked; otherwise COUNT is the row's length.  */
void sort_positions (const struct row *row, int64_t *entries, int64_t count,
                     bool listed, struct window window);

typedef void (*span_function) (void *data, int64_t first, int64_t count,
                               int worker);

/* Call FUNCTION on spans of SIZE that cover COUNT, on RUN's threads.  */
void parallel_spans (struct morph_run *run, int64_t count, int64_t size,
                     span_function function, void *data);

/* Make a pass over COUNT of ROW's elements, on its threads if it has them.  */
static inline void
row_pass (const struct row *row, int64_t count, span_function function,
          void *data)
{
  if (row->run)
    parallel_spans (row->run, count, SPAN_SIZE, function, data);
  else
    function (data, 0, count, 0);
}

#endif
