/* A template: the copy of a tile whose elements are BITS wide.  Its plain loops
   are written for the compiler to vectorize.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#define NAME(name) PASTE (name##_, BITS)
#define ELEMENT NAME (bits)

/* Whether blocks of SIDE by SIDE elements are transposed in registers.  */
#define HAS_BLOCKS(side)                                                       \
  (BITS <= 64 && (side)*BITS >= 64 && (side)*BITS <= 8 * VECTOR_BYTES)

#if HAS_BLOCKS(16)
#define SIDE 16
#include "cpu/tiles/transpose.template.h"
#endif
#if HAS_BLOCKS(8)
#define SIDE 8
#include "cpu/tiles/transpose.template.h"
#endif
#if HAS_BLOCKS(4)
#define SIDE 4
#include "cpu/tiles/transpose.template.h"
#endif
#if BITS == 64
#define SIDE 2
#include "cpu/tiles/transpose.template.h"
#endif

/* Set TO[i * WAYS + k] to FROM[k * STRIDE + i].  */
INLINE void
NAME (interleave) (ELEMENT *restrict to, const ELEMENT *restrict from,
                   int64_t stride, int64_t count, int ways)
{
  for (int64_t i = 0; i < count; i++)
    {
      UNROLLED
      for (int k = 0; k < ways; k++)
        to[i * ways + k] = from[k * stride + i];
    }
}

/* Set TO[k * STRIDE + i] to FROM[i * WAYS + k].  */
INLINE void
NAME (deinterleave) (ELEMENT *restrict to, int64_t stride,
                     const ELEMENT *restrict from, int64_t count, int ways)
{
  INDEPENDENT
  for (int64_t i = 0; i < count; i++)
    {
      UNROLLED
      for (int k = 0; k < ways; k++)
        to[k * stride + i] = from[i * ways + k];
    }
}

/* Set TO[i * WAYS + k] to FROM[i * WAYS - k].  */
INLINE void
NAME (mirror) (ELEMENT *restrict to, const ELEMENT *restrict from,
               int64_t count, int ways)
{
  for (int64_t i = 0; i < count; i++)
    {
      UNROLLED
      for (int k = 0; k < ways; k++)
        to[i * ways + k] = from[i * ways - k];
    }
}

/* Each of the next five copies one family of layouts, or returns false.  */

static bool
NAME (copy_interleaving) (const struct copy *c)
{
  if (c->to_row != c->columns || c->columns > 4)
    return false;
  if (c->columns == 2)
    NAME (interleave) (c->to, c->from, c->from_column, c->rows, 2);
  else if (c->columns == 3)
    NAME (interleave) (c->to, c->from, c->from_column, c->rows, 3);
  else
    NAME (interleave) (c->to, c->from, c->from_column, c->rows, 4);
  return true;
}

static bool
NAME (copy_deinterleaving) (const struct copy *c)
{
  if (c->from_column != c->rows || c->rows > 4)
    return false;
  if (c->rows == 2)
    NAME (deinterleave) (c->to, c->to_row, c->from, c->columns, 2);
  else if (c->rows == 3)
    NAME (deinterleave) (c->to, c->to_row, c->from, c->columns, 3);
  else
    NAME (deinterleave) (c->to, c->to_row, c->from, c->columns, 4);
  return true;
}

static bool
NAME (copy_mirroring) (const struct copy *c)
{
  if (c->to_row != c->columns || c->from_row != c->columns || c->columns < 2
      || c->columns > 4)
    return false;
  if (c->columns == 2)
    NAME (mirror) (c->to, c->from, c->rows, 2);
  else if (c->columns == 3)
    NAME (mirror) (c->to, c->from, c->rows, 3);
  else
    NAME (mirror) (c->to, c->from, c->rows, 4);
  return true;
}

static bool
NAME (copy_transposing) (const struct copy *c)
{
#define TRY_BLOCKS(side)                                                       \
  if (c->rows >= side && c->columns >= side)                                   \
    {                                                                          \
      PASTE (NAME (transpose), _by_##side)                                     \
      (c->to, c->to_row, c->from, c->from_column, c->rows, c->columns);        \
      return true;                                                             \
    }
#if HAS_BLOCKS(16)
  TRY_BLOCKS (16)
#endif
#if HAS_BLOCKS(8)
  TRY_BLOCKS (8)
#endif
#if HAS_BLOCKS(4)
  TRY_BLOCKS (4)
#endif
#if BITS == 64
  TRY_BLOCKS (2)
#endif
#undef TRY_BLOCKS
  (void)c;
  return false;
}

INLINE void
NAME (gather_rows) (const struct copy *c, int64_t step)
{
  const struct copy t = *c;

  for (int64_t r = 0; r < t.rows; r++)
    {
      ELEMENT *to = (ELEMENT *)t.to + r * t.to_row;
      const ELEMENT *from = (const ELEMENT *)t.from + r * t.from_row;

      INDEPENDENT
      for (int64_t i = 0; i < t.columns; i++)
        to[i] = from[i * step];
    }
}

#if BITS == 32 || BITS == 64
/* Lane I of two runs of N elements, of which the second begins at the last of
   the first, if they hold every second element; and of one run backward.  */
#define EVEN_LANE(i, n) (2 * (i) + (2 * (i) >= (n)))
#define LAST_LANE(i, n) ((n)-1 - (i))

/* Copy rows of N to 2N elements, with a STEP of -1 or 2, in two moves.  */
#define DEFINE_SHORT_GATHER(n)                                                 \
  INLINE void NAME (gather_##n) (const struct copy t, int64_t step)            \
  {                                                                            \
    PASTE (PASTE (uint, BITS), _t)                                             \
    __attribute__ ((vector_size (n * BITS / 8))) a, b;                         \
    for (int64_t r = 0; r < t.rows; r++)                                       \
      for (int64_t half = 0; half < 2; half++)                                 \
        {                                                                      \
          int64_t i = half * (t.columns - n);                                  \
          const ELEMENT *from                                                  \
              = (const ELEMENT *)t.from + r * t.from_row + i * step;           \
          memcpy (&a, from - (step < 0 ? n - 1 : 0), sizeof a);                \
          memcpy (&b, from + (step < 0 ? 1 - n : n - 1), sizeof b);            \
          a = step < 0 ? SHUFFLE (a, a, n, LAST_LANE, n)                       \
                       : SHUFFLE (a, b, n, EVEN_LANE, n);                      \
          memcpy ((ELEMENT *)t.to + r * t.to_row + i, &a, sizeof a);           \
        }                                                                      \
  }

DEFINE_SHORT_GATHER (4)
DEFINE_SHORT_GATHER (8)

INLINE bool
NAME (gather_short_rows) (const struct copy *c, int64_t step)
{
  if (c->from_column != step || c->columns < 4)
    return false;
  if (c->columns < 8)
    NAME (gather_4) (*c, step);
  else
    NAME (gather_8) (*c, step);
  return true;
}
#endif

static bool
NAME (copy_stepping) (const struct copy *c)
{
#if BITS == 32 || BITS == 64
  if (c->columns < 16)
    return NAME (gather_short_rows) (c, -1) || NAME (gather_short_rows) (c, 2);
#endif
  if (c->columns < 16)
    return false;
  if (c->from_column == -1)
    NAME (gather_rows) (c, -1);
  else if (c->from_column == 2)
    NAME (gather_rows) (c, 2);
  else if (c->from_column == 3)
    NAME (gather_rows) (c, 3);
  else if (c->from_column == 4)
    NAME (gather_rows) (c, 4);
  else
    return false;
  return true;
}

/* Fill each row with one element, in stores of PIECE bytes.  */
INLINE void
NAME (spread_by) (const struct copy *c, size_t piece)
{
  const struct copy t = *c;
  int64_t last = t.columns * sizeof (ELEMENT) - piece;

  for (int64_t r = 0; r < t.rows; r++)
    {
      const ELEMENT *from = (const ELEMENT *)t.from + r * t.from_row;
      char *to = (char *)((ELEMENT *)t.to + r * t.to_row);
#if BITS <= 64
      typedef PASTE (PASTE (uint, BITS), _t) lanes
          __attribute__ ((vector_size (VECTOR_BYTES)));
      lanes value = *from - (lanes){ 0 };
#else
      ELEMENT value[] = { *from, *from, *from, *from };
#endif

      for (int64_t i = 0; i < last; i += piece)
        memcpy (to + i, &value, piece);
      memcpy (to + last, &value, piece);
    }
}

static void
NAME (spread) (const struct copy *c)
{
  size_t size = c->columns * sizeof (ELEMENT);

  if (size >= VECTOR_BYTES)
    NAME (spread_by) (c, VECTOR_BYTES);
  else if (size >= 16)
    NAME (spread_by) (c, 16);
  else if (BITS <= 32 && size >= 4)
    NAME (spread_by) (c, 4);
  else
    NAME (spread_by) (c, sizeof (ELEMENT));
}

static void
NAME (copy_elements) (struct copy c)
{
  /* Go along the longer extent, unless the other is long enough.  */
  if (c.columns < 16 && c.rows > c.columns)
    exchange_axes (&c);
  for (int64_t r = 0; r < c.rows; r++)
    {
      ELEMENT *to = (ELEMENT *)c.to + r * c.to_row;
      const ELEMENT *from = (const ELEMENT *)c.from + r * c.from_row;

      _Pragma ("GCC unroll 4") for (int64_t i = 0; i < c.columns; i++)
          to[i * c.to_column]
          = from[i * c.from_column];
    }
}

static bool
NAME (copy_to_rows) (const struct copy *c)
{
  if (c->from_column == 1)
    {
      copy_rows (c, sizeof (ELEMENT));
      return true;
    }
  if (c->from_row == 1 && c->rows > 1
      && (NAME (copy_interleaving) (c) || NAME (copy_deinterleaving) (c)))
    return true;
  if (c->from_column == 0)
    {
      NAME (spread) (c);
      return true;
    }
  return (c->from_row == 1 && NAME (copy_transposing) (c))
         || (c->from_column == -1 && NAME (copy_mirroring) (c))
         || NAME (copy_stepping) (c);
}

static void
NAME (copy) (void *to, int64_t to_row, int64_t to_column, const void *from,
             int64_t from_row, int64_t from_column, int64_t rows,
             int64_t columns)
{
  struct copy c
      = { to, to_row, to_column, from, from_row, from_column, rows, columns };

  simplify (&c, sizeof (ELEMENT));
  if (c.to_column != 1 || !NAME (copy_to_rows) (&c))
    NAME (copy_elements) (c);
}

#undef HAS_BLOCKS
#undef ELEMENT
#undef NAME
#undef BITS
