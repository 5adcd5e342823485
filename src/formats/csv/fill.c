/* The second pass over a CSV table: its cells become elements.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/csv/csv.h"

#include "core/dtype.h"
#include "core/layout.h"
#include "core/threads.h"

enum
{
  /* The chunks that are converted together, before new levels are numbered.  */
  WAVE = UNLESS_FUZZING (128, 3),
  /* Each worker holds a chunk; this many bytes of result pay for one byte.  */
  RESULT_PER_SCRATCH = 8
};

struct filling
{
  struct csv_reader reader; /* Its buffer has CAPACITY bytes for each worker. */
  const struct csv_table *table;
  int64_t rows;
  struct csv_column *columns, *end;
  const struct csv_place *wave;
  struct csv_fault faults[WAVE]; /* The first of each chunk.  */
  bool alone;
};

/* Add to COLUMN's facts those of TEXT, and store it at ELEMENT.  */
static enum csv_cause
fill_unknown (struct filling *filling, struct csv_column *column,
              struct csv_text text, char *element)
{
  const struct csv_dialect *dialect = &filling->reader.dialect;
  struct csv_value value;
  int kind = column->type & FACTS_OF_KIND;
  int facts = csv_scan (dialect, text, &value);

  if (facts & ~atomic_load_explicit (&column->facts, memory_order_relaxed))
    column->facts |= facts;
  if (!kind)
    return CSV_FINE;
  if (facts & FACT_MISSING || (facts & FACT_NAN && kind != FACT_NUMBER))
    {
      if (column->missing)
        memcpy (element, column->missing, dtype_size (column->dtype));
      return column->missing ? CSV_FINE : CSV_MISSING;
    }
  if (!(kind & (FACT_WORD | facts | (facts & FACT_NAMED ? FACT_NUMBER : 0))))
    return CSV_OTHER_KIND;

  /* A column's first unit is its only level.  */
  if (kind == FACT_WORD || (kind == FACT_AMOUNT && !column->levels.last))
    {
      if (!filling->alone)
        return CSV_NEW_LEVEL;
      int64_t code = csv_add_level (filling->reader.run, &column->levels,
                                    kind == FACT_WORD ? text : value.unit);
      if (kind == FACT_WORD)
        return integer_store (code, column->dtype, element);
    }
  if (kind == FACT_AMOUNT && csv_find_level (&column->levels, value.unit) < 0)
    return CSV_OTHER_UNIT;
  return csv_store (dialect, &value, column->type | (facts & ~FACT_WHOLE),
                    column->dtype, element);
}

/* A known level, a truth or a plain number has no new fact.  */
CSV_INLINE enum csv_cause
fill_cell (struct filling *filling, struct csv_column *column,
           struct csv_text text, char *element)
{
  int64_t code = column->type == FACT_WORD
                     ? csv_find_level (&column->levels, text)
                 : column->type == FACT_TRUTH ? csv_scan_truth (text)
                                              : -1;

  if (code >= 0 && column->dtype == MORPH_s64)
    return *(int64_t *)element = code, CSV_FINE;
  if (code >= 0)
    return integer_store (code, column->dtype, element);
  if (column->plain
      && !(column->type & FACT_WHOLE && column->dtype == MORPH_f64)
      && decimal_read (text.start, text.end, column->mark, column->dtype,
                       element))
    return CSV_FINE;
  return fill_unknown (filling, column, text, element);
}

/* Take up to seven digits from WORD, into *VALUE, and return how many.  */
static inline int
take_digits (uint64_t word, int64_t *value)
{
  word ^= EACH_BYTE * '0';
  int count
      = __builtin_ctzll (((word + EACH_BYTE * 0x76) | word | UINT64_C (1) << 63)
                         & EACH_BYTE * 0x80)
        / 8;

  word = word << (56 - 8 * count) << 8;
  word = (word * 10 + (word >> 8)) & UINT64_C (0x00ff00ff00ff00ff);
  word = (word * 100 + (word >> 16)) & UINT64_C (0x0000ffff0000ffff);
  *value = (uint32_t)(word * 10000 + (word >> 32));
  return count;
}

/* Store the short number that the cell at AT has, and return the cell's end; or
   return null.  Both operands of the division are exact, so it rounds right. */
static inline const char *
fill_short (const struct csv_column *column, char delimiter, const char *at,
            char *element)
{
  static const int64_t tens[]
      = { 1, 10, 100, 1000, 10000, 100000, 1000000, 10000000 };
  uint64_t word = load_word (at);
  bool negative = (char)word == '-';
  int64_t whole, fraction = 0;
  int digits, decimals = 0;

  if (!column->plain
      || (column->dtype != MORPH_s64 && column->dtype != MORPH_f64)
      || !(digits = take_digits (word >> 8 * negative, &whole)))
    return NULL;
  at += negative + digits;
  if (*at == column->mark && *at != delimiter && column->dtype == MORPH_f64)
    decimals = take_digits (load_word (at + 1), &fraction), at += 1 + decimals;
  if (*at != delimiter && !is_line_end (*at))
    return NULL;
  if (column->dtype == MORPH_s64)
    *(int64_t *)element = negative ? -whole : whole;
  else
    *(double *)element = (double)(whole * tens[decimals] + fraction)
                         / (double)tens[decimals] * (1 - 2 * negative);
  return at;
}

/* Convert the cells of RECORD, which is number ROW, and note a first FAULT.  */
CSV_INLINE void
fill_row (struct filling *filling, const struct csv_reader *reader,
          struct csv_record *record, int64_t row, struct csv_fault *fault)
{
  struct csv_text text = { record->at, record->at };

  for (struct csv_column *column = filling->columns; column < filling->end;
       column++)
    {
      char *element = column->elements + row * column->step;
      while (!record->done && record->count < column->index)
        csv_next_cell (reader, record);
      /* A column that is picked twice keeps the TEXT.  */
      if (record->count == column->index && !record->done)
        {
          text.start = record->at;
          text.end = fill_short (column, reader->dialect.delimiter, record->at,
                                 element);
          if (text.end)
            {
              csv_end_cell (&reader->dialect, record, text.end, true);
              continue;
            }
          struct csv_cell cell = csv_next_cell (reader, record);
          text = cell.quoted.start ? csv_unquote (cell.text) : cell.text;
        }
      else if (record->count <= column->index)
        text.end = text.start;
      enum csv_cause cause = fill_cell (filling, column, text, element);
      if (cause && (!fault->cause || cause == CSV_NEW_LEVEL))
        *fault = (struct csv_fault){ cause, reader->place, column->index };
    }
}

static inline struct csv_fault
check_row (const struct csv_table *table, const struct csv_record *record)
{
  struct csv_place place = record->place;

  if (record->comment && table->wary && (uint8_t)record->start[1] > ' '
      && record->count >= table->least)
    return (struct csv_fault){ CSV_COMMENTED, place, 0 };
  if (record->misquoted >= 0)
    return (struct csv_fault){ CSV_MISQUOTED, place, record->misquoted };
  if (record->filled > 0 && !record->comment
      && (record->count < table->least || record->filled > table->most))
    return (struct csv_fault){ CSV_RAGGED, place,
                               min64 (record->count, table->most) };
  return (struct csv_fault){ .cause = CSV_FINE };
}

/* READER is a copy, which looks ahead.  */
static bool
is_next_row (const struct csv_table *table, struct csv_reader reader)
{
  struct csv_record record;

  return csv_read_record (&reader, &record) && is_row (table, &record);
}

static void
fill_chunk (void *data, int64_t index, int worker)
{
  struct filling *filling = data;
  const struct csv_table *table = filling->table;
  const struct csv_place *chunk = &filling->wave[index];
  struct csv_fault *fault = &filling->faults[index];
  struct csv_reader reader = filling->reader;
  int64_t row = chunk->rows;

  fault->cause = CSV_FINE;
  reader.place = *chunk;
  reader.buffer += worker * reader.capacity;
  if (row > filling->rows
      || !csv_load (&reader, chunk[1].offset - chunk->offset))
    return;
  while (text_size (reader.window) > 0)
    {
      struct csv_record record = csv_open_record (&reader, reader.window.start);
      if (begins_row (record.start) || is_next_row (table, reader))
        {
          if (row == filling->rows)
            return;
          fill_row (filling, &reader, &record, row++, fault);
        }
      if (fault->cause == CSV_NEW_LEVEL || run_failed (reader.run))
        return;
      csv_close_record (&reader, &record);
      struct csv_fault broken = check_row (table, &record);
      if (broken.cause)
        {
          *fault = broken;
          return;
        }
    }
  if (row != chunk[1].rows)
    morph_refuse (reader.run, MORPH_ERROR_IO,
                  "the file changed while it was being read");
}

static void
prepare_column (const struct csv_dialect *dialect, struct csv_column *column)
{
  column->plain = column->type & column->facts & FACT_NUMBER
                  && (dialect->sure || column->facts & FACT_WHOLE)
                  && !*dialect->missing && !dialect->date_format
                  && dtype_table[column->dtype].kind != KIND_COMPLEX;
  /* No UTF-8 has the byte that stands for no mark.  */
  column->mark = dialect->sure && !(column->type & FACT_WHOLE)
                     ? dialect->decimal
                     : '\377';
}

struct csv_fault
csv_fill (const struct csv_reader *reader, const struct csv_table *table,
          int64_t rows, struct csv_column *columns, int64_t count)
{
  struct morph_run *run = reader->run;
  struct filling filling
      = { *reader, table, rows, columns, .end = columns + count };
  struct csv_fault first = { .cause = CSV_FINE };
  int64_t room = CSV_MARGIN;
  bool broken = false;

  for (int64_t i = 0; i < table->chunk_count; i++)
    room = max64 (room, table->chunks[i + 1].offset - table->chunks[i].offset
                            + CSV_MARGIN);
  run->threads = parallel_workers (
      run, 1 + rows * count * sizeof (double) / RESULT_PER_SCRATCH / room);
  filling.reader.buffer = morph_run_allocate (run, run->threads * room);
  filling.reader.capacity = room;
  filling.reader.last = true;
  /* The first waves are short, since most levels are new in them.  */
  for (int64_t done = 0, size = 1; size > 0 && !broken && !run_failed (run);
       size = min64 (min64 (done, WAVE), table->chunk_count - done))
    {
      for (int64_t i = 0; i < count; i++)
        prepare_column (&reader->dialect, &columns[i]);
      filling.wave = table->chunks + done;
      filling.alone = false;
      parallel_for (run, size, fill_chunk, &filling);
      filling.alone = true;
      for (int64_t i = 0; i < size && !broken && !run_failed (run); i++, done++)
        {
          if (filling.faults[i].cause == CSV_NEW_LEVEL)
            fill_chunk (&filling, i, 0), morph_run_poll (run);
          broken = filling.faults[i].cause >= CSV_MISQUOTED;
          first = first.cause && !broken ? first : filling.faults[i];
        }
    }
  return first;
}
