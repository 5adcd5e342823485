/* CSV text, cut into records and cells.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_FORMATS_CSV_RECORDS_H
#define MORPH_FORMATS_CSV_RECORDS_H

#include "formats/source.h"

#include <endian.h>
#include <string.h>

/* A size that is TINY in a fuzzer, so that short inputs go past it.  */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#define UNLESS_FUZZING(usual, tiny) (tiny)
#else
#define UNLESS_FUZZING(usual, tiny) (usual)
#endif

enum
{
  CSV_RECORD_LIMIT = 64 << 20, /* In bytes.  */
  CSV_COLUMN_LIMIT = 1 << 20,
  CSV_MARGIN = 8
};

struct csv_text
{
  const char *start, *end;
};

/* A cell's text has no padding and no outer quotes; inner ones stay double.  */
struct csv_cell
{
  struct csv_text text;
  bool quoted;
};

/* Where a record begins.  */
struct csv_place
{
  int64_t offset, line;
};

struct csv_record
{
  struct csv_place place;
  int64_t count;  /* Its cells, of which only the first CAPACITY are kept.  */
  int64_t filled; /* The cells up to the last that is not empty.  */
  /* The first cell whose quote is not closed at its end, or -1.  */
  int64_t misquoted;
  /* A comment's cells are those after its mark, with quotes as plain text.  It
     is tight if no blank follows the mark.  */
  bool comment, tight;
  int64_t capacity;
  struct csv_cell *cells;
};

struct csv_syntax
{
  /* A space stands for any run of blanks, and a line feed for none.  */
  char delimiter;
  char comment; /* Or 0.  */
  bool ignore_quotes;
  bool verbatim; /* Whether padding inside quotes is kept.  */
};

/* A part of the text that is in memory, followed by CSV_MARGIN line feeds.  */
struct csv_window
{
  struct csv_syntax syntax;
  struct csv_place place; /* That of AT.  */
  const char *at, *end;
  bool last; /* Whether a record may end at END.  */
};

#define EACH_BYTE UINT64_C (0x0101010101010101)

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
begins_comment (const char *at, const struct csv_syntax *syntax)
{
  return *at && *at == syntax->comment && is_blank (at[-1]) && is_blank (at[1]);
}

static inline uint64_t
load_word (const char *at)
{
  uint64_t word;

  memcpy (&word, at, sizeof word);
  return le64toh (word);
}

/* The high bit of WORD's first byte below LIMIT, and perhaps of later ones.  */
static inline uint64_t
bytes_below (uint64_t word, uint8_t limit)
{
  return (word - EACH_BYTE * limit) & ~word & EACH_BYTE * 0x80;
}

/* Cells are short and uneven, so this looks at eight bytes at a time.  A
   comment may end one only after a number, since text may hold its mark.  */
static inline __attribute__ ((always_inline)) const char *
find_cell_end (const char *start, const struct csv_syntax *syntax)
{
  char delimiter = syntax->delimiter;

  for (const char *at = start;;)
    {
      uint64_t word = load_word (at);
      word = bytes_below (word, '\r' + 1)
             | bytes_below (word ^ EACH_BYTE * delimiter, 1)
             | bytes_below (word ^ EACH_BYTE * syntax->comment, 1);
      at += word ? __builtin_ctzll (word) / 8 : 8;
      if (!word)
        continue;
      if (*at == delimiter || is_line_end (*at)
          || (delimiter == ' ' && is_blank (*at))
          || (at > start && begins_comment (at, syntax)
              && start + strspn (start, "0123456789.,+-eE \t") >= at))
        return at;
      at++;
    }
}

struct csv_text csv_trim (const char *start, const char *end);

/* CELL's text, with its doubled quotes made single in place.  */
struct csv_text csv_unquote (const struct csv_cell *cell);

/* Take the next RECORD from WINDOW, unless it holds no whole one.  */
bool csv_scan_record (struct csv_window *window, struct csv_record *record);

/* A window that slides over a source.  Set RUN, SOURCE and the window's syntax
   and place, and clear the rest.  */
struct csv_reader
{
  struct morph_run *run;
  const struct source *source;
  struct csv_window window;
  char *buffer;
  int64_t capacity;
};

/* Read the next RECORD, which is valid until the next call.  False at the end,
   or if the run is refused, as for text that is not UTF-8.  This polls.  */
bool csv_read_record (struct csv_reader *reader, struct csv_record *record);

/* Like csv_read_record, but give RECORD room for all its cells.  */
bool csv_read_whole_record (struct csv_reader *reader,
                            struct csv_record *record);

#endif
