/* The rows of a matrix as CSV text.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/csv/csv.h"

#include "core/dtype.h"
#include "core/layout.h"
#include "core/threads.h"

#include <string.h>

enum
{
  TASK_ELEMENTS = 4096
};

struct printing
{
  enum morph_dtype dtype;
  const char *elements;
  int64_t columns, first, last;
  char *text;
  size_t *lengths;
};

size_t
csv_cell_size (enum morph_dtype dtype)
{
  return dtype_table[dtype].kind == KIND_COMPLEX ? 2 * DECIMAL_TEXT_SIZE + 3
                                                 : DECIMAL_TEXT_SIZE + 1;
}

static char *
print_element (char *text, enum morph_dtype dtype, const char *element)
{
  if (dtype_table[dtype].kind != KIND_COMPLEX)
    return number_print (text, dtype, element);

  enum morph_dtype real = dtype == MORPH_c32 ? MORPH_f32 : MORPH_f64;
  size_t size = dtype_size (real);
  text = number_print (text, real, element);
  if (load_bits (element + size, size) >> (8 * size - 1) == 0)
    *text++ = '+';
  text = number_print (text, real, element + size);
  *text++ = 'j';
  return text;
}

static char *
task_text (const struct printing *printing, int64_t index)
{
  return printing->text
         + index * TASK_ELEMENTS * csv_cell_size (printing->dtype);
}

static void
print_task (void *data, int64_t index, int worker)
{
  const struct printing *printing = data;
  int64_t first = printing->first + index * TASK_ELEMENTS;
  char *start = task_text (printing, index), *text = start;

  (void)worker;
  for (int64_t i = first; i < first + TASK_ELEMENTS && i < printing->last; i++)
    {
      text = print_element (text, printing->dtype,
                            printing->elements
                                + i * dtype_size (printing->dtype));
      *text++ = (i + 1) % printing->columns ? ',' : '\n';
    }
  printing->lengths[index] = (size_t)(text - start);
}

int64_t
csv_print (struct morph_run *run, enum morph_dtype dtype, const char *elements,
           int64_t columns, int64_t first, int64_t last, char *text)
{
  int64_t tasks = ceiling_quotient (last - first, TASK_ELEMENTS);
  struct printing printing
      = { dtype,
          elements,
          columns,
          first,
          last,
          text,
          morph_run_allocate (run, tasks * sizeof (size_t)) };
  size_t length = 0;

  if (!printing.lengths
      || parallel_for (run, tasks, print_task, &printing) != MORPH_DONE)
    return -1;
  for (int64_t i = 0; i < tasks; i++)
    {
      memmove (text + length, task_text (&printing, i), printing.lengths[i]);
      length += printing.lengths[i];
    }
  return (int64_t)length;
}
