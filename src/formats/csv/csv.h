/* CSV tables.  Reading takes two passes, neither of which holds the whole text:
   a survey, in order, that counts the rows and cuts them into chunks; then the
   conversion of the chunks, in parallel, straight into the result.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_FORMATS_CSV_CSV_H
#define MORPH_FORMATS_CSV_CSV_H

#include "formats/csv/numbers.h"
#include "formats/csv/records.h"

struct csv_dialect
{
  struct csv_syntax syntax;
  char decimal;            /* Or 0, if a number with a mark cannot be read.  */
  bool sure;               /* Whether the other mark parts thousands.  */
  enum morph_dtype dtype;  /* Bool and complex ones have more spellings.  */
  const char *date_format; /* For strptime, or null.  */
  const char *missing; /* The user's marks: C strings, up to an empty one.  */
};

/* Cells.  */

/* What a cell shows, and so a column.  (morph io csv types) lists these too. */
enum csv_fact
{
  FACT_NUMBER = 1 << 0,
  FACT_AMOUNT = 1 << 1, /* A number with a unit or a currency.  */
  FACT_DATE = 1 << 2,
  FACT_TIME = 1 << 3,
  FACT_TRUTH = 1 << 4,
  FACT_WORD = 1 << 5,
  FACT_MISSING = 1 << 6,
  FACT_NAMED = 1 << 7, /* Inf or NaN, which may be a word too.  */
  FACT_NAN = 1 << 8,   /* Missing, unless among numbers.  */
  FACT_WHOLE = 1 << 9,
  FACT_FRACTION = 1 << 10,
  FACT_POINT = 1 << 11,
  FACT_COMMA = 1 << 12,
  FACT_MAYBE_POINT = 1 << 13, /* As in 1.234.  */
  FACT_MAYBE_COMMA = 1 << 14,
  FACT_NOT_DMY = 1 << 15, /* The order of a date's day, month and year.  */
  FACT_NOT_MDY = 1 << 16,
  FACT_NOT_YMD = 1 << 17,
  FACT_BOUND = 1 << 18, /* As in <5, which is text only beside a word.  */
  FACTS_OF_KIND = FACT_MISSING - 1,
  FACTS_OF_ORDER = FACT_NOT_DMY | FACT_NOT_MDY | FACT_NOT_YMD
};

struct csv_value
{
  struct number parts[2]; /* The second is only for a complex dtype.  */
  struct csv_text unit;
  int64_t whole[3]; /* A truth, or a date's seconds in each order.  */
  double fraction;
};

/* Why a table cannot be read.  (morph io csv read) puts it into words.  */
enum csv_cause
{
  CSV_FINE,
  CSV_MISQUOTED,
  CSV_RAGGED,
  CSV_COMMENTED,
  CSV_OTHER_KIND,
  CSV_OTHER_MARK,
  CSV_OTHER_UNIT,
  CSV_DATE_ORDER,
  CSV_UNFIT, /* For the dtype.  */
  CSV_MISSING,
  CSV_NEW_LEVEL /* No fault: the chunk must be converted in its turn.  */
};

/* Scan TEXT into VALUE, and return its facts.  */
int csv_scan (const struct csv_dialect *dialect, struct csv_text text,
              struct csv_value *value);

/* Return 1 or 0 for true or false, in any case, and for #t or #f; else -1.  */
static inline int
csv_scan_truth (struct csv_text text)
{
  int64_t size = text.end - text.start;
  uint32_t head, wanted;

  if (size == 2 && *text.start == '#')
    return text.start[1] == 't' ? 1 : text.start[1] == 'f' ? 0 : -1;
  if (size < 4 || size > 5)
    return -1;
  memcpy (&head, text.start, 4),
      memcpy (&wanted, &"falstrue"[4 * (5 - size)], 4);
  return (head | 0x20202020) == wanted && (text.end[-1] | ' ') == 'e'
             ? size == 4
             : -1;
}

/* Like csv_scan, for a date or time only, or else return 0.  Unless ANY_ORDER,
   one such as 1/31/2024 has every order ruled out.  The second takes a FORMAT
   for strptime, with %f for the digits of a fraction.  */
int csv_scan_date (struct csv_text text, bool any_order,
                   struct csv_value *value);
int csv_match_date (const char *format, struct csv_text text,
                    struct csv_value *value);

/* Store VALUE at ELEMENT, or say why not.  TYPE has its kind; for a date the
   orders that are ruled out; and FACT_WHOLE if it may not be rounded.  */
enum csv_cause csv_store (const struct csv_dialect *dialect,
                          struct csv_value *value, int type,
                          enum morph_dtype dtype, void *element);

/* The numbers of a column's texts.  Those with one normal form share one.  */

struct csv_level
{
  struct csv_level *previous;
  int64_t code;
  uint64_t hash;
  uint32_t size;
  bool normal;
  char text[];
};

struct csv_levels
{
  struct csv_level **slots, *last;
  int64_t slot_count, filled, count;
  char *free;
  size_t room;
};

/* TEXT's number, or -1.  Threads may look at once, while none adds.  */
int64_t csv_find_level (const struct csv_levels *levels, struct csv_text text);

/* Number the new TEXT, in RUN's memory; or return -1 if RUN is refused.  */
int64_t csv_add_level (struct morph_run *run, struct csv_levels *levels,
                       struct csv_text text);

/* Tables.  */

struct csv_chunk
{
  struct csv_place place;
  int64_t row; /* How many precede it.  */
};

struct csv_column
{
  int64_t index; /* In the file.  */
  int type;      /* As for csv_store; FACT_WORD to encode; 0 only to look.  */
  atomic_int facts;
  enum morph_dtype dtype;
  char *elements;
  const void *missing;       /* The element for a missing value, or null.  */
  struct csv_levels *levels; /* For words and amounts.  */
  /* Set by csv_fill: whether a plain number with the decimal MARK can add no
     fact that matters; and the bytes from one row to the next.  */
  bool plain;
  char mark;
  int64_t step;
};

struct csv_fault
{
  enum csv_cause cause;
  struct csv_place place;
  int64_t column;
};

struct csv_table
{
  /* A row has LEAST cells or more, and only empty ones past the first MOST.  */
  int64_t least, most;
  bool wary; /* Whether a tight comment as wide as a row is a fault.  */
  /* One more than CHUNK_COUNT: the last marks the end.  */
  struct csv_chunk *chunks;
  int64_t chunk_count, rows;
  struct csv_column *columns;
  int64_t column_count;
  int64_t stride;         /* The elements from one row to the next.  */
  struct csv_fault fault; /* The first in the file.  */
};

/* In a table of one column, "" is how a missing value is written.  */
static inline bool
is_row (const struct csv_table *table, const struct csv_record *record)
{
  return !record->comment
         && (record->filled > 0
             || (table->most == 1 && record->count == 1
                 && record->cells[0].quoted));
}

/* Whether a record that begins with BYTE is sure to be a row.  */
static inline bool
begins_row (char byte)
{
  return is_digit (byte) || is_letter (byte) || byte == '-';
}

/* Give TABLE, whose MOST is set, the rows that READER has left, and their
   chunks in the run's memory.  Return the place of one of the last rows.  */
struct csv_place csv_survey (struct csv_reader *reader,
                             struct csv_table *table);

/* Convert the first ROWS of TABLE, and add to its columns' facts.  Only a fault
   of a whole row stops this.  */
void csv_fill (struct morph_run *run, const struct source *source,
               const struct csv_dialect *dialect, struct csv_table *table);

/* Writing.  */

/* The most that a cell of DTYPE takes, with what follows it.  */
size_t csv_cell_size (enum morph_dtype dtype);

/* Write ELEMENTS number FIRST up to LAST, of a matrix with that many COLUMNS,
   at TEXT, and return its length; or -1 if the run is refused.  */
int64_t csv_print (struct morph_run *run, enum morph_dtype dtype,
                   const char *elements, int64_t columns, int64_t first,
                   int64_t last, char *text);

#endif
