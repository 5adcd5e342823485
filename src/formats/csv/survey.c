/* The first pass over a CSV table: its rows, and what its columns hold.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/csv/csv.h"

enum
{
  CHUNK_SIZE = UNLESS_FUZZING (128 << 10, 16)
};

static inline bool
has_mark (struct csv_text text)
{
  for (const char *at = text.start; at < text.end; at++)
    if (*at == '.' || *at == ',')
      return true;
  return false;
}

static void
tally_cell (struct csv_tally *tally, const struct csv_dialect *dialect,
            struct csv_text text, struct csv_place place)
{
  struct number number;
  enum csv_kind kind = csv_classify (dialect, text, &number);

  if (kind == CELL_TEXT && tally->texts++ == 0)
    tally->first_text = place;
  if (kind != CELL_NUMBER)
    return;
  tally->numbers++;
  if (number.mark && (!tally->mark || (tally->doubtful && !number.doubtful)))
    {
      tally->mark = number.mark;
      tally->doubtful = number.doubtful;
      tally->marked = place;
    }
}

static void
tally_record (struct csv_survey *survey, const struct csv_dialect *dialect,
              const struct csv_record *record)
{
  for (int64_t i = 0; i < record->filled; i++)
    {
      struct csv_tally *tally = &survey->tallies[i];
      struct csv_text text = record->cells[i].text;
      if (tally->wanted
          && (survey->counting
              || ((!tally->mark || tally->doubtful) && has_mark (text))))
        tally_cell (tally, dialect, text, record->place);
    }
  if (survey->widest < record->filled)
    survey->widest = record->filled;
}

static struct csv_fault
check_record (const struct csv_survey *survey, const struct csv_record *record)
{
  if (record->misquoted >= 0)
    return (struct csv_fault){ CSV_MISQUOTED, record->place,
                               record->misquoted };
  if (record->count < survey->least)
    return (struct csv_fault){ CSV_RAGGED, record->place, record->count };
  if (record->filled > survey->most)
    return (struct csv_fault){ CSV_RAGGED, record->place, survey->most };
  return (struct csv_fault){ .cause = CSV_FINE };
}

enum morph_answer
csv_survey (struct morph_run *run, const struct source *source,
            const struct csv_dialect *dialect, struct csv_place start,
            struct csv_survey *survey)
{
  struct csv_reader reader;
  struct csv_record record = { .capacity = survey->most };
  int64_t rows = 0;

  record.cells = morph_run_allocate (run, survey->most * sizeof *record.cells);
  survey->chunks = morph_run_allocate (run, (source->size / CHUNK_SIZE + 2)
                                                * sizeof *survey->chunks);
  if (!record.cells || !survey->chunks)
    return MORPH_REFUSED;

  struct csv_chunk *chunk = survey->chunks;
  *chunk = (struct csv_chunk){ start, 0 };
  csv_reader_init (&reader, run, source, dialect->delimiter, start);
  while (csv_read_record (&reader, &record))
    {
      if (record.place.offset - chunk->place.offset >= CHUNK_SIZE)
        *++chunk = (struct csv_chunk){ record.place, rows };
      if (record.filled == 0)
        continue;
      survey->fault = check_record (survey, &record);
      if (survey->fault.cause != CSV_FINE)
        break;
      tally_record (survey, dialect, &record);
      rows++;
    }
  *++chunk = (struct csv_chunk){ reader.window.place, rows };
  survey->chunk_count = chunk - survey->chunks;
  return run_failed (run) ? MORPH_REFUSED : MORPH_DONE;
}
