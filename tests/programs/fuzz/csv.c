/* Fuzz the two passes over a CSV table.  The first three bytes choose the
   delimiter, the dtype and the options.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/csv/csv.h"
#include "fuzz.h"

enum
{
  DECIMAL_COMMA = 1,
  THOUSANDS = 2,
  COUNTING = 4,
  ENCODE_TEXT = 8,
  FILL_MISSING = 16,
  SHORT_ROWS = 32
};

static const struct csv_place start = { 0, 1 };

/* The number of cells in the first record.  */
static int64_t
first_width (struct morph_run *run, const struct source *source, char delimiter)
{
  struct csv_reader reader;
  struct csv_record record = { 0 };

  csv_reader_init (&reader, run, source, delimiter, start);
  if (!csv_read_whole_record (&reader, &record))
    return 0;
  assert (record.filled <= record.count);
  for (int64_t i = 0; i < record.count; i++)
    touch (record.cells[i].text.start,
           (size_t)(record.cells[i].text.end - record.cells[i].text.start));
  return record.count;
}

static int64_t
encode_length (void *data, int64_t index, const struct csv_cell *cell)
{
  (void)data, (void)index;
  touch (cell->text.start, (size_t)(cell->text.end - cell->text.start));
  return cell->text.end - cell->text.start;
}

static void
fill (struct morph_run *run, const struct source *source,
      const struct csv_dialect *dialect, const struct csv_survey *survey,
      int options)
{
  static const struct morph_scalar zero;
  int64_t count = survey->chunks[survey->chunk_count].row * survey->most;
  struct csv_column *columns = calloc (survey->most, sizeof *columns);
  struct csv_table table
      = { .chunks = survey->chunks,
          .chunk_count = survey->chunk_count,
          .columns = columns,
          .column_count = survey->most,
          .missing = options & FILL_MISSING ? zero.bytes : NULL,
          .encode = encode_length,
          .elements = malloc (count * dtype_size (dialect->dtype)) };

  for (int64_t i = 0; i < survey->most; i++)
    columns[i] = (struct csv_column){ i, options & ENCODE_TEXT
                                             && survey->tallies[i].texts > 0 };
  csv_fill (run, source, dialect, &table);
  /* That would mean that the passes disagree about the rows.  */
  assert (table.fault.cause != CSV_CHANGED);
  free (table.elements);
  free (columns);
}

static void
read_table (struct morph_run *run, const struct source *source,
            const struct csv_dialect *dialect, int options)
{
  int64_t width = first_width (run, source, dialect->delimiter);
  if (width == 0)
    return;

  struct csv_survey survey
      = { .least = options & SHORT_ROWS ? 1 : width,
          .most = width,
          .counting = options & COUNTING,
          .tallies = calloc (width, sizeof *survey.tallies) };
  for (int64_t i = 0; i < width; i++)
    survey.tallies[i].wanted = true;
  if (csv_survey (run, source, dialect, start, &survey) == MORPH_DONE
      && survey.fault.cause == CSV_FINE)
    fill (run, source, dialect, &survey, options);
  free (survey.tallies);
}

int
LLVMFuzzerTestOneInput (const char *bytes, size_t size)
{
  static const char delimiters[] = ",;\t |", mark[] = "-999";
  const struct csv_text missing = { mark, mark + strlen (mark) };
  struct morph_run run;

  if (size < 3)
    return 0;
  int options = (uint8_t)bytes[2];
  struct source source = { bytes + 3, -1, (int64_t)size - 3 };
  struct csv_dialect dialect
      = { .delimiter = delimiters[(uint8_t)bytes[0] % strlen (delimiters)],
          .decimal = options & DECIMAL_COMMA ? ',' : '.',
          .thousands = options & THOUSANDS,
          .dtype = (uint8_t)bytes[1] % MORPH_DTYPE_COUNT,
          .missing = &missing,
          .missing_count = 1 };

  if (dtype_is_narrow (dialect.dtype))
    return 0;
  run_init (&run, 1, NULL);
  read_table (&run, &source, &dialect, options);
  finish_run (&run, true);
  return 0;
}
