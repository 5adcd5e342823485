/* Primitives for CSV.  In Scheme, a place is the pair (OFFSET . LINE), and a
   dialect is the vector that (morph io csv rows) defines.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/csv/csv.h"
#include "core/dtype.h"
#include "core/pool.h"
#include "guile/io/files.h"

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
  SCM source;
  struct csv_reader reader;
  size_t pooled; /* The bytes that the pool kept beforehand.  */
  struct morph_run run;
};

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

static struct csv_reader *
begin_job (struct job *job, SCM dialect, SCM start, int threads)
{
  run_init (&job->run, threads, poll_guile);
  guard_run (&job->run);
  job->source = scm_c_vector_ref (dialect, 0);
  job->pooled = pool_stats ().pooled;
  job->reader = (struct csv_reader){
    &job->run,
    scm_to_source (job->source),
    { .delimiter = char_or_zero (scm_c_vector_ref (dialect, 2)),
      .comment = char_or_zero (scm_c_vector_ref (dialect, 3)),
      .decimal = char_or_zero (scm_c_vector_ref (dialect, 4)),
      .sure = scm_is_true (scm_c_vector_ref (dialect, 5)),
      .dtype = scm_to_dtype (scm_c_vector_ref (dialect, 6)),
      .date_format = contents_or_null (scm_c_vector_ref (dialect, 7)),
      .missing = contents_or_null (scm_c_vector_ref (dialect, 8)) },
    .place = { scm_to_int64 (scm_car (start)), scm_to_int64 (scm_cdr (start)) }
  };
  job->reader.source.size = scm_to_int64 (scm_c_vector_ref (dialect, 1));
  return &job->reader;
}

static SCM
end_job (struct job *job, SCM result)
{
  check_file_run (&job->run, source_name (job->source));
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
cell_letter (const struct csv_dialect *dialect, struct csv_cell cell)
{
  struct csv_value value;
  size_t size = (size_t)text_size (cell.text);
  int facts = csv_scan (dialect, cell.text, &value);
  /* A date that cannot be read is no sign of a delimiter, so it is a word.  */
  if ((facts & FACTS_OF_ORDER) == FACTS_OF_ORDER || facts == FACT_BOUND)
    facts = FACT_WORD;
  bool integer = facts & FACT_NUMBER && facts & FACT_WHOLE;
  int index = integer ? 8 : facts & FACT_NAN ? 6 : __builtin_ctz (facts);
  bool needless
      = cell.quoted.start
        && !(facts & FACT_NUMBER && memchr (cell.text.start, ',', size));

  return size == 0 ? ' ' : (needless ? "NADTBWMNI" : "nadtbwmni")[index];
}

static SCM
describe_record (const struct csv_reader *reader, struct csv_record *record)
{
  char *letters = scm_gc_malloc_pointerless (record->count, "letters");
  struct csv_record cells = csv_open_record (reader, record->start);

  for (int64_t i = 0; i < record->count; i++)
    letters[i] = cell_letter (&reader->dialect, csv_next_cell (reader, &cells));
  return scm_list_5 (
      scm_from_place (record->place), scm_from_place (reader->place),
      scm_from_latin1_stringn (letters, record->count),
      scm_from_bool (record->comment), scm_from_bool (record->misquoted >= 0));
}

/* The first rows from START on that are not blank, with the last of each run of
   comments.  Each is the list (PLACE END KINDS COMMENT? MISQUOTED?).  */
PRIMITIVE ("%csv-sample", 2, csv_sample, (SCM dialect, SCM start))
{
  const int64_t few = 3;
  struct job job;
  struct csv_reader *reader = begin_job (&job, dialect, start, 1);
  struct csv_record record;
  int64_t left = SAMPLE_ROWS, room = SAMPLE_SIZE;
  SCM rows = SCM_EOL, kept = SCM_EOL;

  while (left > 0 && csv_read_record (reader, &record))
    if (record.filled > 0 && record.comment)
      rows = scm_cons (describe_record (reader, &record), kept);
    else if (record.filled > 0)
      {
        kept = rows = scm_cons (describe_record (reader, &record), rows);
        room -= reader->place.offset - record.place.offset;
        left = room < 0 && left > few ? few : left - 1;
      }
  return end_job (&job, scm_reverse_x (rows, SCM_EOL));
}

/* The texts of the row at PLACE, with any padding that is inside quotes.  */
PRIMITIVE ("%csv-texts", 2, csv_texts, (SCM dialect, SCM place))
{
  struct job job;
  struct csv_reader *reader = begin_job (&job, dialect, place, 1);
  struct csv_record record;
  SCM texts = SCM_EOL;

  if (csv_read_record (reader, &record))
    for (record = csv_open_record (reader, record.start); !record.done;)
      {
        struct csv_cell cell = csv_next_cell (reader, &record);
        struct csv_text text
            = cell.quoted.start ? csv_unquote (cell.quoted) : cell.text;
        texts = scm_cons (scm_from_utf8_stringn (text.start, text_size (text)),
                          texts);
      }
  return end_job (&job, scm_vector (scm_reverse_x (texts, SCM_EOL)));
}

/* Pass over COUNT lines from START, or all.  Return a pair of the place after
   them, and the number of the last that is not blank.  */
PRIMITIVE ("%csv-skip", 3, csv_skip, (SCM dialect, SCM start, SCM count))
{
  struct job job;
  struct csv_reader *reader = begin_job (&job, dialect, start, 1);
  struct csv_record record;
  int64_t last = 0;

  reader->dialect = (struct csv_dialect){ '\n', .ignore_quotes = true };
  for (int64_t left = scm_to_int64 (count);
       left > 0 && csv_read_record (reader, &record); left--)
    last = record.filled ? record.place.line : last;
  return end_job (
      &job, scm_cons (scm_from_place (reader->place), scm_from_int64 (last)));
}

/* Survey the table from START on, and return the values ROWS, TAIL and TABLE: a
   bytevector that holds the struct csv_table.  */
PRIMITIVE ("%csv-survey", 5, survey_csv,
           (SCM dialect, SCM start, SCM least, SCM most, SCM wary))
{
  struct job job;
  struct csv_reader *reader = begin_job (&job, dialect, start, 1);
  size_t chunks = reader->source.size / CSV_CHUNK_SIZE + 2;
  SCM bytes = scm_c_make_bytevector (sizeof (struct csv_table)
                                     + chunks * sizeof (struct csv_place));
  struct csv_table *table = (void *)contents_or_null (bytes);

  *table = (struct csv_table){ scm_to_int64 (least), scm_to_int64 (most),
                               .wary = scm_is_true (wary) };
  csv_survey (reader, table);
  return scm_values (
      end_job (&job, scm_list_3 (scm_from_int64 (reader->place.rows),
                                 scm_from_place (table->tail), bytes)));
}

/* Convert the first ROWS of a surveyed TABLE, as csv_fill does, and return #f
   or (CAUSE PLACE COLUMN).  COLUMNS is a vector of the vectors #(INDEX FACTS
   LEVELS TYPE DTYPE STORAGE OFFSET MISSING), whose FACTS and LEVELS are set.
   MISSING is #f or the storage of one element; STRIDE counts elements.  */
PRIMITIVE ("%csv-fill", 6, fill_csv,
           (SCM dialect, SCM table, SCM rows, SCM stride, SCM columns,
            SCM threads))
{
  struct job job;
  struct csv_reader *reader = begin_job (
      &job, dialect, scm_cons (SCM_INUM0, SCM_INUM0), scm_to_int (threads));
  int64_t count = (int64_t)scm_c_vector_length (columns);
  struct csv_column *all = morph_run_allocate (&job.run, count * sizeof *all);

  if (!all)
    raise_refusal (&job.run);
  for (int64_t i = 0; i < count; i++)
    {
      SCM *field = SCM_I_VECTOR_WELTS (scm_c_vector_ref (columns, i));
      enum morph_dtype dtype = scm_to_dtype (field[4]);
      size_t size = scm_to_int (field[3]) ? dtype_size (dtype) : 0;
      all[i] = (struct csv_column){
        .index = scm_to_int64 (field[0]),
        .facts = scm_to_int (field[1]),
        .type = scm_to_int (field[3]),
        .dtype = dtype,
        .elements
        = contents_or_null (field[5]) + scm_to_int64 (field[6]) * size,
        .step = scm_to_int64 (stride) * size,
        .missing = contents_or_null (field[7]),
      };
    }

  struct csv_fault fault = csv_fill (reader, (void *)contents_or_null (table),
                                     scm_to_int64 (rows), all, count);
  for (int64_t i = 0; i < count && !run_failed (&job.run); i++)
    {
      SCM *field = SCM_I_VECTOR_WELTS (scm_c_vector_ref (columns, i));
      field[1] = scm_from_int (all[i].facts);
      field[2] = SCM_EOL;
      for (struct csv_level *at = all[i].levels.last; at; at = at->previous)
        if (at->normal)
          field[2]
              = scm_cons (scm_from_utf8_stringn (at->text, at->size), field[2]);
    }
  scm_remember_upto_here_2 (dialect, table);
  return end_job (&job, fault.cause ? scm_list_3 (scm_from_int (fault.cause),
                                                  scm_from_place (fault.place),
                                                  scm_from_int64 (fault.column))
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
