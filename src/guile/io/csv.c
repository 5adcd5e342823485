/* Primitives for CSV.  In Scheme, a place is the pair (OFFSET . LINE), and a
   dialect is the vector that (morph io csv rows) defines.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/csv/csv.h"
#include "core/dtype.h"
#include "core/pool.h"
#include "guile/io/files.h"

#include <string.h>

enum
{
  KEPT_SCRATCH = 1 << 20,
  /* A sample ends with this many rows, or a few rows after this many bytes.  */
  SAMPLE_ROWS = 200,
  SAMPLE_SIZE = 64 << 10
};

/* A primitive's work on a file.  */
struct job
{
  SCM object;
  struct source source;
  struct csv_dialect dialect;
  struct csv_reader reader;
  struct csv_record record;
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

static char *
contents_or_null (SCM bytes)
{
  return scm_is_true (bytes) ? (char *)SCM_BYTEVECTOR_CONTENTS (bytes) : NULL;
}

static char
char_or_zero (SCM object)
{
  return SCM_CHARP (object) ? (char)SCM_CHAR (object) : 0;
}

static void
begin_job (struct job *job, SCM dialect, SCM start, int threads)
{
  run_init (&job->run, threads, poll_guile);
  guard_run (&job->run);
  job->object = dialect;
  job->pooled = pool_stats ().pooled;
  job->source = scm_to_source (scm_c_vector_ref (dialect, 0));
  job->source.size = scm_to_int64 (scm_c_vector_ref (dialect, 1));
  job->dialect = (struct csv_dialect){
    .syntax.delimiter = char_or_zero (scm_c_vector_ref (dialect, 2)),
    .syntax.comment = char_or_zero (scm_c_vector_ref (dialect, 3)),
    .decimal = char_or_zero (scm_c_vector_ref (dialect, 4)),
    .sure = scm_is_true (scm_c_vector_ref (dialect, 5)),
    .dtype = scm_to_dtype (scm_c_vector_ref (dialect, 6)),
    .date_format = contents_or_null (scm_c_vector_ref (dialect, 7)),
    .missing = contents_or_null (scm_c_vector_ref (dialect, 8)),
  };
  job->record = (struct csv_record){ 0 };
  job->reader
      = (struct csv_reader){ &job->run, &job->source,
                             .window = { job->dialect.syntax,
                                         { scm_to_int64 (scm_car (start)),
                                           scm_to_int64 (scm_cdr (start)) } } };
}

static SCM
end_job (struct job *job, SCM result)
{
  check_file_run (&job->run, source_name (scm_c_vector_ref (job->object, 0)));
  run_release (&job->run);
  /* A wide table's scratch, if kept, would add up to more than its result.  */
  pool_trim (job->pooled + KEPT_SCRATCH);
  scm_dynwind_end ();
  return result;
}

static SCM
scm_from_place (struct csv_place place)
{
  return scm_cons (scm_from_int64 (place.offset), scm_from_int64 (place.line));
}

/* The letter for CELL's kind; (morph io csv rows) lists them.  */
static char
cell_letter (const struct csv_dialect *dialect, const struct csv_cell *cell)
{
  struct csv_value value;
  size_t size = (size_t)(cell->text.end - cell->text.start);
  int facts = csv_scan (dialect, cell->text, &value);
  /* A date that cannot be read is no sign of a delimiter, so it is a word.  */
  if ((facts & FACTS_OF_ORDER) == FACTS_OF_ORDER || facts == FACT_BOUND)
    facts = FACT_WORD;
  bool integer = facts & FACT_NUMBER && facts & FACT_WHOLE;
  int index = integer ? 8 : facts & FACT_NAN ? 6 : __builtin_ctz (facts);
  bool needless
      = cell->quoted
        && (!(facts & FACT_NUMBER) || !memchr (cell->text.start, ',', size)
            || value.parts->fortran);

  return size == 0 ? ' ' : (needless ? "NADTBWMNI" : "nadtbwmni")[index];
}

static SCM
describe_record (struct job *job)
{
  const struct csv_record *record = &job->record;
  struct run_mark mark = run_mark (&job->run);
  char *letters = job_allocate (job, (size_t)record->count, 1);

  for (int64_t i = 0; i < record->count; i++)
    letters[i] = cell_letter (&job->dialect, &record->cells[i]);
  SCM kinds = scm_from_latin1_stringn (letters, (size_t)record->count);
  run_release_to (&job->run, mark);
  return scm_list_5 (scm_from_place (record->place),
                     scm_from_place (job->reader.window.place), kinds,
                     scm_from_bool (record->comment),
                     scm_from_bool (record->misquoted >= 0));
}

/* The first rows from START on that are not blank, with the last of each run of
   comments.  Each is the list (PLACE END KINDS COMMENT? MISQUOTED?).  */
PRIMITIVE ("%csv-sample", 2, csv_sample, (SCM dialect, SCM start))
{
  const int64_t few = 3;
  struct job job;
  int64_t left = SAMPLE_ROWS, room = SAMPLE_SIZE;
  SCM rows = SCM_EOL, kept = SCM_EOL;

  begin_job (&job, dialect, start, 1);
  while (left > 0 && csv_read_whole_record (&job.reader, &job.record))
    if (job.record.filled > 0 && job.record.comment)
      rows = scm_cons (describe_record (&job), kept);
    else if (job.record.filled > 0)
      {
        kept = rows = scm_cons (describe_record (&job), rows);
        room -= job.reader.window.place.offset - job.record.place.offset;
        left = room < 0 && left > few ? few : left - 1;
      }
  return end_job (&job, scm_reverse_x (rows, SCM_EOL));
}

/* The texts of the row at PLACE, with any padding that is inside quotes.  */
PRIMITIVE ("%csv-texts", 2, csv_texts, (SCM dialect, SCM place))
{
  struct job job;
  SCM texts = SCM_EOL;

  begin_job (&job, dialect, place, 1);
  job.reader.window.syntax.verbatim = true;
  if (csv_read_whole_record (&job.reader, &job.record))
    for (int64_t i = job.record.count; i-- > 0;)
      {
        struct csv_text text = csv_unquote (&job.record.cells[i]);
        texts = scm_cons (
            scm_from_utf8_stringn (text.start, text.end - text.start), texts);
      }
  return end_job (&job, texts);
}

/* Pass over COUNT lines from START, or all.  Return a pair of the place after
   them, and the number of the last that is not blank.  */
PRIMITIVE ("%csv-skip", 3, csv_skip, (SCM dialect, SCM start, SCM count))
{
  struct job job;
  struct csv_window *window = &job.reader.window;
  int64_t last = 0;

  begin_job (&job, dialect, start, 1);
  window->syntax = (struct csv_syntax){ '\n', .ignore_quotes = true };
  for (int64_t left = scm_to_int64 (count);
       left > 0 && csv_read_record (&job.reader, &job.record); left--)
    last = job.record.filled ? job.record.place.line : last;
  return end_job (
      &job, scm_cons (scm_from_place (window->place), scm_from_int64 (last)));
}

/* Survey the rows of MOST cells from START on: return (ROWS CHUNKS TAIL).  */
PRIMITIVE ("%csv-survey", 3, survey_csv, (SCM dialect, SCM start, SCM most))
{
  struct job job;
  struct csv_table table = { .most = scm_to_int64 (most) };

  begin_job (&job, dialect, start, 1);
  struct csv_place tail = csv_survey (&job.reader, &table);
  size_t size
      = table.chunks ? (table.chunk_count + 1) * sizeof *table.chunks : 0;
  SCM chunks = scm_c_make_bytevector (size);
  if (size)
    memcpy (SCM_BYTEVECTOR_CONTENTS (chunks), table.chunks, size);
  return end_job (&job, scm_list_3 (scm_from_int64 (table.rows), chunks,
                                    scm_from_place (tail)));
}

static SCM
scm_from_levels (const struct csv_levels *levels)
{
  SCM texts = SCM_EOL;

  for (struct csv_level *at = levels->last; at; at = at->previous)
    if (at->normal)
      texts = scm_cons (scm_from_utf8_stringn (at->text, at->size), texts);
  return texts;
}

/* Convert a table, as csv_fill does, and return #f or (CAUSE PLACE COLUMN).
   SHAPE is #(CHUNKS ROWS STRIDE LEAST MOST WARY?).  COLUMNS lists the vectors
   #(INDEX TYPE FACTS DTYPE STORAGE OFFSET MISSING LEVELS), whose FACTS and
   LEVELS are set.  MISSING is #f or the storage of one element.  */
PRIMITIVE ("%csv-fill", 5, fill_csv,
           (SCM dialect, SCM start, SCM shape, SCM columns, SCM threads))
{
  struct job job;
  SCM chunks = scm_c_vector_ref (shape, 0), rest = columns;
  struct csv_table table = {
    .chunks = (struct csv_chunk *)SCM_BYTEVECTOR_CONTENTS (chunks),
    .chunk_count = SCM_BYTEVECTOR_LENGTH (chunks) / sizeof *table.chunks - 1,
    .rows = scm_to_int64 (scm_c_vector_ref (shape, 1)),
    .stride = scm_to_int64 (scm_c_vector_ref (shape, 2)),
    .least = scm_to_int64 (scm_c_vector_ref (shape, 3)),
    .most = scm_to_int64 (scm_c_vector_ref (shape, 4)),
    .wary = scm_is_true (scm_c_vector_ref (shape, 5)),
    .column_count = scm_ilength (columns),
  };

  begin_job (&job, dialect, start, scm_to_int (threads));
  table.columns
      = job_allocate (&job, table.column_count, sizeof *table.columns);
  for (struct csv_column *column = table.columns; scm_is_pair (rest);
       column++, rest = scm_cdr (rest))
    {
      SCM field[7];
      for (size_t i = 0; i < 7; i++)
        field[i] = scm_c_vector_ref (scm_car (rest), i);
      column->index = scm_to_int64 (field[0]);
      column->type = scm_to_int (field[1]);
      column->facts = scm_to_int (field[2]);
      if (!column->type)
        continue;
      column->dtype = scm_to_dtype (field[3]);
      column->elements = contents_or_null (field[4])
                         + scm_to_int64 (field[5]) * dtype_size (column->dtype);
      column->missing = contents_or_null (field[6]);
      if (column->type & (FACT_WORD | FACT_AMOUNT))
        column->levels = job_allocate (&job, 1, sizeof *column->levels);
    }

  csv_fill (&job.run, &job.source, &job.dialect, &table);
  for (struct csv_column *column = table.columns;
       scm_is_pair (columns) && !run_failed (&job.run);
       column++, columns = scm_cdr (columns))
    {
      scm_c_vector_set_x (scm_car (columns), 2, scm_from_int (column->facts));
      if (column->levels)
        scm_c_vector_set_x (scm_car (columns), 7,
                            scm_from_levels (column->levels));
    }
  scm_remember_upto_here_1 (chunks);
  return end_job (&job, table.fault.cause
                            ? scm_list_3 (scm_from_int (table.fault.cause),
                                          scm_from_place (table.fault.place),
                                          scm_from_int64 (table.fault.column))
                            : SCM_BOOL_F);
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
