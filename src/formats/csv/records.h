/* CSV text, cut into records and cells.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_FORMATS_CSV_RECORDS_H
#define MORPH_FORMATS_CSV_RECORDS_H

#include "formats/csv/text.h"
#include "formats/source.h"

/* A size that is TINY in a fuzzer, so that short inputs go past it.  */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#define UNLESS_FUZZING(usual, tiny) (tiny)
#else
#define UNLESS_FUZZING(usual, tiny) (usual)
#endif

#define CSV_INLINE static inline __attribute__ ((always_inline))

enum
{
  CSV_CHUNK_SIZE = UNLESS_FUZZING (128 << 10, 16),
  CSV_COLUMN_LIMIT = 1 << 20,
  CSV_MARGIN = 8
};

struct csv_dialect
{
  char delimiter; /* A space stands for any blanks, and a line feed for none. */
  char comment;   /* Or 0.  */
  char decimal;   /* Or 0, if a number with a mark cannot be read.  */
  bool sure;      /* Whether the other mark parts thousands.  */
  bool ignore_quotes;
  enum morph_dtype dtype;  /* Bool and complex ones have more spellings.  */
  const char *date_format; /* For strptime, or null.  */
  const char *missing; /* The user's marks: C strings, up to an empty one.  */
};

/* Where a record begins.  Only the survey counts the ROWS before it.  */
struct csv_place
{
  int64_t offset, line, rows;
};

/* A window that slides over a source.  Set the fields up to PLACE, and clear
   the rest.  */
struct csv_reader
{
  struct morph_run *run;
  struct source source;
  struct csv_dialect dialect;
  struct csv_place place;
  struct csv_text window; /* From PLACE on; CSV_MARGIN line feeds follow.  */
  bool last;              /* Whether a record may end with the window.  */
  char *buffer;
  int64_t capacity;
};

/* A record, as far as it has been scanned.  */
struct csv_record
{
  struct csv_place place; /* Set once it is closed.  */
  const char *start, *at; /* AT is the next cell, or if DONE the line's end.  */
  int64_t lines, count;
  int64_t filled;    /* The cells up to the last that is not empty.  */
  int64_t misquoted; /* The first with a quote not closed at its end, or -1. */
  /* A comment's cells are those after its mark, with quotes as plain text.  */
  bool comment, done;
};

/* TEXT has no padding and no outer quotes; inner ones stay double.  QUOTED is
   all that is between those, or null.  */
struct csv_cell
{
  struct csv_text text, quoted;
};

static inline bool
is_line_end (char byte)
{
  return byte == '\n' || byte == '\r';
}

static inline bool
ends_line (const char *at)
{
  return *at == '\n' || (*at == '\r' && at[1] != '\n');
}

static inline bool
begins_comment (const char *at, char mark)
{
  return *at && *at == mark && is_blank (at[-1]) && is_blank (at[1]);
}

/* Whether a record whose first cell is at AT is sure to be a row.  */
static inline bool
begins_row (const char *at)
{
  at += *at == '"';
  return is_digit (*at) || is_letter (*at) || *at == '-' || (uint8_t)*at > 0xc2;
}

/* The first byte from AT on that is A, B or a control up to CR.  Cells are
   short and uneven, so this looks at eight bytes at a time.  */
CSV_INLINE const char *
find_special (const char *at, char a, char b)
{
  for (;; at += 8)
    {
      uint64_t word = load_word (at);
      uint64_t low = (word - EACH_BYTE * ('\r' + 1))
                     | ((word ^ EACH_BYTE * a) - EACH_BYTE)
                     | ((word ^ EACH_BYTE * b) - EACH_BYTE);
      if ((low &= ~word & EACH_BYTE * 0x80))
        return at + __builtin_ctzll (low) / 8;
    }
}

/* A comment may end only a number, since text may hold its mark.  */
CSV_INLINE const char *
find_cell_end (const struct csv_dialect *dialect, const char *start)
{
  for (const char *at = start;; at++)
    {
      at = find_special (at, dialect->delimiter, dialect->comment);
      if (*at == dialect->delimiter || is_line_end (*at)
          || (dialect->delimiter == ' ' && is_blank (*at))
          || (at > start && begins_comment (at, dialect->comment)
              && start + strspn (start, "0123456789.,+-eE \t") >= at))
        return at;
    }
}

static inline const char *
skip_padding (const char *at, char delimiter)
{
  while (is_blank (*at) && (*at != delimiter || delimiter == ' '))
    at++;
  return at;
}

/* Whether AT begins with a value such as #N/A, #DIV/0! or #t.  */
bool csv_is_hash_value (const struct csv_dialect *dialect, const char *at);

/* Begin the record at AT, in READER's window.  */
CSV_INLINE struct csv_record
csv_open_record (const struct csv_reader *reader, const char *at)
{
  char delimiter = reader->dialect.delimiter;
  const char *start = at = skip_padding (at, delimiter);
  bool comment = *at == reader->dialect.comment
                 && !csv_is_hash_value (&reader->dialect, at);

  if (comment && (at[1] != delimiter || at[1] == ' '))
    at = skip_padding (at + 1, delimiter);
  return (struct csv_record){
    .start = start, .at = at, .lines = 1, .misquoted = -1, .comment = comment
  };
}

/* Count the cell that ends at AT, and go on to RECORD's next.  */
CSV_INLINE void
csv_end_cell (const struct csv_dialect *dialect, struct csv_record *record,
              const char *at, bool filled)
{
  record->count++;
  record->filled = filled ? record->count : record->filled;
  if (*at == dialect->delimiter && *at != ' ' && *at != '\n')
    {
      record->at = skip_padding (at + 1, dialect->delimiter);
      return;
    }
  at = skip_padding (at, dialect->delimiter);
  if (begins_comment (at, dialect->comment))
    while (!is_line_end (*at))
      at++;
  record->at = at;
  record->done = is_line_end (*at);
}

/* The closing quote of the cell whose text begins at AT, or END.  */
CSV_INLINE const char *
find_closing_quote (const char *at, const char *end, int64_t *lines)
{
  while ((at = find_special (at, '"', '"')) < end
         && (*at != '"' || at[1] == '"'))
    *lines += ends_line (at), at += *at == '"' ? 2 : 1;
  return at;
}

/* Scan the next cell of RECORD, which is not done.  */
CSV_INLINE struct csv_cell
csv_next_cell (const struct csv_reader *reader, struct csv_record *record)
{
  const char *at = record->at, *limit = reader->window.end;
  bool quoted
      = *at == '"' && !reader->dialect.ignore_quotes && !record->comment;
  const char *quote
      = quoted ? find_closing_quote (at + 1, limit, &record->lines) : at;
  struct csv_text rest = { quote + (quoted && quote < limit), NULL };

  rest.end = find_cell_end (&reader->dialect, rest.start);
  struct csv_cell cell = { .text = { at, rest.end } };
  if (quoted && quote < limit
      && (rest.start == rest.end || text_size (trim (rest)) == 0))
    cell.text = cell.quoted = (struct csv_text){ at + 1, quote };
  else if (quoted && record->misquoted < 0)
    record->misquoted = record->count;
  /* Most cells begin and end with visible ASCII.  */
  if (text_size (cell.text) > 0
      && ((int8_t)*cell.text.start <= ' ' || (int8_t)cell.text.end[-1] <= ' '))
    cell.text = trim (cell.text);
  csv_end_cell (&reader->dialect, record, rest.end, text_size (cell.text) > 0);
  return cell;
}

/* Scan the rest of RECORD, and move READER past it, unless it may go on beyond
   the window: the next may begin with the second half of a CR LF.  */
CSV_INLINE bool
csv_close_record (struct csv_reader *reader, struct csv_record *record)
{
  while (!record->done)
    csv_next_cell (reader, record);

  const char *at = record->at, *end = reader->window.end;
  if (!reader->last && end - at < 2)
    return false;
  at += end - at > 1 && at[0] == '\r' && at[1] == '\n' ? 2 : at < end;
  record->place.offset = reader->place.offset;
  record->place.line = reader->place.line;
  reader->place.offset += at - reader->window.start;
  reader->place.line += record->lines;
  reader->window.start = at;
  return true;
}

/* TEXT, from between quotes, with its doubled quotes made single in place.  */
struct csv_text csv_unquote (struct csv_text text);

/* Make READER's window the SIZE bytes from its place on, in its buffer.  */
bool csv_load (struct csv_reader *reader, int64_t size);

/* Scan the next RECORD, which stays in the window until the next call.  False
   at the end, or if the run is refused, as for text that is not UTF-8.  */
bool csv_read_record (struct csv_reader *reader, struct csv_record *record);

struct csv_table
{
  /* A row has LEAST cells or more, and only empty ones past the first MOST.  */
  int64_t least, most;
  bool wary; /* Whether a comment such as #1, as wide as a row, is a fault.  */
  struct csv_place tail; /* That of one of the last rows.  */
  int64_t chunk_count;
  struct csv_place chunks[]; /* One more marks the end.  */
};

/* Whether the closed RECORD is a row.  In a table of one column, "" is how a
   missing value is written.  */
static inline bool
is_row (const struct csv_table *table, const struct csv_record *record)
{
  return !record->comment
         && (record->filled > 0
             || (table->most == 1 && record->count == 1
                 && *record->start == '"'));
}

/* Give TABLE what READER has left.  It must have room for a chunk in each
   CSV_CHUNK_SIZE bytes, and two more.  */
void csv_survey (struct csv_reader *reader, struct csv_table *table);

#endif
