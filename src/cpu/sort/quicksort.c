/* Quicksort on threads.  They share each of the first partitions, and then sort
   the parts separately.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/sort/quicksort.h"

#include "core/layout.h"

#include <string.h>

enum
{
  CHUNK_MIN = 1 << 13,
  CHUNK_MAX = 1 << 20,
  MAX_PIECES = 256
};

uint8_t partition_orders[256][8], partition_pair_orders[16][8];

static void
fill_order (uint8_t order[8], int mask, int lane_width)
{
  for (int set = 1; set >= 0; set--)
    for (int word = 0; word < 8; word++)
      if ((mask >> word / lane_width & 1) == set)
        *order++ = (uint8_t)word;
}

__attribute__ ((constructor)) static void
fill_orders (void)
{
  for (int mask = 0; mask < 256; mask++)
    fill_order (partition_orders[mask], mask, 1);
  for (int mask = 0; mask < 16; mask++)
    fill_order (partition_pair_orders[mask], mask, 2);
}

/* The keys from FIRST below END, of which those below MIDDLE are the low ones.
 */
struct chunk
{
  int64_t first, middle, end;
};

struct exchange
{
  int64_t a, b, count;
};

struct partition
{
  const struct sorter *sorter;
  char *keys;
  int64_t pivot;
  struct chunk *chunks;
  struct exchange *exchanges;
};

static void
partition_chunk (void *data, int64_t index, int worker)
{
  const struct partition *p = data;
  struct chunk *chunk = &p->chunks[index];

  (void)worker;
  chunk->middle
      = chunk->first
        + p->sorter->partition (p->keys + chunk->first * p->sorter->key_size,
                                chunk->end - chunk->first, p->pivot);
}

static void
exchange_keys (void *data, int64_t index, int worker)
{
  const struct partition *p = data;
  const struct exchange *exchange = &p->exchanges[index];
  int64_t size = (int64_t)p->sorter->key_size;
  char *a = p->keys + exchange->a * size, *b = p->keys + exchange->b * size;
  char held[2048];

  (void)worker;
  for (int64_t done = 0; done < exchange->count * size; done += sizeof held)
    {
      size_t bytes = (size_t)min64 (sizeof held, exchange->count * size - done);
      memcpy (held, a + done, bytes);
      memcpy (a + done, b + done, bytes);
      memcpy (b + done, held, bytes);
    }
}

/* Pair the high keys that lie before BOUNDARY with the low ones after it, and
   return the number of exchanges: at most one more than there are chunks.  */
static int64_t
plan_exchanges (struct partition *p, int64_t chunks, int64_t boundary)
{
  int64_t count = 0;

  for (struct chunk *front = p->chunks, *back = front + chunks - 1;
       front < p->chunks + chunks && back >= p->chunks;)
    {
      int64_t highs = min64 (front->end, boundary) - front->middle;
      int64_t lows = back->middle - max64 (back->first, boundary);
      if (highs <= 0)
        front++;
      else if (lows <= 0)
        back--;
      else
        {
          int64_t size = min64 (highs, lows);
          back->middle -= size;
          p->exchanges[count++]
              = (struct exchange){ front->middle, back->middle, size };
          front->middle += size;
        }
    }
  return count;
}

int64_t
partition_keys (struct morph_run *run, const struct sorter *sorter, void *keys,
                int64_t count, int64_t pivot)
{
  if (!run || count < 2 * CHUNK_MIN)
    return sorter->partition (keys, count, pivot);

  int64_t chunks = max64 (
      min64 (count / CHUNK_MIN, run->threads > 1 ? 4 * run->threads : 1),
      count / CHUNK_MAX);
  struct run_mark mark = run_mark (run);
  struct partition p
      = { sorter, keys, pivot,
          morph_run_allocate (run, chunks * sizeof *p.chunks),
          morph_run_allocate (run, (chunks + 1) * sizeof *p.exchanges) };
  if (!p.chunks || !p.exchanges)
    return 0;

  for (int64_t i = 0; i < chunks; i++)
    {
      p.chunks[i].first = count / chunks * i;
      p.chunks[i].end = i + 1 < chunks ? count / chunks * (i + 1) : count;
    }
  if (parallel_for (run, chunks, partition_chunk, &p) != MORPH_DONE)
    return 0;

  int64_t below = 0;
  for (int64_t i = 0; i < chunks; i++)
    below += p.chunks[i].middle - p.chunks[i].first;
  parallel_for (run, plan_exchanges (&p, chunks, below), exchange_keys, &p);
  run_release_to (run, mark);
  return below;
}

struct quicksort
{
  struct morph_run *run;
  const struct sorter *sorter;
  char *keys;
  struct window window;
  int64_t piece_size;
  int waiting;
  struct segment pieces[MAX_PIECES];
};

static void
sort_piece (void *data, int64_t index, int worker)
{
  const struct quicksort *q = data;

  (void)worker;
  q->sorter->sort (q->keys, &q->pieces[index], q->window);
}

static void
sort_waiting (struct quicksort *q)
{
  parallel_for (q->run, q->waiting, sort_piece, q);
  q->waiting = 0;
}

static void
divide (struct quicksort *q, struct segment segment)
{
  while (!segment_is_settled (&segment, q->window) && !run_failed (q->run))
    {
      if (segment.count <= q->piece_size)
        {
          q->pieces[q->waiting++] = segment;
          if (q->waiting == MAX_PIECES)
            sort_waiting (q);
          return;
        }

      char *keys = q->keys + segment.first * q->sorter->key_size;
      int64_t pivot
          = segment_pivot (&segment, q->sorter->sample (keys, segment.count));
      int64_t below
          = partition_keys (q->run, q->sorter, keys, segment.count, pivot);
      morph_run_poll (q->run);
      divide (q, segment_split (&segment, pivot, below));
    }
}

void
sort_in_parallel (struct morph_run *run, const struct sorter *sorter,
                  void *keys, int64_t count, struct window window)
{
  /* Pieces a little over half a thread's share: two or more for each.  */
  int64_t share = run->threads > 1 ? count / run->threads * 5 / 8 : count;
  struct quicksort q
      = { .run = run,
          .sorter = sorter,
          .keys = keys,
          .window = window,
          .piece_size = min64 (max64 (share, 2 * CHUNK_MIN), SORT_TASK_MAX) };

  divide (&q, whole_segment (count, sorter->key_size));
  sort_waiting (&q);
}
