/* CSV tables.  Reading takes two passes, neither of which holds the whole text:
   a survey, in order, that counts the rows and cuts them into chunks; then the
   conversion of the chunks, in parallel, straight into the result.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_FORMATS_CSV_CSV_H
#define MORPH_FORMATS_CSV_CSV_H

#include "formats/csv/records.h"
#include "formats/decimal.h"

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
  FACT_POINT = 1 << 11, /* The decimal mark that a number implies.  */
  FACT_COMMA = 1 << 12,
  FACT_MAYBE_POINT = 1 << 13, /* As in 1.234, where it may part thousands.  */
  FACT_MAYBE_COMMA = 1 << 14,
  FACT_NOT_DMY = 1 << 15, /* The order of a date's day, month and year.  */
  FACT_NOT_MDY = 1 << 16,
  FACT_NOT_YMD = 1 << 17,
  FACT_BOUND = 1 << 18, /* As in <5, which is text only beside a word.  */
  FACTS_OF_KIND = FACT_MISSING - 1,
  FACTS_OF_ORDER = FACT_NOT_DMY | FACT_NOT_MDY | FACT_NOT_YMD
};

struct number
{
  struct csv_text text; /* What follows the sign.  */
  bool negative, infinite, nan;
  uint64_t payload; /* A NaN's.  */
};

struct csv_value
{
  struct number parts[2]; /* The second is only for a complex dtype.  */
  struct csv_text unit;
  int64_t whole[3]; /* A truth, or a date's seconds in each order.  */
  double fraction;
};

/* Why a table cannot be read.  (morph io csv convert) puts it into words.  */
enum csv_cause
{
  CSV_FINE,
  CSV_NEW_LEVEL, /* No fault: the chunk must be converted in its turn.  */
  CSV_OTHER_KIND,
  CSV_OTHER_MARK,
  CSV_OTHER_UNIT,
  CSV_DATE_ORDER,
  CSV_UNFIT, /* For the dtype.  */
  CSV_MISSING,
  CSV_MISQUOTED, /* From here on, of a whole row.  */
  CSV_RAGGED,
  CSV_COMMENTED
};

/* Scan all of TEXT into VALUE, and return its facts.  */
int csv_scan (const struct csv_dialect *dialect, struct csv_text text,
              struct csv_value *value);

/* The same for one kind, or else they return 0.  FORMAT is null, or is for
   strptime with %f for the digits of a fraction.  Unless ANY_ORDER, a date such
   as 1/31/2024 has every order ruled out.  */
int csv_scan_number (struct csv_text text, struct number *number);
int csv_scan_date (struct csv_text text, const char *format, bool any_order,
                   struct csv_value *value);

/* Return 1 or 0 for true or false, in any case, and for #t or #f; else -1.
   Which of the two it is takes no branch.  */
static inline int
csv_scan_truth (struct csv_text text)
{
  uint64_t size = text_size (text), word = load_word (text.start);

  if (size == 2 && *text.start == '#')
    return text.start[1] == 't' ? 1 : text.start[1] == 'f' ? 0 : -1;
  if (size < 4 || size > 5)
    return -1;
  word
      = (word | EACH_BYTE * ' ') ^ load_word (&"falsetrue    "[5 * (5 - size)]);
  return word << (64 - 8 * size) ? -1 : size == 4;
}

/* Store VALUE at ELEMENT, or say why not.  FACTS has its own, the orders that
   its column rules out, and FACT_WHOLE only if it may not be rounded.  */
enum csv_cause csv_store (const struct csv_dialect *dialect,
                          const struct csv_value *value, int facts,
                          enum morph_dtype dtype, char *element);

/* Store NUMBER, whose decimal mark is MARK, as the real DTYPE.  A float is
   rounded to nearest; otherwise the number must fit exactly.  */
enum csv_cause number_store (const struct number *number, char mark,
                             enum morph_dtype dtype, void *element);

/* Store VALUE at ELEMENT, if DTYPE holds every integer up to it.  */
enum csv_cause integer_store (int64_t value, enum morph_dtype dtype,
                              void *element);

/* The codes of a column's texts.  Those with one normal form share one.  */

struct csv_level
{
  struct csv_level *previous;
  int64_t code;
  uint64_t hash;
  uint32_t size;
  bool normal; /* Whether it is the text that its code stands for.  */
  char text[];
};

struct csv_levels
{
  struct csv_level **slots, *last;
  int64_t slot_count, filled, count;
  size_t room;
  char *free; /* ROOM bytes, for more levels.  */
};

/* TEXT's code, or -1.  Threads may look at once, while none adds.  */
int64_t csv_find_level (const struct csv_levels *levels, struct csv_text text);

/* Number the new TEXT, in RUN's memory; or return -1 if RUN is refused.  */
int64_t csv_add_level (struct morph_run *run, struct csv_levels *levels,
                       struct csv_text text);

/* Tables.  */

struct csv_column
{
  int64_t index; /* In the file.  */
  int type;      /* Facts for csv_store; FACT_WORD to encode; 0 only to look. */
  atomic_int facts;
  enum morph_dtype dtype;
  /* Set by csv_fill: whether a plain number with the decimal MARK can add no
     fact that matters.  */
  bool plain;
  char mark;
  char *elements;
  int64_t step;             /* The bytes from one row to the next.  */
  const void *missing;      /* The element for a missing value, or null.  */
  struct csv_levels levels; /* Its words, or its unit.  */
};

struct csv_fault
{
  enum csv_cause cause;
  struct csv_place place;
  int64_t column;
};

/* Convert TABLE's first ROWS into COUNT COLUMNS, which are in the file's order,
   and add to their facts.  Return the first fault of a whole row, which stops
   the work; or else the first of a cell.  */
struct csv_fault csv_fill (const struct csv_reader *reader,
                           const struct csv_table *table, int64_t rows,
                           struct csv_column *columns, int64_t count);

/* Writing.  */

/* Write the real ELEMENT at TEXT, in as few digits as read back to the same
   bits, and return the end of the text.  */
char *number_print (char *text, enum morph_dtype dtype, const void *element);

/* The whole of an element of SIZE bytes, as an integer.  */
uint64_t load_bits (const void *element, size_t size);

/* The most that a cell of DTYPE takes, with what follows it.  */
size_t csv_cell_size (enum morph_dtype dtype);

/* Write ELEMENTS number FIRST up to LAST, of a matrix with that many COLUMNS,
   at TEXT, and return its length; or -1 if the run is refused.  */
int64_t csv_print (struct morph_run *run, enum morph_dtype dtype,
                   const char *elements, int64_t columns, int64_t first,
                   int64_t last, char *text);

#endif
