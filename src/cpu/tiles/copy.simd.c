/* Copies of tiles: the parts that serve elements of every size.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/simd/lanes.h"
#include "cpu/tiles/tables.h"

#include <stdlib.h>

typedef uint8_t bits_8;
typedef uint16_t bits_16 UNALIGNED;
typedef uint32_t bits_32 UNALIGNED;
typedef uint64_t bits_64 UNALIGNED;
typedef uint64_t bits_128 __attribute__ ((vector_size (16))) UNALIGNED;

/* The arguments of a tile_copy_function.  */
struct copy
{
  void *to;
  int64_t to_row, to_column;
  const void *from;
  int64_t from_row, from_column;
  int64_t rows, columns;
};

static inline void
exchange_axes (struct copy *c)
{
  *c = (struct copy){ c->to,          c->to_column, c->to_row,  c->from,
                      c->from_column, c->from_row,  c->columns, c->rows };
}

/* Restate C, whose elements have SIZE bytes, so that it writes forward along
   rows, and these are as long as they can be.  */
static inline void
simplify (struct copy *c, int64_t size)
{
  if (c->columns == 1
      || (c->rows > 1 && llabs (c->to_row) < llabs (c->to_column)))
    exchange_axes (c);
  if (c->to_row == c->columns * c->to_column
      && c->from_row == c->columns * c->from_column)
    {
      c->columns *= c->rows;
      c->rows = 1;
    }
  if (c->to_column < 0)
    {
      c->to = (char *)c->to + (c->columns - 1) * c->to_column * size;
      c->from
          = (const char *)c->from + (c->columns - 1) * c->from_column * size;
      c->to_column = -c->to_column;
      c->from_column = -c->from_column;
    }
}

/* Copy rows of LENGTH bytes in moves of PIECE, of which the last overlaps the
   one before.  Unless PIECE is a whole vector, two are enough.  */
INLINE void
copy_rows_by (const struct copy *c, int64_t size, int64_t length, int64_t piece)
{
  const struct copy t = *c;
  int64_t last = length - piece;

  for (int64_t r = 0; r < t.rows; r++)
    {
      char *to = (char *)t.to + r * t.to_row * size;
      const char *from = (const char *)t.from + r * t.from_row * size;

      memcpy (to, from, piece);
      if (piece == VECTOR_BYTES)
        for (int64_t i = piece; i < last; i += piece)
          memcpy (to + i, from + i, piece);
      memcpy (to + last, from + last, piece);
    }
}

static void
copy_short_rows (const struct copy *c, int64_t size, int64_t length)
{
  if (length >= VECTOR_BYTES)
    copy_rows_by (c, size, length, VECTOR_BYTES);
  else if (length >= 32)
    copy_rows_by (c, size, length, 32);
  else if (length >= 16)
    copy_rows_by (c, size, length, 16);
  else if (length >= 8)
    copy_rows_by (c, size, length, 8);
  else if (length >= 4)
    copy_rows_by (c, size, length, 4);
  else if (length >= 2)
    copy_rows_by (c, size, length, 2);
  else
    copy_rows_by (c, size, length, 1);
}

/* Fill C's rows, which adjoin, with copies of one of LENGTH bytes.  Once the
   copies make a whole number of vectors, those are copied instead.  */
static void
repeat_row (const struct copy *c, int64_t size, int64_t length)
{
  struct copy first = *c;
  int64_t unit = length & -length, total = length * c->rows;

  first.rows = unit < VECTOR_BYTES ? VECTOR_BYTES / unit : 1;
  copy_short_rows (&first, size, length);

  char *to = c->to;
  int64_t period = length * first.rows;
  for (int64_t i = 0; i < period; i += VECTOR_BYTES)
    {
      f32_lanes v = load_f32 (to + i);
      int64_t at = period + i;

      for (; at + VECTOR_BYTES <= total; at += period)
        memcpy (to + at, &v, sizeof v);
      if (at < total)
        memcpy (to + at, to + i, total - at);
    }
}

/* Copy rows that are contiguous on both sides.  */
static void
copy_rows (const struct copy *c, int64_t size)
{
  int64_t length = c->columns * size;

  if (length > 16384)
    for (int64_t r = 0; r < c->rows; r++)
      memcpy ((char *)c->to + r * c->to_row * size,
              (const char *)c->from + r * c->from_row * size, length);
  else if (c->from_row == 0 && c->to_row == c->columns && c->rows > 64)
    repeat_row (c, size, length);
  else
    copy_short_rows (c, size, length);
}

enum
{
  /* The processor does not foresee reads that are this far apart.  */
  FAR_BYTES = 2048
};

/* Ask for the COUNT lines, STEP bytes apart, that follow the COUNT from FIRST.
   They may lie past the tile, where the next tile often is: a prefetch never
   faults.  */
INLINE void
prefetch_lines (const void *first, uintptr_t step, int count)
{
  UNROLLED
  for (int k = count; k < 2 * count; k++)
    __builtin_prefetch ((const void *)((uintptr_t)first + k * step), 0, 2);
}

#define BITS 8
#include "cpu/tiles/copy.template.h"
#define BITS 16
#include "cpu/tiles/copy.template.h"
#define BITS 32
#include "cpu/tiles/copy.template.h"
#define BITS 64
#include "cpu/tiles/copy.template.h"
#define BITS 128
#include "cpu/tiles/copy.template.h"

/* Write part of a cache line.  An ordinary store would wait for the rest of it,
   and hold up all later stores meanwhile.  */
static inline void
stream_edge (char *to, const char *from, size_t size)
{
#ifdef __SSE2__
  if (((uintptr_t)to | size) % sizeof (int) == 0)
    {
      for (size_t done = 0; done < size; done += sizeof (int))
        _mm_stream_si32 ((int *)(to + done),
                         (int)*(const bits_32 *)(from + done));
      return;
    }
#endif
  memcpy (to, from, size);
}

static void
stream (void *to, const void *from, size_t size)
{
  size_t done = 0;

#ifdef __SSE2__
  enum
  {
    LINE = 64
  };
  size_t head = -(uintptr_t)to % LINE;

  if (size >= head)
    {
      size_t end = size - (size - head) % LINE;

      stream_edge (to, from, head);
      for (done = head; done < end; done += VECTOR_BYTES)
        INTRINSIC (stream_ps)
      ((float *)((char *)to + done), load_f32 ((const char *)from + done));
    }
#endif
  stream_edge ((char *)to + done, (const char *)from + done, size - done);
}

static void
fence (void)
{
#ifdef __SSE2__
  _mm_sfence ();
#endif
}

const struct copy_table VARIANT (tile_copies)
    = { { copy_8, copy_16, copy_32, copy_64, copy_128 }, stream, fence };
