/* Reading a CSV file's records in order, and the survey of them.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/csv/records.h"

#include "core/layout.h"

#include <inttypes.h>
#include <unistr.h>

enum
{
  FIRST_WINDOW_SIZE = UNLESS_FUZZING (64 << 10, 8),
  RECORD_LIMIT = 64 << 20, /* In bytes.  */
  TAIL_ROWS = 100
};

struct csv_text
csv_unquote (struct csv_text text)
{
  char *to = memchr (text.start, '"', (size_t)text_size (text));

  for (const char *at = to; to && at < text.end; at += *at == '"' ? 2 : 1)
    *to++ = *at;
  return (struct csv_text){ text.start, to ? to : text.end };
}

bool
csv_is_hash_value (const struct csv_dialect *dialect, const char *at)
{
  const char *end = find_cell_end (dialect, at);
  const char *mark = at + 1 + strspn (at + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");

  return *at == '#'
         && ((end - at == 2 && (at[1] == 't' || at[1] == 'f'))
             || (end - at == 4 && memcmp (at, "#N/A", 4) == 0)
             || (mark == end - 1 && (*mark == '!' || *mark == '?')));
}

bool
csv_load (struct csv_reader *reader, int64_t size)
{
  reader->window = (struct csv_text){ reader->buffer, reader->buffer + size };
  memset (reader->buffer + size, '\n', CSV_MARGIN);
  return source_read (reader->run, &reader->source, reader->place.offset,
                      reader->buffer, size)
         == MORPH_DONE;
}

/* Refuse the run unless the window is UTF-8, but for a last character that the
   next will complete.  */
static bool
check_text (struct csv_reader *reader)
{
  const char *at = reader->window.start, *end = reader->window.end;
  int64_t line = reader->place.line;

  /* ASCII is passed over faster than u8_check does it.  */
  while (end - at >= 8 && !(load_word (at) & EACH_BYTE * 0x80))
    at += 8;
  const char *bad = (const char *)u8_check ((const uint8_t *)at, end - at);
  if (!bad
      || (!reader->last
          && u8_mbtoucr (&(ucs4_t){ 0 }, (const uint8_t *)bad, end - bad)
                 == -2))
    return true;
  for (at = reader->window.start; at < bad; at++)
    line += ends_line (at);
  morph_refuse (reader->run, MORPH_ERROR_FORMAT,
                "line %" PRId64 ": the text is not valid UTF-8\nhint: name its "
                "encoding, as with #:encoding \"windows-1252\"",
                line);
  return false;
}

/* Fill the window from its place on, in a larger buffer if it was full.  */
static bool
slide (struct csv_reader *reader)
{
  int64_t rest = reader->source.size - reader->place.offset;

  morph_run_poll (reader->run);
  if (reader->window.start == reader->buffer)
    {
      if (reader->capacity >= RECORD_LIMIT)
        {
          morph_refuse (reader->run, MORPH_ERROR_FORMAT,
                        "line %" PRId64 ": the row is longer than the limit of "
                        "%d bytes\nhint: is a quote never closed?",
                        reader->place.line, RECORD_LIMIT);
          return false;
        }
      reader->capacity = max64 (2 * reader->capacity, FIRST_WINDOW_SIZE);
      reader->buffer
          = morph_run_allocate (reader->run, reader->capacity + CSV_MARGIN);
    }
  reader->last = rest <= reader->capacity;
  return reader->buffer && csv_load (reader, min64 (rest, reader->capacity))
         && check_text (reader);
}

bool
csv_read_record (struct csv_reader *restrict reader,
                 struct csv_record *restrict record)
{
  do
    if (reader->window.start != reader->window.end)
      {
        *record = csv_open_record (reader, reader->window.start);
        if (!csv_close_record (reader, record))
          continue;
        if (record->count > CSV_COLUMN_LIMIT)
          morph_refuse (reader->run, MORPH_ERROR_FORMAT,
                        "line %" PRId64 ": %" PRId64
                        " columns are above the limit of %d",
                        record->place.line, record->count, CSV_COLUMN_LIMIT);
        return record->count <= CSV_COLUMN_LIMIT;
      }
  while (!reader->last && slide (reader));
  return false;
}

/* Pass over the window's next line, if it is sure to be a whole row: no cell is
   open if its last quote follows a letter or digit.  */
static inline bool
skim_row (struct csv_reader *reader)
{
  const char *at = reader->window.start;

  /* Where lines end in CR, the search for a line feed would be long.  */
  if (at == reader->buffer || at[-1] != '\n' || !begins_row (at))
    return false;
  const char *end = memchr (at, '\n', text_size (reader->window) + 1);
  const char *quote = memrchr (at + 1, '"', end - at - 1);
  struct csv_record row = { .at = end, .lines = 1, .done = true };
  return (quote ? is_letter (quote[-1]) || is_digit (quote[-1]) : *at != '"')
         && !memchr (at, '\r', end - at - 1) && csv_close_record (reader, &row);
}

void
csv_survey (struct csv_reader *reader, struct csv_table *table)
{
  struct csv_place *chunk = table->chunks, here = reader->place;
  struct csv_place next_tail = table->tail = *chunk = here;
  struct csv_record record;

  for (bool skimmed;
       (skimmed = skim_row (reader)) || csv_read_record (reader, &record);
       here = reader->place)
    {
      if (here.offset - chunk->offset >= CSV_CHUNK_SIZE)
        *++chunk = here;
      if (!skimmed && !is_row (table, &record))
        continue;
      if (here.rows - next_tail.rows >= TAIL_ROWS
          || here.offset - next_tail.offset >= CSV_CHUNK_SIZE)
        table->tail = next_tail, next_tail = here;
      reader->place.rows++;
    }
  *++chunk = here;
  table->chunk_count = chunk - table->chunks;
}
