/* The second pass over a CSV table: its cells become elements.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/csv/csv.h"

#include "core/dtype.h"
#include "core/layout.h"
#include "core/threads.h"

#include <string.h>

enum
{
  /* The chunks that are converted together, before new levels are numbered.  */
  WAVE = UNLESS_FUZZING (128, 3),
  /* Each worker holds a chunk; this many bytes of result pay for one byte.  */
  RESULT_PER_SCRATCH = 8
};

struct worker
{
  char *buffer;
  struct csv_cell *cells;
  struct csv_fault fault;
};

struct filling
{
  struct morph_run *run;
  const struct source *source;
  const struct csv_dialect *dialect;
  const struct csv_table *table;
  int64_t width; /* The cells of a record that matter.  */
  struct worker *workers;
  const struct csv_chunk *wave;
  bool alone, deferred[WAVE];
  atomic_bool broken;
};

static inline void
add_facts (struct csv_column *column, int facts)
{
  if (facts & ~atomic_load_explicit (&column->facts, memory_order_relaxed))
    column->facts |= facts;
}

static enum csv_cause
fill_unknown (struct filling *filling, struct csv_column *column,
              struct csv_text text, char *element)
{
  const struct csv_dialect *dialect = filling->dialect;
  struct csv_value value;
  int kind = column->type & FACTS_OF_KIND;

  if (column->plain
      && !(column->type & FACT_WHOLE && column->dtype == MORPH_f64)
      && decimal_read (text.start, text.end, column->mark, column->dtype,
                       element))
    return CSV_FINE;
  int facts = csv_scan (dialect, text, &value);
  add_facts (column, facts);
  if (!kind)
    return CSV_FINE;
  if (facts & FACT_MISSING || (facts & FACT_NAN && kind != FACT_NUMBER))
    {
      if (column->missing)
        memcpy (element, column->missing, dtype_size (column->dtype));
      return column->missing ? CSV_FINE : CSV_MISSING;
    }
  if (kind == FACT_WORD && !filling->alone)
    return CSV_NEW_LEVEL;
  if (kind == FACT_WORD)
    {
      int64_t code = csv_add_level (filling->run, column->levels, text);
      return code >= 0 && integer_store (code, column->dtype, element)
                 ? CSV_FINE
                 : CSV_UNFIT;
    }
  if (!(kind & (facts & FACT_NAMED ? FACT_NUMBER : facts)))
    return CSV_OTHER_KIND;

  /* A column's first unit is its only level.  */
  if (kind == FACT_AMOUNT && csv_find_level (column->levels, value.unit) < 0)
    {
      if (column->levels->last || !filling->alone)
        return column->levels->last ? CSV_OTHER_UNIT : CSV_NEW_LEVEL;
      csv_add_level (filling->run, column->levels, value.unit);
    }
  return csv_store (dialect, &value, column->type | (facts & ~FACT_WHOLE),
                    column->dtype, element);
}

static inline __attribute__ ((always_inline)) enum csv_cause
fill_cell (struct filling *filling, struct csv_column *column,
           struct csv_text text, char *element)
{
  int64_t code = column->type == FACT_WORD
                     ? csv_find_level (column->levels, text)
                 : column->type == FACT_TRUTH ? csv_scan_truth (text)
                                              : -1;

  if (code < 0)
    return fill_unknown (filling, column, text, element);
  return integer_store (code, column->dtype, element) ? CSV_FINE : CSV_UNFIT;
}

static void
note_fault (struct csv_fault *first, struct csv_fault fault)
{
  if (fault.cause
      && (!first->cause || fault.place.offset < first->place.offset))
    *first = fault;
}

/* Take up to seven digits from *AT, into *VALUE, and return how many.  */
static inline int
take_digits (const char **at, int64_t *value)
{
  uint64_t word = load_word (*at) ^ EACH_BYTE * '0';
  int count
      = __builtin_ctzll (((word + EACH_BYTE * 0x76) | word | UINT64_C (1) << 63)
                         & EACH_BYTE * 0x80)
        / 8;

  word = word << (56 - 8 * count) << 8;
  word = (word * 10 + (word >> 8)) & UINT64_C (0x00ff00ff00ff00ff);
  word = (word * 100 + (word >> 16)) & UINT64_C (0x0000ffff0000ffff);
  *value = (uint32_t)(word * 10000 + (word >> 32));
  *at += count;
  return count;
}

/* Store the short number that the cell at AT has, and return the cell's end; or
   return null.  Both operands of the division are exact, so it rounds right. */
static inline const char *
fill_short (const struct csv_syntax *syntax, const struct csv_column *column,
            const char *at, char *element)
{
  static const int64_t tens[]
      = { 1, 10, 100, 1000, 10000, 100000, 1000000, 10000000 };
  bool negative = *at == '-';
  int64_t whole, fraction = 0;
  int decimals = 0;

  at += negative;
  if (!column->plain
      || (column->dtype != MORPH_s64 && column->dtype != MORPH_f64)
      || !take_digits (&at, &whole))
    return NULL;
  if (*at == column->mark && *at != syntax->delimiter
      && column->dtype == MORPH_f64)
    at++, decimals = take_digits (&at, &fraction);
  if (*at != syntax->delimiter && !is_line_end (*at))
    return NULL;
  if (column->dtype == MORPH_s64)
    *(int64_t *)element = negative ? -whole : whole;
  else
    *(double *)element = (double)(whole * tens[decimals] + fraction)
                         / (double)tens[decimals] * (1 - 2 * negative);
  return at;
}

static inline char *
element_of (const struct csv_column *column, int64_t row)
{
  return column->type ? column->elements + row * column->step : NULL;
}

/* Convert the cell at START into COLUMN, unless that is null, and return its
   end; or return null if it has padding, inner quotes, a comment or a fault. */
static inline const char *
fill_plain_cell (struct filling *filling, struct csv_column *column,
                 const char *start, int64_t row)
{
  const struct csv_syntax *syntax = &filling->dialect->syntax;
  char *element = column ? element_of (column, row) : NULL;
  const char *end = column ? fill_short (syntax, column, start, element) : NULL;

  if (end)
    return end;
  end = find_cell_end (start, syntax);
  bool quoted = *start == '"';
  struct csv_text text = { start + quoted, end - quoted };
  if (*start == syntax->comment
      || (quoted && memchr (text.start, '"', end - text.start) != text.end)
      || (text.start < text.end
          && ((int8_t)*text.start <= ' ' || (int8_t)text.end[-1] <= ' ')))
    return NULL;
  return column && fill_cell (filling, column, text, element) ? NULL : end;
}

/* Most rows need not be cut into cells first.  Convert the one at AT and return
   its end; or return null, if anything about it is unusual.  */
static inline const char *
fill_plain_row (struct filling *filling, const char *at, int64_t row)
{
  const struct csv_table *table = filling->table;
  struct csv_column *column = table->columns;
  struct csv_column *last = column + table->column_count;
  char delimiter = filling->dialect->syntax.delimiter;

  for (int64_t index = 0;; index++, at++)
    {
      while (*at == ' ')
        at++;
      bool wanted = column < last && column->index == index;
      /* An empty cell here may be no cell, or begin an empty row.  */
      if (((index == 0 || delimiter == ' ') && !begins_row (at[*at == '"']))
          || !(at
               = fill_plain_cell (filling, wanted ? column++ : NULL, at, row)))
        return NULL;
      if (is_line_end (*at))
        return index == table->most - 1 && column == last ? at : NULL;
      if (*at != delimiter)
        return NULL;
    }
}

/* Return false if the row must wait for its turn.  */
static inline bool
fill_row (struct filling *filling, struct worker *worker,
          const struct csv_record *record, int64_t row)
{
  const struct csv_table *table = filling->table;
  struct csv_column *column = table->columns;

  for (; column < table->columns + table->column_count; column++)
    {
      struct csv_cell empty = { { worker->buffer, worker->buffer }, false };
      struct csv_cell *cell = column->index < record->filled
                                  ? &record->cells[column->index]
                                  : &empty;
      if (cell->quoted)
        *cell = (struct csv_cell){ csv_unquote (cell), false };
      enum csv_cause cause
          = fill_cell (filling, column, cell->text, element_of (column, row));
      if (cause == CSV_NEW_LEVEL || run_failed (filling->run))
        return false;
      note_fault (&worker->fault,
                  (struct csv_fault){ cause, record->place, column->index });
    }
  return true;
}

static inline struct csv_fault
check_row (const struct csv_table *table, const struct csv_record *record)
{
  struct csv_place place = record->place;

  if (record->tight && table->wary && record->count >= table->least)
    return (struct csv_fault){ CSV_COMMENTED, place, 0 };
  if (record->misquoted >= 0)
    return (struct csv_fault){ CSV_MISQUOTED, place, record->misquoted };
  if (record->filled > 0 && !record->comment
      && (record->count < table->least || record->filled > table->most))
    return (struct csv_fault){ CSV_RAGGED, place,
                               min64 (record->count, table->most) };
  return (struct csv_fault){ .cause = CSV_FINE };
}

static void
fill_chunk (void *data, int64_t index, int number)
{
  struct filling *filling = data;
  const struct csv_table *table = filling->table;
  const struct csv_chunk *chunk = &filling->wave[index];
  struct worker *worker = &filling->workers[number];
  int64_t size = chunk[1].place.offset - chunk->place.offset, row = chunk->row;
  struct csv_window window = { filling->dialect->syntax, chunk->place,
                               worker->buffer, worker->buffer + size, true };
  struct csv_record record
      = { .capacity = filling->width, .cells = worker->cells };

  if (row > table->rows
      || source_read (filling->run, filling->source, chunk->place.offset,
                      worker->buffer, size)
             != MORPH_DONE)
    return;
  memset (worker->buffer + size, '\n', CSV_MARGIN);
  for (const char *end;;)
    {
      while (row < table->rows && row < chunk[1].row
             && (end = fill_plain_row (filling, window.at, row)))
        {
          end += 1 + (end[0] == '\r' && end[1] == '\n');
          end = end < window.end ? end : window.end;
          window.place.offset += end - window.at, window.place.line++;
          window.at = end, row++;
        }
      if (!csv_scan_record (&window, &record))
        break;
      bool counts = is_row (table, &record);
      struct csv_fault fault = check_row (table, &record);
      if (counts && row == table->rows)
        return;
      if (fault.cause)
        {
          note_fault (&worker->fault, fault);
          filling->broken = true;
          return;
        }
      if (counts && !fill_row (filling, worker, &record, row++))
        {
          filling->deferred[index] = true;
          return;
        }
    }
  if (row != chunk[1].row)
    morph_refuse (filling->run, MORPH_ERROR_IO,
                  "the file changed while it was being read");
}

/* Give the run as many workers as the result's size justifies.  */
static bool
equip_workers (struct filling *filling)
{
  struct morph_run *run = filling->run;
  const struct csv_table *table = filling->table;
  int64_t largest = 0;

  for (int64_t i = 0; i < table->chunk_count; i++)
    largest = max64 (largest, table->chunks[i + 1].place.offset
                                  - table->chunks[i].place.offset);

  size_t cells_size = filling->width * sizeof (struct csv_cell);
  size_t result = table->rows * table->column_count * sizeof (double);
  run->threads = parallel_workers (
      run, 1 + result / RESULT_PER_SCRATCH / (largest + cells_size));
  filling->workers
      = morph_run_allocate (run, run->threads * sizeof *filling->workers);
  for (int i = 0; i < run->threads && !run_failed (run); i++)
    filling->workers[i]
        = (struct worker){ .buffer
                           = morph_run_allocate (run, largest + CSV_MARGIN),
                           .cells = morph_run_allocate (run, cells_size) };
  return !run_failed (run);
}

static void
prepare_column (const struct csv_dialect *dialect, struct csv_column *column,
                int64_t stride)
{
  column->plain = column->type & column->facts & FACT_NUMBER
                  && (dialect->sure || column->facts & FACT_WHOLE)
                  && !*dialect->missing && !dialect->date_format
                  && dtype_table[column->dtype].kind != KIND_COMPLEX;
  /* No UTF-8 has the byte that stands for no mark.  */
  column->mark = dialect->sure && !(column->type & FACT_WHOLE)
                     ? dialect->decimal
                     : '\377';
  column->step = stride * dtype_size (column->dtype);
}

void
csv_fill (struct morph_run *run, const struct source *source,
          const struct csv_dialect *dialect, struct csv_table *table)
{
  struct filling filling = { run, source, dialect, table, .width = 1 };

  for (int64_t i = 0; i < table->column_count; i++)
    filling.width = max64 (filling.width, table->columns[i].index + 1);
  if (!equip_workers (&filling))
    return;
  /* The first waves are short, since most levels are new in them.  */
  for (int64_t first = 0, count = 1;
       count > 0 && !filling.broken && !run_failed (run);)
    {
      for (int64_t i = 0; i < table->column_count; i++)
        prepare_column (dialect, &table->columns[i], table->stride);
      filling.wave = table->chunks + first;
      filling.alone = false;
      memset (filling.deferred, 0, sizeof filling.deferred);
      parallel_for (run, count, fill_chunk, &filling);
      filling.alone = true;
      for (int64_t i = 0; i < count && !run_failed (run); i++)
        if (filling.deferred[i])
          fill_chunk (&filling, i, 0), morph_run_poll (run);
      first += count;
      count = min64 (min64 (first, WAVE), table->chunk_count - first);
    }
  for (int i = 0; i < run->threads; i++)
    note_fault (&table->fault, filling.workers[i].fault);
}
