/* One thread's quicksort of keys of KEY_BITS bits, defined as SORTER.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/layout.h"
#include "cpu/sort/network.h"

enum
{
  /* A partition reads this many registers at a time.  */
  BATCH = 8,
  BATCH_KEYS = BATCH * LANES,
  MAX_SAMPLES = 511
};

/* Where a partition writes next: up from FRONT, and down from BACK.  */
struct ends
{
  key *front, *back;
};

/* Write out the first COUNT keys of V.  */
INLINE void
distribute (struct ends *ends, lanes v, lanes pivot, int count)
{
  /* The lanes past COUNT follow the low keys, and are then written over.  */
  unsigned past = (unsigned)ALL_LANES << count & ALL_LANES;
  unsigned mask = lanes_below (v, pivot) | past;
  int64_t low = LANES == 1 ? mask : (unsigned)__builtin_popcount (mask);

  store_apart (ends->front, ends->back, v, mask);
  ends->front += low - (LANES - count);
  ends->back += low - LANES;
}

static int64_t
partition_few (key *keys, int64_t count, key pivot)
{
  int64_t below = 0;
  for (int64_t i = 0; i < count; i++)
    {
      key k = keys[i];
      keys[i] = keys[below];
      keys[below] = k;
      below += k < pivot;
    }
  return below;
}

static int64_t
partition (void *memory, int64_t count, int64_t pivot_key)
{
  key *keys = memory;
  if (LANES == 1 || count < 2 * BATCH_KEYS)
    return partition_few (keys, count, (key)pivot_key);

  /* Holding a batch from each end makes room to write.  Reading from the end
     that has less room keeps enough at both.  */
  struct ends ends = { keys, keys + count };
  const key *next = keys + BATCH_KEYS, *last = keys + count - BATCH_KEYS;
  lanes pivot = splat ((key)pivot_key), held[2 * BATCH];
#pragma GCC unroll 16
  for (int r = 0; r < BATCH; r++)
    {
      held[r] = load (keys + r * LANES);
      held[BATCH + r] = load (last + r * LANES);
    }

  int odd = (int)(count % LANES);
  distribute (&ends, load (next), pivot, odd);
  for (next += odd; (last - next) % BATCH_KEYS != 0; next += LANES)
    distribute (&ends, load (next), pivot, LANES);

  while (next < last)
    {
      const key *from = next;
      lanes v[BATCH];
      if (next - ends.front <= BATCH_KEYS)
        next += BATCH_KEYS;
      else
        from = last -= BATCH_KEYS;
#pragma GCC unroll 16
      for (int r = 0; r < BATCH; r++)
        v[r] = load (from + r * LANES);
#pragma GCC unroll 16
      for (int r = 0; r < BATCH; r++)
        distribute (&ends, v[r], pivot, LANES);
    }

#pragma GCC unroll 16
  for (int r = 0; r < 2 * BATCH; r++)
    distribute (&ends, held[r], pivot, LANES);
  return ends.front - keys;
}

static void sort_rows (void *memory, int64_t rows, int64_t length,
                       struct window window);

INLINE int64_t
median (int64_t a, int64_t b, int64_t c)
{
  return max64 (min64 (a, b), min64 (max64 (a, b), c));
}

static int64_t
sample (const void *memory, int64_t count)
{
  const key *keys = memory;

  if (count < 4096)
    {
      int64_t step = count / 9;
      const key *k = keys + step / 2;
      return median (median (k[0], k[3 * step], k[6 * step]),
                     median (k[step], k[4 * step], k[7 * step]),
                     median (k[2 * step], k[5 * step], k[8 * step]));
    }

  /* Uneven steps, so that periodic keys are sampled fairly.  */
  key samples[MAX_SAMPLES];
  int64_t size = count < 200000 ? 31 : MAX_SAMPLES, step = count / size;
  for (int64_t i = 0; i < size; i++)
    {
      int64_t fraction = (i * i * 157 + i * 59) & 255;
      samples[i] = keys[i * step + fraction * step / 256];
    }
  sort_rows (samples, 1, size, (struct window){ size / 2, size / 2 + 1 });
  return samples[size / 2];
}

static void
sort (void *memory, const struct segment *whole, struct window window)
{
  struct segment segment = *whole;

  while (!segment_is_settled (&segment, window))
    {
      key *keys = (key *)memory + segment.first;
      if (segment.count <= NETWORK_SIZE)
        {
          sort_by_network (keys, segment.count);
          return;
        }

      int64_t pivot = segment_pivot (&segment, sample (keys, segment.count));
      struct segment front = segment_split (
          &segment, pivot, partition (keys, segment.count, pivot));
      sort (memory, &front, window);
    }
}

/* Sort ROWS runs of a few keys by exchanging neighbours, in a loop that the
   compiler vectorizes across the runs.  */
INLINE void
sort_tuples (key *keys, int64_t rows, int length)
{
  for (int64_t row = 0; row < rows; row++, keys += length)
    {
      key tuple[4];

#pragma GCC unroll 4
      for (int i = 0; i < length; i++)
        tuple[i] = keys[i];
#pragma GCC unroll 4
      for (int round = 0; round < length; round++)
#pragma GCC unroll 2
        for (int i = round % 2; i + 1 < length; i += 2)
          {
            key a = tuple[i], b = tuple[i + 1];
            tuple[i] = a < b ? a : b;
            tuple[i + 1] = a < b ? b : a;
          }
#pragma GCC unroll 4
      for (int i = 0; i < length; i++)
        keys[i] = tuple[i];
    }
}

static void
sort_rows (void *memory, int64_t rows, int64_t length, struct window window)
{
  key *keys = memory;

  if (length == 2)
    sort_tuples (keys, rows, 2);
  else if (length == 3)
    sort_tuples (keys, rows, 3);
  else if (length == 4)
    sort_tuples (keys, rows, 4);
  else if (length > NETWORK_SIZE)
    {
      struct segment whole = whole_segment (length, sizeof (key));
      for (int64_t row = 0; row < rows; row++)
        sort (keys + row * length, &whole, window);
    }
  else if (length > 1)
    /* Not in order: a load would wait for the store of the row before it, if
       they are within a register of each other.  */
    for (int64_t phase = 0; phase < min64 (LANES, rows); phase++)
      for (int64_t row = phase; row < rows; row += LANES)
        sort_by_network (keys + row * length, length);
}

/* A key that at least WANTED of COUNT keys do not exceed, and seldom many more:
   the keys are dealt into groups, and each group's least stands for it.  */
static key
threshold (const key *keys, int64_t count, int64_t wanted)
{
  key minima[2 * SHORTLIST_MAX];
  int64_t groups = shortlist_groups (wanted);

  for (int64_t group = 0; group < groups; group += LANES)
    {
      lanes low = load (keys + group);
      for (int64_t i = groups + group; i + LANES <= count; i += groups)
        low = least (low, load (keys + i));
      store (minima + group, low);
    }
  sort_rows (minima, 1, groups, (struct window){ wanted - 1, wanted });
  return minima[wanted - 1];
}

/* The bit mask of those of COUNT keys, at most 64, that exceed LIMIT.  */
INLINE uint64_t
keys_above (const key *keys, int64_t count, key limit)
{
  uint64_t mask = count < 64 ? UINT64_MAX << count : 0;
  for (int i = 0; i < count; i += LANES)
    {
      lanes v = count == 64 ? load (keys + i) : load_some (keys + i, count - i);
      mask |= (uint64_t)lanes_below (splat (limit), v) << i;
    }
  return mask;
}

static int64_t
shortlist (int64_t *positions, int64_t first, const void *memory, int64_t count,
           int64_t wanted)
{
  const key *keys = memory;
  const key edge = threshold (keys, count, wanted);
  int64_t found = 0, on_edge = 0;

  for (int64_t block = 0; block < count; block += 64)
    {
      /* After WANTED keys on the edge, a further one has no chance.  */
      if (on_edge >= wanted && edge == -KEY_MAX - 1)
        break;
      key limit = on_edge >= wanted ? edge - 1 : edge;
      uint64_t above = count - block >= 64
                           ? keys_above (keys + block, 64, limit)
                           : keys_above (keys + block, count - block, limit);
      for (uint64_t mask = ~above; mask != 0; mask &= mask - 1)
        {
          int64_t i = block + __builtin_ctzll (mask);
          bool is_edge = keys[i] == edge;
          positions[found] = first + i;
          found += !is_edge | (on_edge < wanted);
          on_edge += is_edge;
        }
    }
  return found;
}

const struct sorter VARIANT (SORTER)
    = { sizeof (key), sort, sort_rows, partition, sample, shortlist };
