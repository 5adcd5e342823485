/* Primitives for CSV.  In Scheme, a place is the pair (OFFSET . LINE), a fault
   the list (CAUSE PLACE COLUMN), and a dialect the vector #(SOURCE DELIMITER
   DECIMAL THOUSANDS? DTYPE MISSING), whose last is a list of bytevectors.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/csv/csv.h"
#include "core/dtype.h"
#include "core/pool.h"
#include "guile/io/files.h"

#include <string.h>

enum
{
  KEPT_SCRATCH = 1 << 20
};

/* A primitive's work on a file.  */
struct job
{
  SCM object;
  struct source source;
  struct csv_dialect dialect;
  size_t pooled; /* The bytes that the pool kept beforehand.  */
  struct morph_run run;
};

/* COUNT cleared items of SIZE bytes, which last until the job ends.  */
static void *
job_allocate (struct job *job, size_t count, size_t size)
{
  void *memory = morph_run_allocate (&job->run, count * size);

  if (!memory)
    raise_refusal (&job->run);
  return memset (memory, 0, count * size);
}

static void
begin_job (struct job *job, SCM dialect, int threads)
{
  SCM marks = scm_c_vector_ref (dialect, 5);
  size_t count = (size_t)scm_ilength (marks);

  run_init (&job->run, threads, poll_guile);
  guard_run (&job->run);
  struct csv_text *missing = job_allocate (job, count, sizeof *missing);
  for (size_t i = 0; i < count; i++, marks = scm_cdr (marks))
    {
      size_t size = scm_c_bytevector_length (scm_car (marks));
      missing[i].start = (char *)SCM_BYTEVECTOR_CONTENTS (scm_car (marks));
      missing[i].end = missing[i].start + size;
    }
  job->object = dialect;
  job->pooled = pool_stats ().pooled;
  job->source = scm_to_source (scm_c_vector_ref (dialect, 0));
  job->dialect = (struct csv_dialect){
    .delimiter = (char)SCM_CHAR (scm_c_vector_ref (dialect, 1)),
    .decimal = (char)SCM_CHAR (scm_c_vector_ref (dialect, 2)),
    .thousands = scm_is_true (scm_c_vector_ref (dialect, 3)),
    .dtype = scm_to_dtype (scm_c_vector_ref (dialect, 4)),
    .missing = missing,
    .missing_count = count,
  };
}

static void
check_job (struct job *job)
{
  check_file_run (&job->run, source_name (scm_c_vector_ref (job->object, 0)));
}

static SCM
end_job (struct job *job, SCM result)
{
  check_job (job);
  run_release (&job->run);
  /* A wide table's scratch, if kept, would add up to more than its result.  */
  pool_trim (job->pooled + KEPT_SCRATCH);
  scm_dynwind_end ();
  return result;
}

static struct csv_place
scm_to_place (SCM place)
{
  return (struct csv_place){ scm_to_int64 (scm_car (place)),
                             scm_to_int64 (scm_cdr (place)) };
}

static SCM
scm_from_place (struct csv_place place)
{
  return scm_cons (scm_from_int64 (place.offset), scm_from_int64 (place.line));
}

static SCM
scm_from_fault (struct csv_fault fault)
{
  static const char *const causes[]
      = { [CSV_MISQUOTED] = "misquoted", [CSV_RAGGED] = "ragged",
          [CSV_TEXT] = "text",           [CSV_OTHER_MARK] = "other-mark",
          [CSV_UNFIT] = "unfit",         [CSV_MISSING] = "missing",
          [CSV_CHANGED] = "changed" };

  if (fault.cause == CSV_FINE)
    return SCM_BOOL_F;
  return scm_list_3 (scm_from_utf8_symbol (causes[fault.cause]),
                     scm_from_place (fault.place),
                     scm_from_int64 (fault.column));
}

/* CELL's bytes, with its doubled quotes single again.  */
static SCM
cell_bytes (const struct csv_cell *cell)
{
  struct csv_text text = cell->text;
  size_t size = 0;

  for (const char *at = text.start; at < text.end; size++)
    at += cell->quoted && *at == '"' ? 2 : 1;

  SCM bytes = scm_c_make_bytevector (size);
  for (size_t i = 0; i < size; i++)
    {
      SCM_BYTEVECTOR_CONTENTS (bytes)[i] = *text.start;
      text.start += cell->quoted && *text.start == '"' ? 2 : 1;
    }
  return bytes;
}

/* The letter for CELL's kind; (morph io csv rows) lists them.  */
static char
cell_letter (const struct csv_dialect *dialect, const struct csv_cell *cell)
{
  struct number number;
  enum csv_kind kind = csv_classify (dialect, cell->text, &number);

  if (cell->text.start == cell->text.end)
    return ' ';
  if (kind != CELL_NUMBER)
    return kind == CELL_TEXT ? 'w' : cell->quoted ? '~' : '-';
  if (cell->quoted)
    return number.mark == ',' ? 'c' : 'q';
  return number.form == NUMBER_FINITE && !number.mark && !number.exponent ? 'i'
                                                                          : 'n';
}

static SCM
describe_record (struct job *job, const struct csv_record *record,
                 struct csv_place end)
{
  struct run_mark mark = run_mark (&job->run);
  char *letters = job_allocate (job, (size_t)record->count, 1);
  int64_t numeric = 0;

  for (int64_t i = 0; i < record->count; i++)
    {
      const struct csv_cell *cell = &record->cells[i];
      letters[i] = cell_letter (&job->dialect, cell);
      if (strchr ("inqc", letters[i]))
        numeric += cell->text.end - cell->text.start + 1;
    }

  SCM kinds = scm_from_latin1_stringn (letters, (size_t)record->count);
  run_release_to (&job->run, mark);
  return scm_list_5 (
      scm_from_place (record->place), scm_from_place (end), kinds,
      scm_from_int64 (numeric),
      record->misquoted < 0 ? SCM_BOOL_F : scm_from_int64 (record->misquoted));
}

/* The first rows from START on that are not blank, up to COUNT, or a few past
   SIZE bytes.  Each is the list (PLACE END KINDS NUMERIC-BYTES MISQUOTED).  */
PRIMITIVE ("%csv-sample", 4, csv_sample,
           (SCM dialect, SCM start, SCM count, SCM size))
{
  const int64_t few = 3;
  struct job job;
  struct csv_reader reader;
  struct csv_record record = { 0 };
  int64_t left = scm_to_int64 (count), room = scm_to_int64 (size);
  SCM rows = SCM_EOL;

  begin_job (&job, dialect, 1);
  csv_reader_init (&reader, &job.run, &job.source, job.dialect.delimiter,
                   scm_to_place (start));
  while (left > 0 && csv_read_whole_record (&reader, &record))
    if (record.filled > 0)
      {
        rows = scm_cons (describe_record (&job, &record, reader.window.place),
                         rows);
        room -= reader.window.place.offset - record.place.offset;
        left = room < 0 && left > few ? few : left - 1;
      }
  return end_job (&job, scm_reverse_x (rows, SCM_EOL));
}

/* The cells of the row at PLACE, as a list of bytevectors: the first COUNT,
   unless that is #f.  If VERBATIM, padding inside quotes is kept.  */
PRIMITIVE ("%csv-cells", 4, csv_cells,
           (SCM dialect, SCM place, SCM count, SCM verbatim))
{
  struct job job;
  struct csv_reader reader;
  struct csv_record record = { 0 };
  int64_t most = scm_is_true (count) ? scm_to_int64 (count) : INT64_MAX;
  SCM cells = SCM_EOL;

  begin_job (&job, dialect, 1);
  csv_reader_init (&reader, &job.run, &job.source, job.dialect.delimiter,
                   scm_to_place (place));
  reader.window.verbatim = scm_is_true (verbatim);
  if (csv_read_whole_record (&reader, &record))
    for (int64_t i = record.count < most ? record.count : most; i-- > 0;)
      cells = scm_cons (cell_bytes (&record.cells[i]), cells);
  return end_job (&job, cells);
}

/* The place that lies COUNT lines after START, or the end.  */
PRIMITIVE ("%csv-skip", 3, csv_skip, (SCM dialect, SCM start, SCM count))
{
  struct job job;
  struct csv_reader reader;
  struct csv_record record = { 0 };
  struct csv_place place = scm_to_place (start);
  int64_t line = place.line + scm_to_int64 (count);

  begin_job (&job, dialect, 1);
  csv_reader_init (&reader, &job.run, &job.source, job.dialect.delimiter,
                   place);
  reader.window.ignore_quotes = true;
  while (reader.window.place.line < line && csv_read_record (&reader, &record))
    continue;
  return end_job (&job, scm_from_place (reader.window.place));
}

static SCM
scm_from_tally (const struct csv_tally *tally, int64_t column)
{
  return scm_list_n (
      scm_from_int64 (column),
      tally->mark ? SCM_MAKE_CHAR (tally->mark) : SCM_BOOL_F,
      scm_from_bool (tally->doubtful), scm_from_place (tally->marked),
      scm_from_int64 (tally->numbers), scm_from_int64 (tally->texts),
      scm_from_place (tally->first_text), SCM_UNDEFINED);
}

/* The tallies that tell something: each with a text and, of the others, the
   earliest of each sort of mark.  A table may have a million columns.  */
static SCM
scm_from_tallies (const struct csv_survey *survey)
{
  int64_t earliest[4] = { INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX };
  SCM tallies = SCM_EOL;

  for (int64_t column = 0; column < survey->most; column++)
    {
      const struct csv_tally *tally = &survey->tallies[column];
      int64_t *first = &earliest[2 * (tally->mark == ',') + tally->doubtful];
      if (tally->texts == 0)
        {
          if (!tally->mark || tally->marked.offset >= *first)
            continue;
          *first = tally->marked.offset;
        }
      tallies = scm_cons (scm_from_tally (tally, column), tallies);
    }
  return scm_reverse_x (tallies, SCM_EOL);
}

/* Survey the rows from START on, as csv_survey does, for the list of COLUMNS.
   Return the list (FAULT ROWS WIDEST CHUNKS TALLIES), where a tally is
   (COLUMN MARK DOUBTFUL? MARKED NUMBERS TEXTS FIRST-TEXT).  */
PRIMITIVE ("%csv-survey", 6, survey_csv,
           (SCM dialect, SCM start, SCM least, SCM most, SCM columns,
            SCM counting))
{
  struct job job;
  struct csv_survey survey = { .least = scm_to_int64 (least),
                               .most = scm_to_int64 (most),
                               .counting = scm_is_true (counting) };

  begin_job (&job, dialect, 1);
  survey.tallies = job_allocate (&job, survey.most, sizeof *survey.tallies);
  for (SCM rest = columns; scm_is_pair (rest); rest = scm_cdr (rest))
    survey.tallies[scm_to_signed_integer (scm_car (rest), 0, survey.most - 1)]
        .wanted
        = true;
  csv_survey (&job.run, &job.source, &job.dialect, scm_to_place (start),
              &survey);
  check_job (&job);

  size_t size = (survey.chunk_count + 1) * sizeof *survey.chunks;
  SCM chunks = scm_c_make_bytevector (size);
  memcpy (SCM_BYTEVECTOR_CONTENTS (chunks), survey.chunks, size);
  return end_job (
      &job, scm_list_5 (scm_from_fault (survey.fault),
                        scm_from_int64 (survey.chunks[survey.chunk_count].row),
                        scm_from_int64 (survey.widest), chunks,
                        scm_from_tallies (&survey)));
}

static int64_t
call_encoder (void *procedure, int64_t index, const struct csv_cell *cell)
{
  SCM code = scm_call_2 (*(SCM *)procedure, scm_from_int64 (index),
                         cell_bytes (cell));
  return scm_is_true (code) ? scm_to_int64 (code) : -1;
}

/* Convert a survey's CHUNKS, and return the storage or a fault.  COLUMNS is a
   list of (INDEX . ENCODED?); MISSING is #f or the storage of one element; and
   (ENCODE index bytes) gives a text's number, or #f if it has none.  */
PRIMITIVE ("%csv-fill", 6, fill_csv,
           (SCM dialect, SCM chunks, SCM columns, SCM missing, SCM encode,
            SCM threads))
{
  struct job job;
  struct csv_table table = {
    .chunk_count
    = (int64_t)(scm_c_bytevector_length (chunks) / sizeof *table.chunks) - 1,
    .chunks = (struct csv_chunk *)SCM_BYTEVECTOR_CONTENTS (chunks),
    .column_count = scm_ilength (columns),
    .missing = scm_is_true (missing) ? SCM_BYTEVECTOR_CONTENTS (missing) : NULL,
    .encode = call_encoder,
    .encode_data = &encode,
  };

  begin_job (&job, dialect, scm_to_int (threads));
  struct csv_column *column
      = job_allocate (&job, table.column_count, sizeof *column);
  table.columns = column;
  for (; scm_is_pair (columns); columns = scm_cdr (columns))
    *column++ = (struct csv_column){ scm_to_int64 (scm_caar (columns)),
                                     scm_is_true (scm_cdar (columns)) };

  SCM storage
      = storage_make (job.dialect.dtype,
                      table.chunks[table.chunk_count].row * table.column_count);
  table.elements = (char *)SCM_BYTEVECTOR_CONTENTS (storage);
  csv_fill (&job.run, &job.source, &job.dialect, &table);
  scm_remember_upto_here_2 (chunks, missing);
  return end_job (&job, table.fault.cause == CSV_FINE
                            ? storage
                            : scm_from_fault (table.fault));
}

/* The bytes that %csv-print needs for an element of DTYPE.  */
PRIMITIVE ("%csv-cell-size", 1, cell_size, (SCM dtype))
{
  return scm_from_size_t (csv_cell_size (scm_to_dtype (dtype)));
}

/* Print elements FIRST up to LAST of the matrix with that many COLUMNS, which
   begins at element OFFSET of STORAGE, into TEXT.  Return the length.  */
PRIMITIVE ("%csv-print", 8, print_csv,
           (SCM storage, SCM dtype, SCM offset, SCM columns, SCM first,
            SCM last, SCM text, SCM threads))
{
  enum morph_dtype type = scm_to_dtype (dtype);
  struct morph_run run;

  run_init (&run, scm_to_int (threads), poll_guile);
  int64_t length
      = csv_print (&run, type,
                   (char *)SCM_BYTEVECTOR_CONTENTS (storage)
                       + scm_to_int64 (offset) * dtype_size (type),
                   scm_to_int64 (columns), scm_to_int64 (first),
                   scm_to_int64 (last), (char *)SCM_BYTEVECTOR_CONTENTS (text));
  if (length < 0)
    raise_refusal (&run);
  run_release (&run);
  scm_remember_upto_here_2 (storage, text);
  return scm_from_int64 (length);
}
