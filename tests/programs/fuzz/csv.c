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
  USERS_MARK = 64,
  PICK_TWICE = 128
};

/* The number of cells in the first record.  */
static int64_t
first_width (struct csv_reader reader)
{
  struct csv_record record;

  if (!csv_read_record (&reader, &record))
    return 0;
  assert (record.filled <= record.count);
  struct csv_record again = csv_open_record (&reader, record.start);
  while (!again.done)
    {
      struct csv_cell cell = csv_next_cell (&reader, &again);
      struct csv_text text
          = cell.quoted.start ? csv_unquote (cell.quoted) : cell.text;
      touch (text.start, (size_t)text_size (text));
    }
  assert (again.count == record.count);
  return record.count;
}

/* Look at the columns, and then convert each as the first kind that it has.  */
static void
fill (const struct csv_reader *reader, const struct csv_table *table,
      int options)
{
  static const struct morph_scalar zero;
  int64_t rows = reader->place.rows;
  size_t size = dtype_size (reader->dialect.dtype);
  char *elements = malloc (rows * table->most * size);
  struct csv_column *columns = calloc (table->most, sizeof *columns);

  for (int64_t i = 0; i < table->most; i++)
    columns[i] = (struct csv_column){ i - (options & PICK_TWICE ? i % 2 : 0),
                                      .elements = elements };
  csv_fill (reader, table, rows, columns, table->most);
  for (int64_t i = 0; i < table->most; i++)
    {
      struct csv_column *column = &columns[i];
      int kinds = column->facts & FACTS_OF_KIND;
      column->type = (kinds ? kinds & -kinds : FACT_NUMBER)
                     | (options & WHOLE ? FACT_WHOLE | FACT_NOT_MDY : 0);
      column->dtype = reader->dialect.dtype;
      column->elements = elements + i * size;
      column->step = table->most * size;
      column->missing = options & FILL_MISSING ? zero.bytes : NULL;
    }
  csv_fill (reader, table, rows, columns, table->most);
  /* That would mean that the passes disagree about the rows.  */
  assert (!run_failed (reader->run));
  free (columns);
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
      = { .delimiter = delimiters[(uint8_t)bytes[0] % strlen (delimiters)],
          .comment = bytes[0] & 0x80 ? 0 : '#',
          .decimal = options & DECIMAL_COMMA ? ',' : '.',
          .sure = options & SURE,
          .dtype = (uint8_t)bytes[1] % MORPH_DTYPE_COUNT,
          .date_format = options & DATE_FORMAT ? "%Y%m%d %S.%f%z" : NULL,
          .missing = options & USERS_MARK ? "-999\0" : "" };

  if (dtype_is_narrow (dialect.dtype))
    return 0;
  run_init (&run, 1, NULL);
  struct csv_reader reader = { &run, source, dialect, .place = { 0, 1, 0 } };
  int64_t width = first_width (reader);
  struct csv_table *table
      = malloc (sizeof *table
                + (source.size / CSV_CHUNK_SIZE + 2) * sizeof *table->chunks);
  *table = (struct csv_table){ .least = options & SHORT_ROWS ? 1 : width,
                               .most = width };
  if (width > 0)
    csv_survey (&reader, table);
  if (width > 0 && !run_failed (&run))
    fill (&reader, table, options);
  free (table);
  finish_run (&run, !run_failed (&run));
  return 0;
}
