/* Quicksort of 32-bit or 64-bit keys, on vector instructions and threads.

   Each sort is given a window of ranks, and leaves alone the parts that lie
   outside it: the keys in the window end up where a whole sort would put them,
   with none greater before them and none less after.  So it also selects.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_SORT_QUICKSORT_H
#define MORPH_CPU_SORT_QUICKSORT_H

#include "core/threads.h"
#include "cpu/simd/variant.h"

enum
{
  /* The most keys that can be asked of a shortlist.  */
  SHORTLIST_MAX = 512,
  /* The most keys that one task sorts.  */
  SORT_TASK_MAX = 1 << 19
};

/* The ranks from FROM below TO.  */
struct window
{
  int64_t from, to;
};

/* A stretch of keys, known to be from LOW to HIGH.  */
struct segment
{
  int64_t first, count;
  int64_t low, high;
  int budget; /* How many more times a sampled pivot is trusted.  */
};

struct sorter
{
  size_t key_size;
  void (*sort) (void *keys, const struct segment *segment,
                struct window window);
  /* Sort each of ROWS consecutive rows of LENGTH keys.  */
  void (*sort_rows) (void *keys, int64_t rows, int64_t length,
                     struct window window);
  /* Move the keys below PIVOT to the front, and return how many they are.  */
  int64_t (*partition) (void *keys, int64_t count, int64_t pivot);
  /* Estimate the median of COUNT keys.  */
  int64_t (*sample) (const void *keys, int64_t count);
  /* Set POSITIONS, in order and counted from FIRST, to a few of COUNT keys that
     include the WANTED least, ties going to the earlier.  Return how many.
     COUNT is at least shortlist_groups (WANTED).  */
  int64_t (*shortlist) (int64_t *positions, int64_t first, const void *keys,
                        int64_t count, int64_t wanted);
};

DECLARE_VARIANTS (const struct sorter, sorter32);
DECLARE_VARIANTS (const struct sorter, sorter64);

static inline const struct sorter *
sorter_for (size_t key_size)
{
  return key_size == 4 ? SELECT_VARIANT (sorter32) : SELECT_VARIANT (sorter64);
}

/* Sort COUNT keys on RUN's threads.  */
void sort_in_parallel (struct morph_run *run, const struct sorter *sorter,
                       void *keys, int64_t count, struct window window);

/* Partition COUNT keys, on RUN's threads unless that is null.  */
int64_t partition_keys (struct morph_run *run, const struct sorter *sorter,
                        void *keys, int64_t count, int64_t pivot);

/* For each mask of eight lanes, those that are set and then the others; and
   likewise for four lanes that are two words wide.  */
extern uint8_t partition_orders[256][8], partition_pair_orders[16][8];

static inline int64_t
shortlist_groups (int64_t wanted)
{
  return (2 * wanted + 15) / 16 * 16;
}

static inline int
bit_length (uint64_t number)
{
  return number == 0 ? 0 : 64 - __builtin_clzll (number);
}

static inline struct segment
whole_segment (int64_t count, size_t key_size)
{
  int64_t high = key_size == 4 ? INT32_MAX : INT64_MAX;
  return (struct segment){ 0, count, -high - 1, high,
                           2 * bit_length ((uint64_t)count) };
}

static inline bool
segment_is_settled (const struct segment *segment, struct window window)
{
  return segment->count < 2 || segment->low == segment->high
         || segment->first >= window.to
         || segment->first + segment->count <= window.from;
}

/* The pivot for SEGMENT, given a SAMPLE of its keys.  It narrows the bounds of
   both parts.  Once the budget is spent it halves them, which can happen only
   once for each bit of a key, so no input takes quadratic time.  */
static inline int64_t
segment_pivot (const struct segment *segment, int64_t sample)
{
  uint64_t range = (uint64_t)segment->high - (uint64_t)segment->low;
  if (segment->budget <= 0)
    return segment->high - (int64_t)(range / 2);
  return sample == segment->low ? sample + 1 : sample;
}

/* Return the part of SEGMENT that holds the BELOW keys under PIVOT, and leave
   the other part in SEGMENT.  */
static inline struct segment
segment_split (struct segment *segment, int64_t pivot, int64_t below)
{
  segment->budget--;
  struct segment front
      = { segment->first, below, segment->low, pivot - 1, segment->budget };
  segment->first += below;
  segment->count -= below;
  segment->low = pivot;
  return front;
}

#endif
