/* A merge sort of rows, by pairs of a key and a position.  No two pairs are
   equal, so any method is stable.  A work-group holds TILE pairs, a power of
   two, in local memory.

   Between passes, a row of LENGTH lies in PITCH pairs, as sorted runs.  Each
   stands for WIDTH elements, but has only the first KEPT of their ranks, so
   finding a few ranks takes little more than the first pass.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/kernels/keys.cl"

#define PRECEDES(a, i, b, j) (BELOW (a, b) | (!BELOW (b, a) & ((i) < (j))))

/* Make the first runs, several to a tile if they are narrow.  WIDTH is a power
   of two, from 2.  */
KERNEL
sort_tiles (OPERAND (const T, x), global key *keys, global uint *places,
            long rows, long length, long pitch, long width, long kept,
            long descending)
{
  GROUP_MEMORY key tile_keys[TILE];
  GROUP_MEMORY uint tile_places[TILE];
  int span = width;
  long runs = (length + width - 1) / width;

  for (int i = get_local_id (0); i < TILE; i += GROUP)
    {
      long run = get_group_id (0) * (long)(TILE / span) + i / span;
      long row = run / runs, place = run % runs * width + (i & (span - 1));
      bool inside = row < rows && place < length;
      key own = inside ? key_of (x[x_offset + row * length + place]) : (key)0;

      tile_keys[i] = inside && !descending ? own : ~own;
      tile_places[i] = inside ? place : UINT_MAX;
    }
  barrier (CLK_LOCAL_MEM_FENCE);

  /* Batcher's bitonic network, in the form that always sorts upwards.  */
  int size = 2, gap = 1;
  do
    {
      for (int pair = get_local_id (0); pair < TILE / 2; pair += GROUP)
        {
          int low = 2 * pair - (pair & (gap - 1));
          int high = 2 * gap == size ? low ^ (size - 1) : low + gap;
          key a = tile_keys[low], b = tile_keys[high];
          uint i = tile_places[low], j = tile_places[high];

          if (PRECEDES (b, j, a, i))
            {
              tile_keys[low] = b, tile_places[low] = j;
              tile_keys[high] = a, tile_places[high] = i;
            }
        }
      barrier (CLK_LOCAL_MEM_FENCE);
      size *= gap == 1 ? 2 : 1;
      gap = gap == 1 ? size / 2 : gap / 2;
    }
  while (size <= span);

  for (int i = get_local_id (0); i < TILE; i += GROUP)
    {
      long run = get_group_id (0) * (long)(TILE / span) + i / span;
      int rank = i & (span - 1);
      long at = run / runs * pitch + run % runs * min (width, kept) + rank;

      if (rank < kept && tile_places[i] != UINT_MAX)
        keys[at] = tile_keys[i], places[at] = tile_places[i];
    }
}

/* How many of the first RANK pairs of two runs together are the first's.  The
   runs have A_COUNT and B_COUNT pairs, and the second starts at B.  */
INLINE long
merge_split (global const key *keys, global const uint *places, long a_count,
             long b, long b_count, long rank)
{
  long low = max (rank - b_count, 0L), high = min (rank, a_count);

  while (low < high)
    {
      long i = (low + high) / 2, j = b + rank - 1 - i;
      if (PRECEDES (keys[i], places[i], keys[j], places[j]))
        low = i + 1;
      else
        high = i;
    }
  return low;
}

/* Merge neighbouring runs.  Each work-group makes one tile of a new run: it
   loads just the pairs that belong there, and ranks each among the others.  */
KERNEL
merge_runs (global const key *keys, global const uint *places,
            global key *new_keys, global uint *new_places, long length,
            long pitch, long width, long kept)
{
  GROUP_MEMORY key tile_keys[TILE];
  GROUP_MEMORY uint tile_places[TILE];
  GROUP_MEMORY long splits[2];
  long room = min (width, kept), new_room = min (2 * width, kept);
  long tiles = (new_room + TILE - 1) / TILE;
  long runs = (length + 2 * width - 1) / (2 * width);
  long run = get_group_id (0) / tiles % runs;
  long row_start = get_group_id (0) / tiles / runs * pitch;
  long a_count = min (length - 2 * run * width, room);
  long b_count = clamp (length - (2 * run + 1) * width, 0L, room);
  long total = min (a_count + b_count, new_room);
  long first = min ((long)(get_group_id (0) % tiles) * TILE, total);
  int count = min (total - first, (long)TILE);

  keys += row_start + 2 * run * room;
  places += row_start + 2 * run * room;
  for (int end = get_local_id (0); end < 2; end += GROUP)
    splits[end] = merge_split (keys, places, a_count, room, b_count,
                               first + end * count);
  barrier (CLK_LOCAL_MEM_FENCE);

  int from_a = splits[1] - splits[0];
  for (int i = get_local_id (0); i < count; i += GROUP)
    {
      long at = i < from_a ? splits[0] + i
                           : room + first - splits[0] + i - from_a;
      tile_keys[i] = keys[at], tile_places[i] = places[at];
    }
  barrier (CLK_LOCAL_MEM_FENCE);

  for (int i = get_local_id (0); i < count; i += GROUP)
    {
      key own = tile_keys[i];
      uint place = tile_places[i];
      int low = i < from_a ? from_a : 0, high = i < from_a ? count : from_a;

      while (low < high)
        {
          int middle = (low + high) / 2;
          if (PRECEDES (tile_keys[middle], tile_places[middle], own, place))
            low = middle + 1;
          else
            high = middle;
        }
      long at = row_start + run * new_room + first + i + low - from_a;
      new_keys[at] = own, new_places[at] = place;
    }
}

/* Write COUNT ranks of each row from START, to each output but a null.  */
KERNEL
pick_ranks (OPERAND (const T, x), global const uint *places,
            OPERAND (T, elements), OPERAND (long, positions), long rows,
            long length, long pitch, long start, long count)
{
  long at = get_global_id (0), row = at / count;

  if (row >= rows)
    return;
  uint place = places[row * pitch + start + at % count];
  if (elements)
    elements[elements_offset + at] = x[x_offset + row * length + place];
  if (positions)
    positions[positions_offset + at] = place;
}
