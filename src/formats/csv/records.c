/* CSV text, cut into records and cells.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/csv/records.h"

#include <inttypes.h>
#include <unistr.h>

enum
{
  FIRST_WINDOW_SIZE = UNLESS_FUZZING (64 << 10, 8)
};

static inline bool
ends_line (const char *at)
{
  return *at == '\n' || (*at == '\r' && at[1] != '\n');
}

/* The length of the blank or no-break space that AT begins with, or 0.  */
static inline int
padding_at (const char *at)
{
  return is_blank (*at) ? 1 : at[0] == '\302' && at[1] == '\240' ? 2 : 0;
}

struct csv_text
csv_trim (const char *start, const char *end)
{
  while (start < end && padding_at (start))
    start += padding_at (start);
  while (
      start < end
      && (is_blank (end[-1]) || (end - start > 1 && padding_at (end - 2) == 2)))
    end -= is_blank (end[-1]) ? 1 : 2;
  return (struct csv_text){ start, end > start ? end : start };
}

struct csv_text
csv_unquote (const struct csv_cell *cell)
{
  char *to = (char *)cell->text.start;

  if (!cell->quoted)
    return cell->text;
  for (const char *at = to; at < cell->text.end; at += *at == '"' ? 2 : 1)
    *to++ = *at;
  return (struct csv_text){ cell->text.start, to };
}

/* The window's closing line feed stops this loop and the next.  */
static inline const char *
skip_padding (const char *at, char delimiter)
{
  while (is_blank (*at) && (*at != delimiter || delimiter == ' '))
    at++;
  return at;
}

/* The closing quote of the cell whose text begins at AT, or END.  */
static const char *
find_closing_quote (const char *at, const char *end, int64_t *line)
{
  for (; at < end; at++)
    if (*at != '"')
      *line += ends_line (at);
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
  const struct csv_syntax *syntax = &window->syntax;
  bool quoted = *at == '"' && !syntax->ignore_quotes && !record->comment;
  const char *quote
      = quoted ? find_closing_quote (at + 1, window->end, line) : at;
  const char *after = quote + (quoted && quote < window->end);
  const char *end = find_cell_end (after, syntax), *last = quoted ? quote : end;

  if (quoted
      && (quote == window->end
          || (after < end && csv_trim (after, end).start < end)))
    {
      record->misquoted
          = record->misquoted < 0 ? record->count : record->misquoted;
      quoted = false, last = end;
    }
  at += quoted;
  /* Most cells begin and end with visible ASCII.  */
  if (at < last && ((int8_t)*at <= ' ' || (int8_t)last[-1] <= ' ')
      && !(quoted && syntax->verbatim))
    {
      struct csv_text text = csv_trim (at, last);
      /* NULs alone in quotes may be a name.  */
      if (text.start < text.end || !quoted || !memchr (at, 0, last - at))
        at = text.start, last = text.end;
    }
  if (record->count < record->capacity)
    record->cells[record->count] = (struct csv_cell){ { at, last }, quoted };
  record->count++;
  if (at < last)
    record->filled = record->count;
  return end;
}

/* Whether AT begins with a value such as #N/A, #DIV/0! or #t.  */
static bool
is_hash_value (const char *at, const struct csv_syntax *syntax)
{
  const char *end = find_cell_end (at, syntax);
  const char *mark = at + 1 + strspn (at + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");

  return *at == '#'
         && ((end - at == 2 && (at[1] == 't' || at[1] == 'f'))
             || (end - at == 4 && memcmp (at, "#N/A", 4) == 0)
             || (mark == end - 1 && (*mark == '!' || *mark == '?')));
}

/* Scan RECORD's cells from AT on, and return the end of its line.  */
static inline const char *
scan_cells (const char *at, const struct csv_window *window,
            struct csv_record *record, int64_t *line)
{
  const struct csv_syntax *syntax = &window->syntax;
  char delimiter = syntax->delimiter;

  for (;; at += delimiter != ' ')
    {
      at = scan_cell (skip_padding (at, delimiter), window, record, line);
      if (*at == delimiter && delimiter != ' ' && delimiter != '\n')
        continue;
      if (is_line_end (*at))
        return at;
      at = skip_padding (at, delimiter);
      if (begins_comment (at, syntax))
        while (!is_line_end (*at))
          at++;
      if (is_line_end (*at))
        return at;
    }
}

bool
csv_scan_record (struct csv_window *restrict window,
                 struct csv_record *restrict record)
{
  const struct csv_syntax *syntax = &window->syntax;
  int64_t line = window->place.line;

  if (window->at == window->end)
    return false;
  const char *at = skip_padding (window->at, syntax->delimiter);
  record->place = window->place;
  record->count = record->filled = 0;
  record->misquoted = -1;
  record->comment = *at == syntax->comment && !is_hash_value (at, syntax);
  record->tight = record->comment && (unsigned char)at[1] > ' ';
  if (record->comment && (at[1] != syntax->delimiter || at[1] == ' '))
    at++;
  at = scan_cells (at, window, record, &line);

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

/* Refuse the run unless the window is UTF-8, but for a last character that the
   next will complete.  */
static bool
check_text (struct csv_reader *reader)
{
  const struct csv_window *window = &reader->window;
  size_t size = (size_t)(window->end - window->at);
  int64_t line = window->place.line;
  size_t plain = 0;

  /* ASCII is passed over faster than u8_check does it.  */
  while (size - plain >= 8
         && !(load_word (window->at + plain) & EACH_BYTE * 0x80))
    plain += 8;
  const char *bad = (const char *)u8_check ((const uint8_t *)window->at + plain,
                                            size - plain);
  if (!bad
      || (!window->last
          && u8_mbtoucr (&(ucs4_t){ 0 }, (const uint8_t *)bad,
                         window->end - bad)
                 == -2))
    return true;
  for (const char *at = window->at; at < bad; at++)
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
      reader->buffer = morph_run_allocate (reader->run, (size_t)reader->capacity
                                                            + CSV_MARGIN);
    }

  int64_t rest = reader->source->size - window->place.offset;
  int64_t size = rest < reader->capacity ? rest : reader->capacity;
  if (!reader->buffer
      || source_read (reader->run, reader->source, window->place.offset,
                      reader->buffer, size)
             != MORPH_DONE)
    return false;
  memset (reader->buffer + size, '\n', CSV_MARGIN);
  window->at = reader->buffer;
  window->end = reader->buffer + size;
  window->last = size == rest;
  return check_text (reader);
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
