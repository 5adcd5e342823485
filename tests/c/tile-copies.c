/* Tile copies agree with a plain loop, and touch nothing outside their tile,
   in each CPU variant that this processor runs.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/simd/variant.h"
#include "cpu/tiles/tiles.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) ((int)(sizeof (array) / sizeof *(array)))

enum
{
  /* Bytes around a destination that must stay as they were.  */
  MARGIN = 67,
  NOISE_SIZE = 1 << 22
};

static unsigned char noise[NOISE_SIZE];

struct strides
{
  int64_t row, column;
};

/* Where a tile lies in the least block that holds it, in bytes.  */
struct span
{
  int64_t first, size;
};

static struct span
span_of (struct strides s, int64_t rows, int64_t columns, int64_t size)
{
  int64_t down = (rows - 1) * s.row, right = (columns - 1) * s.column;
  int64_t back = (down < 0 ? -down : 0) + (right < 0 ? -right : 0);

  return (struct span){ back * size,
                        (llabs (down) + llabs (right) + 1) * size };
}

/* Return a new block of noise, no larger than asked, so that a sanitizer sees a
   read past its end.  */
static unsigned char *
noisy_block (size_t size, size_t seed)
{
  unsigned char *block = malloc (size);

  if (!block || seed + size > NOISE_SIZE)
    abort ();
  return memcpy (block, noise + seed, size);
}

static bool
copy_agrees (int64_t size, int64_t rows, int64_t columns, struct strides to,
             struct strides from)
{
  struct span source = span_of (from, rows, columns, size);
  struct span target = span_of (to, rows, columns, size);
  size_t room = target.size + 2 * MARGIN;
  unsigned char *data = noisy_block (source.size + 1, 1001);
  unsigned char *got = noisy_block (room, 0), *wanted = noisy_block (room, 0);
  const unsigned char *first = data + 1 + source.first;

  for (int64_t r = 0; r < rows; r++)
    for (int64_t c = 0; c < columns; c++)
      memcpy (wanted + MARGIN + target.first
                  + (r * to.row + c * to.column) * size,
              first + (r * from.row + c * from.column) * size, size);
  tile_copy_for (size) (got + MARGIN + target.first, to.row, to.column, first,
                        from.row, from.column, rows, columns);

  bool agrees = memcmp (got, wanted, room) == 0;
  if (!agrees)
    printf ("FAIL: %s: %d by %d of size %d, strides %d %d from %d %d\n",
            cpu_variant_name (), (int)rows, (int)columns, (int)size,
            (int)to.row, (int)to.column, (int)from.row, (int)from.column);
  free (data);
  free (got);
  free (wanted);
  return agrees;
}

static bool
every_layout_agrees (int64_t size, int64_t m, int64_t n)
{
  const struct strides targets[]
      = { { n, 1 },   { n + 3, 1 },  { 1, m },    { 1, m + 5 },
          { -n, -1 }, { -n - 1, 1 }, { 2 * n, 2 } };
  const struct strides sources[]
      = { { n, 1 },     { n + 1, 1 },     { 1, m },     { 1, m + 2 },
          { 1, -m },    { -1, m },        { 0, 0 },     { 0, 1 },
          { 1, 0 },     { 3, 0 },         { n, -1 },    { -n, -1 },
          { 2 * n, 2 }, { 3 * n + 1, 3 }, { 4 * n, 4 }, { 5 * n, 5 },
          { 1, 1 },     { 1, 2 } };
  bool agrees = true;

  for (int t = 0; t < COUNT_OF (targets); t++)
    for (int s = 0; s < COUNT_OF (sources); s++)
      agrees &= copy_agrees (size, m, n, targets[t], sources[s]);
  return agrees;
}

static bool
copies_agree (void)
{
  static const int extents[] = { 1, 2, 3, 4, 5, 8, 13, 16, 35, 67 };
  bool agrees = true;

  for (int size = 1; size <= 16; size *= 2)
    for (int i = 0; i < COUNT_OF (extents); i++)
      {
        for (int j = 0; j < COUNT_OF (extents); j++)
          agrees &= every_layout_agrees (size, extents[i], extents[j]);
        if (extents[i] <= 4)
          agrees &= every_layout_agrees (size, extents[i], 2100 / size)
                    && every_layout_agrees (size, 261, extents[i]);
      }
  return agrees;
}

static bool
streams_agree (void)
{
  enum
  {
    ROOM = 512
  };
  unsigned char got[ROOM], wanted[ROOM];

  for (int start = 0; start < MARGIN; start++)
    for (int size = 0; size < ROOM - 2 * MARGIN; size++)
      {
        memcpy (got, noise, ROOM);
        memcpy (wanted, noise, ROOM);
        memcpy (wanted + start, noise + ROOM + size, size);
        tile_stream (got + start, noise + ROOM + size, size);
        tile_stream_fence ();
        if (memcmp (got, wanted, ROOM) != 0)
          {
            printf ("FAIL: %s: a stream of %d bytes from byte %d\n",
                    cpu_variant_name (), size, start);
            return false;
          }
      }
  return true;
}

int
main (void)
{
  enum cpu_variant best = cpu_variant;
  uint64_t state = 1;
  bool passed = true;

  for (int i = 0; i < NOISE_SIZE; i++)
    {
      state = state * 6364136223846793005U + 1;
      noise[i] = state >> 56;
    }
  for (cpu_variant = VARIANT_BASELINE; cpu_variant <= best; cpu_variant++)
    passed &= copies_agree () && streams_agree ();
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
