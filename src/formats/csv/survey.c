/* The first pass over a CSV table: counting its rows, and cutting it up.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/csv/csv.h"

enum
{
  CHUNK_SIZE = UNLESS_FUZZING (128 << 10, 16),
  TAIL_ROWS = 100
};

/* Pass over the window's next row, if it is whole and has no quotes.  */
static inline bool
skim_row (struct csv_window *window)
{
  const char *at = window->at;

  if (at == window->end || !begins_row (*at))
    return false;
  at += strcspn (at, "\"\r\n");
  at += at[0] == '\r' && at[1] == '\n';
  if (*at != '\n' || at >= window->end)
    return false;
  window->place.offset += at + 1 - window->at;
  window->place.line++;
  window->at = at + 1;
  return true;
}

struct csv_place
csv_survey (struct csv_reader *reader, struct csv_table *table)
{
  struct csv_window *window = &reader->window;
  struct csv_cell first;
  struct csv_record record = { .capacity = 1, .cells = &first };
  struct csv_chunk tail = { window->place, 0 }, next_tail = tail, *chunk;

  chunk = table->chunks = morph_run_allocate (
      reader->run, (reader->source->size / CHUNK_SIZE + 2) * sizeof *chunk);
  if (!chunk)
    return tail.place;
  *chunk = tail;
  for (int64_t rows = 0;;)
    {
      int64_t offset = window->place.offset, line = window->place.line;
      bool skimmed = skim_row (window);
      if (!skimmed && !csv_read_record (reader, &record))
        {
          *++chunk = (struct csv_chunk){ window->place, table->rows = rows };
          table->chunk_count = chunk - table->chunks;
          return tail.place;
        }
      if (offset - chunk->place.offset >= CHUNK_SIZE)
        *++chunk = (struct csv_chunk){ { offset, line }, rows };
      if (!skimmed && !is_row (table, &record))
        continue;
      if (rows - next_tail.row >= TAIL_ROWS
          || offset - next_tail.place.offset >= CHUNK_SIZE)
        tail = next_tail,
        next_tail = (struct csv_chunk){ { offset, line }, rows };
      rows++;
    }
}
