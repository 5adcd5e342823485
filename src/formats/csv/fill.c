/* The second pass over a CSV table: its cells become elements.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/csv/csv.h"

#include "core/dtype.h"
#include "core/threads.h"

#include <string.h>

enum
{
  LEVEL_SLOTS = UNLESS_FUZZING (4096, 4),
  LEVEL_SIZE = 46,
  /* Each worker holds a chunk; this many bytes of result pay for one byte.  */
  RESULT_PER_SCRATCH = 8
};

/* A text whose number is known, which saves asking for it.  */
struct level
{
  int64_t column, code;
  uint8_t size;
  bool quoted;
  char text[LEVEL_SIZE];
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
  struct level *levels; /* Null unless a column is encoded.  */
  atomic_llong faulty_chunk;
};

static int64_t
find_code (struct filling *filling, int64_t column, const struct csv_cell *cell)
{
  const struct csv_table *table = filling->table;
  size_t size = (size_t)(cell->text.end - cell->text.start);
  uint64_t hash = (uint64_t)column;

  if (size > LEVEL_SIZE)
    return table->encode (table->encode_data, column, cell);
  for (size_t i = 0; i < size; i++)
    hash = (hash * 31 + (uint8_t)cell->text.start[i]) * 0x9e3779b97f4a7c15;

  struct level *level = &filling->levels[(hash >> 40) % LEVEL_SLOTS];
  if (level->column != column || level->size != size
      || level->quoted != cell->quoted
      || memcmp (level->text, cell->text.start, size) != 0)
    {
      *level = (struct level){
        .column = column,
        .code = table->encode (table->encode_data, column, cell),
        .size = (uint8_t)size,
        .quoted = cell->quoted,
      };
      memcpy (level->text, cell->text.start, size);
    }
  return level->code;
}

static enum csv_cause
encode_cell (struct filling *filling, int64_t column,
             const struct csv_cell *cell, char *element)
{
  char text[DECIMAL_TEXT_SIZE];

  if (csv_is_missing (filling->dialect, cell->text))
    return CSV_MISSING;
  int64_t code = find_code (filling, column, cell);
  if (code < 0)
    return CSV_UNFIT;

  /* The user's marks for a missing value do not apply to a code.  */
  struct csv_dialect plain
      = { .decimal = '.', .dtype = filling->dialect->dtype };
  return csv_convert (
      &plain, (struct csv_text){ text, number_print (text, MORPH_s64, &code) },
      element);
}

static struct csv_fault
fill_row (struct filling *filling, const struct csv_record *record, int64_t row)
{
  const struct csv_table *table = filling->table;
  size_t size = dtype_size (filling->dialect->dtype);
  char *element = table->elements + row * table->column_count * size;

  for (int64_t i = 0; i < table->column_count; i++, element += size)
    {
      int64_t index = table->columns[i].index;
      const struct csv_cell *cell = &record->cells[index];
      enum csv_cause cause
          = index >= record->filled ? CSV_MISSING
            : table->columns[i].encoded
                ? encode_cell (filling, index, cell, element)
                : csv_convert (filling->dialect, cell->text, element);

      if (cause == CSV_MISSING && table->missing)
        memcpy (element, table->missing, size);
      else if (cause != CSV_FINE)
        return (struct csv_fault){ cause, record->place, index };
    }
  return (struct csv_fault){ .cause = CSV_FINE };
}

static void
fill_chunk (void *data, int64_t index, int number)
{
  struct filling *filling = data;
  struct worker *worker = &filling->workers[number];
  const struct csv_chunk *chunk = &filling->table->chunks[index];
  int64_t size = chunk[1].place.offset - chunk->place.offset, row = chunk->row;
  struct csv_window window = { .at = worker->buffer,
                               .end = worker->buffer + size,
                               .place = chunk->place,
                               .last = true,
                               .delimiter = filling->dialect->delimiter };
  struct csv_record record
      = { .capacity = filling->width, .cells = worker->cells };
  struct csv_fault fault = { .cause = CSV_FINE };

  /* Earlier chunks go on after a fault, so that the first one is found.  */
  if (index > filling->faulty_chunk || worker->fault.cause != CSV_FINE
      || source_read (filling->run, filling->source, chunk->place.offset,
                      worker->buffer, size)
             != MORPH_DONE)
    return;
  worker->buffer[size] = '\n';
  while (fault.cause == CSV_FINE && csv_scan_record (&window, &record))
    if (record.filled > 0 && row++ < chunk[1].row)
      fault = fill_row (filling, &record, row - 1);
  if (fault.cause == CSV_FINE && row != chunk[1].row)
    fault = (struct csv_fault){ CSV_CHANGED, chunk->place, 0 };
  if (fault.cause != CSV_FINE)
    {
      worker->fault = fault;
      filling->faulty_chunk = index;
    }
}

/* Give the run as many workers as the result's size justifies.  */
static bool
equip_workers (struct filling *filling)
{
  struct morph_run *run = filling->run;
  const struct csv_table *table = filling->table;
  int64_t largest = 0;

  for (int64_t i = 0; i < table->chunk_count; i++)
    {
      const struct csv_chunk *chunk = &table->chunks[i];
      if (largest < chunk[1].place.offset - chunk->place.offset)
        largest = chunk[1].place.offset - chunk->place.offset;
    }

  size_t cells_size = filling->width * sizeof (struct csv_cell);
  size_t result = table->chunks[table->chunk_count].row * table->column_count
                  * dtype_size (filling->dialect->dtype);
  size_t affordable
      = 1 + result / RESULT_PER_SCRATCH / (largest + cells_size + 1);
  run->threads = filling->levels ? 1 : parallel_workers (run, affordable);
  filling->workers
      = morph_run_allocate (run, run->threads * sizeof *filling->workers);
  for (int i = 0; i < run->threads && !run_failed (run); i++)
    filling->workers[i]
        = (struct worker){ .buffer = morph_run_allocate (run, largest + 1),
                           .cells = morph_run_allocate (run, cells_size) };
  return !run_failed (run);
}

enum morph_answer
csv_fill (struct morph_run *run, const struct source *source,
          const struct csv_dialect *dialect, struct csv_table *table)
{
  struct filling filling = { .run = run,
                             .source = source,
                             .dialect = dialect,
                             .table = table,
                             .faulty_chunk = INT64_MAX };
  bool encoding = false;

  for (int64_t i = 0; i < table->column_count; i++)
    {
      encoding |= table->columns[i].encoded;
      if (filling.width <= table->columns[i].index)
        filling.width = table->columns[i].index + 1;
    }
  if (encoding)
    {
      size_t size = LEVEL_SLOTS * sizeof *filling.levels;
      filling.levels = morph_run_allocate (run, size);
      if (!filling.levels)
        return MORPH_REFUSED;
      memset (filling.levels, 0, size);
    }
  if (!equip_workers (&filling))
    return MORPH_REFUSED;

  /* The pool's tasks must return, and encoding may not.  */
  if (encoding)
    for (int64_t i = 0; i < table->chunk_count && !run_failed (run); i++)
      {
        fill_chunk (&filling, i, 0);
        morph_run_poll (run);
      }
  else
    parallel_for (run, table->chunk_count, fill_chunk, &filling);

  for (int i = 0; i < run->threads; i++)
    {
      struct csv_fault fault = filling.workers[i].fault;
      if (fault.cause != CSV_FINE
          && (table->fault.cause == CSV_FINE
              || fault.place.offset < table->fault.place.offset))
        table->fault = fault;
    }
  return run_failed (run) ? MORPH_REFUSED : MORPH_DONE;
}
