/* Fuzz the two passes over a CSV table.  The first three bytes choose the
   delimiter, the dtype and the options.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/csv/csv.h"
#include "fuzz.h"

enum
{
  DECIMAL_COMMA = 1,
  SURE = 2,
  WHOLE = 4,
  DATE_FORMAT = 8,
  FILL_MISSING = 16,
  SHORT_ROWS = 32,
  USERS_MARK = 64
};

static struct csv_reader
open_reader (struct morph_run *run, const struct source *source,
             const struct csv_dialect *dialect)
{
  return (struct csv_reader){ run, source,
                              .window = { dialect->syntax, { 0, 1 } } };
}

/* The number of cells in the first record.  */
static int64_t
first_width (struct csv_reader reader)
{
  struct csv_record record = { 0 };

  if (!csv_read_whole_record (&reader, &record))
    return 0;
  assert (record.filled <= record.count);
  for (int64_t i = 0; i < record.count; i++)
    {
      struct csv_text text = csv_unquote (&record.cells[i]);
      touch (text.start, (size_t)(text.end - text.start));
    }
  return record.count;
}

/* Look at the columns, and then convert each as the first kind that it has.  */
static void
fill (struct morph_run *run, const struct source *source,
      const struct csv_dialect *dialect, struct csv_table *table, int options)
{
  static const struct morph_scalar zero;
  size_t size = dtype_size (dialect->dtype);
  char *elements = malloc (table->rows * table->most * size);
  struct csv_levels *levels = calloc (table->most, sizeof *levels);

  table->columns = calloc (table->most, sizeof *table->columns);
  table->column_count = table->stride = table->most;
  for (int64_t i = 0; i < table->most; i++)
    table->columns[i].index = i;
  csv_fill (run, source, dialect, table);
  for (int64_t i = 0; i < table->most; i++)
    {
      struct csv_column *column = &table->columns[i];
      int kinds = column->facts & FACTS_OF_KIND;
      column->type = (kinds ? kinds & -kinds : FACT_NUMBER)
                     | (options & WHOLE ? FACT_WHOLE | FACT_NOT_MDY : 0);
      column->dtype = dialect->dtype;
      column->elements = elements + i * size;
      column->missing = options & FILL_MISSING ? zero.bytes : NULL;
      column->levels = &levels[i];
    }
  csv_fill (run, source, dialect, table);
  /* That would mean that the passes disagree about the rows.  */
  assert (!run_failed (run));
  free (table->columns);
  free (levels);
  free (elements);
}

int
LLVMFuzzerTestOneInput (const char *bytes, size_t size)
{
  static const char delimiters[] = ",;\t |\n";
  struct morph_run run;

  if (size < 3)
    return 0;
  int options = (uint8_t)bytes[2];
  struct source source = { bytes + 3, -1, (int64_t)size - 3 };
  struct csv_dialect dialect
      = { .syntax = { delimiters[(uint8_t)bytes[0] % strlen (delimiters)],
                      bytes[0] & 0x80 ? 0 : '#' },
          .decimal = options & DECIMAL_COMMA ? ',' : '.',
          .sure = options & SURE,
          .dtype = (uint8_t)bytes[1] % MORPH_DTYPE_COUNT,
          .date_format = options & DATE_FORMAT ? "%Y%m%d %S.%f%z" : NULL,
          .missing = options & USERS_MARK ? "-999\0" : "" };

  if (dtype_is_narrow (dialect.dtype))
    return 0;
  run_init (&run, 1, NULL);
  struct csv_reader reader = open_reader (&run, &source, &dialect);
  int64_t width = first_width (reader);
  struct csv_table table
      = { .least = options & SHORT_ROWS ? 1 : width, .most = width };
  if (width > 0)
    csv_survey (&reader, &table);
  if (width > 0 && !run_failed (&run))
    fill (&run, &source, &dialect, &table, options);
  finish_run (&run, !run_failed (&run));
  return 0;
}
