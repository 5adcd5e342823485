/* Sorting positions.  An entry of 64 bits holds a position, and above it as
   many of the leading bits of that element's key as fit: its digit.  Sorting
   entries is therefore stable.  Where a digit is not the whole key, each run of
   equal digits is then sorted in the same way, by the bits that remain.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/sort/rows.h"

enum
{
  BLOCK_SIZE = 512,
  MAX_PIECES = 256
};

/* A sort of some entries by one word of their keys.  */
struct level
{
  const struct row *row;
  int64_t *entries;
  int64_t count;
  bool listed; /* Whether the entries hold positions yet.  */
  struct window window;
  int word;
  int64_t mask;
  _Atomic int64_t least, greatest;
  int shift; /* The low bits of a key that its digit lacks.  */
};

static void sort_level (struct level *level, bool in_order);

static struct selection
select_keys (const struct level *level, int64_t *keys, int64_t first,
             int64_t end)
{
  const struct row *row = level->row;
  struct selection selection
      = { level->listed ? level->entries + first : NULL, level->mask, first,
          min64 (BLOCK_SIZE, end - first) };

  row->codec->select (keys, row->elements, &selection, level->word, row->flip);
  return selection;
}

static void
bound_span (void *data, int64_t first, int64_t count, int worker)
{
  struct level *level = data;
  int64_t keys[BLOCK_SIZE], bounds[2] = { INT64_MAX, INT64_MIN };

  (void)worker;
  for (int64_t i = first; i < first + count; i += BLOCK_SIZE)
    SELECT_VARIANT (key_functions)
        ->bound (bounds, keys,
                 select_keys (level, keys, i, first + count).count);

  int64_t least = level->least, greatest = level->greatest;
  while (bounds[0] < least
         && !atomic_compare_exchange_weak (&level->least, &least, bounds[0]))
    ;
  while (
      bounds[1] > greatest
      && !atomic_compare_exchange_weak (&level->greatest, &greatest, bounds[1]))
    ;
}

static void
pack_span (void *data, int64_t first, int64_t count, int worker)
{
  const struct level *level = data;
  int64_t keys[BLOCK_SIZE];

  (void)worker;
  for (int64_t i = first; i < first + count; i += BLOCK_SIZE)
    {
      struct selection selection = select_keys (level, keys, i, first + count);
      SELECT_VARIANT (key_functions)
          ->pack (level->entries + i, keys, &selection, level->least,
                  level->shift);
    }
}

static struct level
make_level (const struct row *row, int64_t *entries, int64_t count, bool listed,
            struct window window, int word)
{
  /* Short keys fit whole, so their true bounds are of no use.  */
  bool fits = row->codec->key_size == 4 && row->length <= 1 << 30;
  return (struct level){ .row = row,
                         .entries = entries,
                         .count = count,
                         .listed = listed,
                         .window = window,
                         .word = word,
                         .mask = position_mask (row),
                         .least = fits ? INT32_MIN : INT64_MAX,
                         .greatest = fits ? INT32_MAX : INT64_MIN };
}

/* Sort the run of equal digits from FIRST below END, on RUN's threads if any.
 */
static void
sort_run (const struct level *level, int64_t first, int64_t end,
          struct morph_run *run)
{
  struct window window = { max64 (level->window.from, first) - first,
                           min64 (level->window.to, end) - first };
  struct row row = *level->row;
  row.run = run;
  struct level next
      = make_level (&row, level->entries + first, end - first, true, window,
                    level->word + (level->shift == 0));

  sort_level (&next, window.to - window.from == end - first);
}

static void
sort_runs (const struct level *level, struct window stretch)
{
  const int64_t *entries = level->entries;

  for (int64_t first = stretch.from, end; first < stretch.to; first = end)
    {
      int64_t top = entries[first] | level->mask;
      for (end = first + 1; end < stretch.to && entries[end] <= top;)
        end++;
      if (end - first > 1)
        sort_run (level, first, end, NULL);
    }
}

/* The first place in STRETCH whose digit is above that of the entry TOP.  */
static int64_t
place_above (const struct level *level, struct window stretch, int64_t top)
{
  while (stretch.from < stretch.to)
    {
      int64_t middle = stretch.from + (stretch.to - stretch.from) / 2;
      if (level->entries[middle] <= (top | level->mask))
        stretch.from = middle + 1;
      else
        stretch.to = middle;
    }
  return stretch.from;
}

struct pieces
{
  const struct level *level;
  struct window stretches[MAX_PIECES];
};

static void
sort_piece (void *data, int64_t index, int worker)
{
  const struct pieces *pieces = data;

  (void)worker;
  sort_runs (pieces->level, pieces->stretches[index]);
}

/* Cut REST between runs into pieces for tasks.  Threads share a long run.  */
static void
sort_runs_in_parallel (const struct level *level, struct window rest)
{
  struct morph_run *run = level->row->run;
  struct pieces pieces = { .level = level };

  while (rest.from < rest.to && !run_failed (run))
    {
      int count = 0;
      while (rest.from < rest.to && count < MAX_PIECES)
        {
          int64_t cut
              = level->entries[min64 (rest.from + SPAN_SIZE, rest.to) - 1];
          int64_t first = place_above (level, rest, (cut & ~level->mask) - 1);
          int64_t end = place_above (level, rest, cut);
          bool is_long = end - first > SPAN_SIZE;
          if (is_long)
            sort_run (level, first, end, run);
          pieces.stretches[count++]
              = (struct window){ rest.from, is_long ? first : end };
          rest.from = end;
        }
      parallel_for (run, count, sort_piece, &pieces);
    }
}

/* Bring next to the sorted window the entries that share the digit at either of
   its ends, and return the stretch that it then makes with them.  */
static struct window
complete_runs (const struct level *level, const struct sorter *sorter)
{
  struct morph_run *run = level->row->run;
  struct window stretch = level->window;
  int64_t *entries = level->entries;
  int64_t top = entries[stretch.to - 1] | level->mask;

  if (stretch.from > 0)
    stretch.from = partition_keys (run, sorter, entries, stretch.from,
                                   entries[stretch.from] & ~level->mask);
  if (stretch.to < level->count)
    stretch.to += partition_keys (run, sorter, entries + stretch.to,
                                  level->count - stretch.to, top + 1);
  return stretch;
}

/* IN_ORDER says that the entries' positions ascend.  */
static void
sort_level (struct level *level, bool in_order)
{
  const struct row *row = level->row;
  const struct sorter *sorter = sorter_for (sizeof (int64_t));
  bool last_word = level->word + 1 == row->codec->words;

  if (level->least > level->greatest)
    row_pass (row, level->count, bound_span, level);
  uint64_t range = (uint64_t)level->greatest - (uint64_t)level->least;
  if (range == 0 && in_order && last_word)
    return;

  /* Entries stay below 2^62, so that there is a number above each.  */
  level->shift = (int)max64 (
      bit_length (range) + bit_length ((uint64_t)level->mask) - 62, 0);
  row_pass (row, level->count, pack_span, level);
  if (row->run)
    sort_in_parallel (row->run, sorter, level->entries, level->count,
                      level->window);
  else
    sorter->sort_rows (level->entries, 1, level->count, level->window);

  if ((level->shift == 0 && last_word) || (row->run && run_failed (row->run)))
    return;
  if (row->run)
    sort_runs_in_parallel (level, complete_runs (level, sorter));
  else
    sort_runs (level, complete_runs (level, sorter));
}

void
sort_positions (const struct row *row, int64_t *entries, int64_t count,
                bool listed, struct window window)
{
  struct level level = make_level (row, entries, count, listed, window, 0);
  sort_level (&level, false);
}
