/* CSV text, cut into records and cells.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/csv/records.h"

#include <inttypes.h>
#include <string.h>

enum
{
  FIRST_WINDOW_SIZE = UNLESS_FUZZING (64 << 10, 8)
};

/* NUL is what fixed-width exports pad with.  */
static inline bool
is_blank (char byte)
{
  return byte == ' ' || byte == '\t' || byte == '\0';
}

static inline bool
is_line_end (char byte)
{
  return byte == '\n' || byte == '\r';
}

static inline bool
is_no_break_space (const char *at)
{
  return at[0] == '\302' && at[1] == '\240';
}

static inline struct csv_text
trim (const char *start, const char *end)
{
  while (start < end && (is_blank (*start) || is_no_break_space (start)))
    start += is_blank (*start) ? 1 : 2;
  while (start < end
         && (is_blank (end[-1])
             || (end - start > 1 && is_no_break_space (end - 2))))
    end -= is_blank (end[-1]) ? 1 : 2;
  return (struct csv_text){ start, end };
}

/* The window's closing line feed stops this loop and the next.  */
static inline const char *
skip_padding (const char *at, char delimiter)
{
  while (is_blank (*at) && (*at != delimiter || delimiter == ' '))
    at++;
  return at;
}

static inline const char *
find_cell_end (const char *at, char delimiter)
{
  for (;; at++)
    {
      while ((unsigned char)*at > ' ' && *at != delimiter)
        at++;
      if (*at == delimiter || is_line_end (*at)
          || (delimiter == ' ' && is_blank (*at)))
        return at;
    }
}

/* The closing quote of the cell whose text begins at AT, or END.  */
static const char *
find_closing_quote (const char *at, const char *end, int64_t *line)
{
  for (; at < end; at++)
    if (*at != '"')
      *line += *at == '\n' || (*at == '\r' && at[1] != '\n');
    else if (at[1] == '"')
      at++;
    else
      break;
  return at;
}

/* Scan the cell at AT, the next of RECORD, and return its end.  */
static inline const char *
scan_cell (const char *at, const struct csv_window *window,
           struct csv_record *record, int64_t *line)
{
  struct csv_cell cell = { .quoted = *at == '"' && !window->ignore_quotes };
  const char *end;

  if (cell.quoted)
    {
      const char *quote = find_closing_quote (at + 1, window->end, line);
      const char *after = quote < window->end ? quote + 1 : quote;
      end = find_cell_end (after, window->delimiter);
      cell.text = window->verbatim ? (struct csv_text){ at + 1, quote }
                                   : trim (at + 1, quote);
      if (quote == window->end || trim (after, end).start < end)
        {
          cell.text = (struct csv_text){ at, end };
          if (record->misquoted < 0)
            record->misquoted = record->count;
        }
    }
  else
    {
      end = find_cell_end (at, window->delimiter);
      cell.text = trim (at, end);
    }

  if (record->count < record->capacity)
    record->cells[record->count] = cell;
  record->count++;
  if (cell.text.start < cell.text.end)
    record->filled = record->count;
  return end;
}

bool
csv_scan_record (struct csv_window *window, struct csv_record *record)
{
  const char *at = window->at;
  char delimiter = window->delimiter;
  int64_t line = window->place.line;

  if (at == window->end)
    return false;
  record->place = window->place;
  record->count = record->filled = 0;
  record->misquoted = -1;
  for (;;)
    {
      at = scan_cell (skip_padding (at, delimiter), window, record, &line);
      if (delimiter == ' ')
        at = skip_padding (at, delimiter);
      if (is_line_end (*at))
        break;
      at += delimiter != ' ';
    }

  /* The next window may begin with the second half of a CR LF.  */
  if (!window->last && window->end - at < 2)
    return false;
  if (at < window->end)
    at += at[0] == '\r' && at[1] == '\n' && window->end - at > 1 ? 2 : 1;
  window->place.offset += at - window->at;
  window->place.line = line + 1;
  window->at = at;
  return true;
}

void
csv_reader_init (struct csv_reader *reader, struct morph_run *run,
                 const struct source *source, char delimiter,
                 struct csv_place start)
{
  *reader = (struct csv_reader){
    .run = run,
    .source = source,
    .window = { .place = start, .delimiter = delimiter },
  };
}

/* Fill the window from its place on, in a larger buffer if it was full.  */
static bool
slide (struct csv_reader *reader)
{
  struct csv_window *window = &reader->window;

  morph_run_poll (reader->run);
  if (window->at == reader->buffer)
    {
      if (reader->capacity >= CSV_RECORD_LIMIT)
        {
          morph_refuse (reader->run, MORPH_ERROR_FORMAT,
                        "line %" PRId64 ": the row is longer than the limit of "
                        "%d bytes\nhint: is a quote never closed?",
                        window->place.line, CSV_RECORD_LIMIT);
          return false;
        }
      reader->capacity
          = reader->capacity ? 2 * reader->capacity : FIRST_WINDOW_SIZE;
      reader->buffer
          = morph_run_allocate (reader->run, (size_t)reader->capacity + 1);
    }

  int64_t rest = reader->source->size - window->place.offset;
  int64_t size = rest < reader->capacity ? rest : reader->capacity;
  if (!reader->buffer
      || source_read (reader->run, reader->source, window->place.offset,
                      reader->buffer, size)
             != MORPH_DONE)
    return false;
  reader->buffer[size] = '\n';
  window->at = reader->buffer;
  window->end = reader->buffer + size;
  window->last = size == rest;
  return true;
}

bool
csv_read_record (struct csv_reader *reader, struct csv_record *record)
{
  while (!csv_scan_record (&reader->window, record))
    if (reader->window.last || !slide (reader))
      return false;
  return true;
}

bool
csv_read_whole_record (struct csv_reader *reader, struct csv_record *record)
{
  struct csv_window *window = &reader->window;

  if (!csv_read_record (reader, record))
    return false;
  if (record->count <= record->capacity)
    return true;
  if (record->count > CSV_COLUMN_LIMIT)
    {
      morph_refuse (reader->run, MORPH_ERROR_FORMAT,
                    "line %" PRId64 ": %" PRId64
                    " columns are above the limit of %d",
                    record->place.line, record->count, CSV_COLUMN_LIMIT);
      return false;
    }

  record->capacity = record->count + record->count / 4;
  record->cells = morph_run_allocate (reader->run, (size_t)record->capacity
                                                       * sizeof *record->cells);
  window->at -= window->place.offset - record->place.offset;
  window->place = record->place;
  return record->cells && csv_scan_record (window, record);
}
