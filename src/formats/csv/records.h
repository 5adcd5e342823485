/* CSV text, cut into records and cells.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_FORMATS_CSV_RECORDS_H
#define MORPH_FORMATS_CSV_RECORDS_H

#include "formats/source.h"

/* A size that is TINY in a fuzzer, so that short inputs go past it.  */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#define UNLESS_FUZZING(usual, tiny) (tiny)
#else
#define UNLESS_FUZZING(usual, tiny) (usual)
#endif

enum
{
  CSV_RECORD_LIMIT = 64 << 20, /* In bytes.  */
  CSV_COLUMN_LIMIT = 1 << 20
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
  int64_t capacity;
  struct csv_cell *cells;
};

/* A part of the text that is in memory, followed by a line feed.  The delimiter
   ' ' stands for any run of spaces and tabs.  */
struct csv_window
{
  const char *at, *end;
  struct csv_place place; /* That of AT.  */
  bool last;              /* Whether a record may end at END.  */
  bool ignore_quotes;
  bool verbatim; /* Whether padding inside quotes is kept.  */
  char delimiter;
};

/* Take the next RECORD from WINDOW, unless it holds no whole one.  */
bool csv_scan_record (struct csv_window *window, struct csv_record *record);

/* A window that slides over a source.  */
struct csv_reader
{
  struct morph_run *run;
  const struct source *source;
  struct csv_window window;
  char *buffer;
  int64_t capacity;
};

void csv_reader_init (struct csv_reader *reader, struct morph_run *run,
                      const struct source *source, char delimiter,
                      struct csv_place start);

/* Read the next RECORD, which is valid until the next call.  False at the end,
   or if the run is refused.  This polls.  */
bool csv_read_record (struct csv_reader *reader, struct csv_record *record);

/* Like csv_read_record, but give RECORD room for all its cells.  */
bool csv_read_whole_record (struct csv_reader *reader,
                            struct csv_record *record);

#endif
