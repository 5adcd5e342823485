/* CSV tables.  Reading takes two passes, neither of which holds the whole text:
   a survey, in order, that checks the rows and cuts them into chunks; then the
   conversion of the chunks, in parallel, straight into the result.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_FORMATS_CSV_CSV_H
#define MORPH_FORMATS_CSV_CSV_H

#include "formats/csv/numbers.h"
#include "formats/csv/records.h"

struct csv_dialect
{
  char delimiter;
  char decimal;
  bool thousands; /* Whether 1,234 is 1234, if the decimal mark is the point. */
  enum morph_dtype dtype;
  /* The user's own texts for a missing value.  */
  const struct csv_text *missing;
  size_t missing_count;
};

/* Why a table cannot be read.  The caller puts it into words.  */
enum csv_cause
{
  CSV_FINE,
  CSV_MISQUOTED,
  CSV_RAGGED,
  CSV_TEXT,
  CSV_OTHER_MARK,
  CSV_UNFIT, /* For the dtype.  */
  CSV_MISSING,
  CSV_CHANGED /* Since the survey.  */
};

struct csv_fault
{
  enum csv_cause cause;
  struct csv_place place;
  int64_t column;
};

/* Cells.  */

enum csv_kind
{
  CELL_MISSING,
  CELL_NUMBER,
  CELL_TEXT
};

bool csv_is_missing (const struct csv_dialect *dialect, struct csv_text text);

/* What TEXT is with either decimal mark.  NUMBER gets its marked part.  */
enum csv_kind csv_classify (const struct csv_dialect *dialect,
                            struct csv_text text, struct number *number);

/* Store TEXT at ELEMENT, or say why not.  */
enum csv_cause csv_convert (const struct csv_dialect *dialect,
                            struct csv_text text, void *element);

/* The survey.  */

struct csv_chunk
{
  struct csv_place place;
  int64_t row; /* How many precede it.  */
};

struct csv_tally
{
  bool wanted;
  /* The decimal mark, from the first cell that leaves no doubt, or else from
     the first that has one; or 0.  */
  char mark;
  bool doubtful;
  struct csv_place marked;
  /* These are exact only if the survey counts.  */
  int64_t numbers, texts;
  struct csv_place first_text;
};

struct csv_survey
{
  /* A row has LEAST cells or more, and only empty ones past the first MOST.  */
  int64_t least, most;
  bool counting;
  struct csv_tally *tallies; /* MOST of them.  */

  int64_t widest; /* The most cells that any row fills.  */
  /* One more than CHUNK_COUNT: the last marks the end.  */
  struct csv_chunk *chunks;
  int64_t chunk_count;
  struct csv_fault fault;
};

/* Survey the rows from START on.  The chunks are RUN's memory.  */
enum morph_answer csv_survey (struct morph_run *run,
                              const struct source *source,
                              const struct csv_dialect *dialect,
                              struct csv_place start,
                              struct csv_survey *survey);

/* The conversion.  */

struct csv_column
{
  int64_t index; /* In the file.  */
  bool encoded;
};

struct csv_table
{
  const struct csv_chunk *chunks;
  int64_t chunk_count;
  const struct csv_column *columns;
  int64_t column_count;
  const void *missing; /* The element for a missing value, or null.  */
  /* Return the number of CELL's text in the file's column INDEX, or -1 if the
     dtype cannot hold it.  It is called on the caller's thread, in the file's
     order, and need not return.  */
  int64_t (*encode) (void *data, int64_t index, const struct csv_cell *cell);
  void *encode_data;

  char *elements;
  struct csv_fault fault; /* The first in the file.  */
};

enum morph_answer csv_fill (struct morph_run *run, const struct source *source,
                            const struct csv_dialect *dialect,
                            struct csv_table *table);

/* Writing.  */

/* The most that a cell of DTYPE takes, with what follows it.  */
size_t csv_cell_size (enum morph_dtype dtype);

/* Write ELEMENTS number FIRST up to LAST, of a matrix with that many COLUMNS,
   at TEXT, and return its length; or -1 if the run is refused.  */
int64_t csv_print (struct morph_run *run, enum morph_dtype dtype,
                   const char *elements, int64_t columns, int64_t first,
                   int64_t last, char *text);

#endif
