/* A template: the transposition of a tile by square blocks held in registers.
   The includer defines BITS, an element's width, and SIDE, a block's.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

/* Shuffles are cheapest inside 16 bytes, so each square of that width, with
   GROUP elements a side, is transposed first, and then the squares move.  */
#define GROUP (SIDE * BITS < 128 ? SIDE : 128 / BITS)
#define ZIP(i, half)                                                           \
  ((i) / GROUP * GROUP + (i) % GROUP / 2 + (i) % 2 * SIDE + (half)*GROUP / 2)
#define UPPER(i, d) ((i) & (d) ? (i) - (d) + SIDE : (i))
#define LOWER(i, d) (((i) & (d) ? (i) + SIDE : (i) + (d)) % (2 * SIDE))
#define EXCHANGE_SQUARES(v, d)                                                 \
  UNROLLED for (int k = 0; k + (d) < SIDE; k++) if (!(k & (d)))                \
  {                                                                            \
    line a = v[k], b = v[k + (d)];                                             \
    v[k] = SHUFFLE (a, b, SIDE, UPPER, d);                                     \
    v[k + (d)] = SHUFFLE (a, b, SIDE, LOWER, d);                               \
  }

#define BLOCK PASTE (NAME (transpose_block), PASTE (_by_, SIDE))

INLINE void
BLOCK (ELEMENT *to, int64_t to_row, const ELEMENT *from, int64_t from_column)
{
  typedef PASTE (PASTE (uint, BITS), _t) line
      __attribute__ ((vector_size (SIDE * BITS / 8)));
  line v[SIDE], zipped[SIDE];

  UNROLLED
  for (int k = 0; k < SIDE; k++)
    {
      line loaded;
      memcpy (&loaded, from + k * from_column, sizeof loaded);
      v[k] = loaded;
    }
  UNROLLED
  for (int round = 0; round < __builtin_ctz (GROUP); round++)
    {
      UNROLLED
      for (int k = 0; k < SIDE; k += 2)
        {
          int first = k / GROUP * GROUP + k % GROUP / 2;
          line a = v[first], b = v[first + GROUP / 2];
          zipped[k] = SHUFFLE (a, b, SIDE, ZIP, 0);
          zipped[k + 1] = SHUFFLE (a, b, SIDE, ZIP, 1);
        }
      UNROLLED
      for (int k = 0; k < SIDE; k++)
        v[k] = zipped[k];
    }
  EXCHANGE_SQUARES (v, GROUP)
  EXCHANGE_SQUARES (v, 2 * GROUP)
  UNROLLED
  for (int k = 0; k < SIDE; k++)
    {
      line stored = v[k];
      memcpy (to + k * to_row, &stored, sizeof stored);
    }
}

/* Set TO[r * TO_ROW + c] to FROM[c * FROM_COLUMN + r].  Both extents are at
   least SIDE: at a ragged edge, the last block overlaps the one before.  */
static void
PASTE (NAME (transpose),
       PASTE (_by_, SIDE)) (ELEMENT *to, int64_t to_row, const ELEMENT *from,
                            int64_t from_column, int64_t rows, int64_t columns)
{
  /* Lines that lie far apart evict each other, so finish with those first.  */
  bool down = llabs (from_column) > llabs (to_row);
  bool far = llabs (from_column) * sizeof *from >= FAR_BYTES;
  int64_t outer = (down ? columns : rows) - SIDE;
  int64_t inner = (down ? rows : columns) - SIDE;

  for (int64_t i = 0; i < outer + SIDE; i += SIDE)
    for (int64_t j = 0; j < inner + SIDE; j += SIDE)
      {
        int64_t slow = i < outer ? i : outer, fast = j < inner ? j : inner;
        int64_t r = down ? fast : slow, c = down ? slow : fast;

        if (SIDE * BITS >= 256 && down && far)
          prefetch_lines (from + c * from_column + r,
                          from_column * sizeof *from, SIDE);
        BLOCK (to + r * to_row + c, to_row, from + c * from_column + r,
               from_column);
      }
}

#undef BLOCK
#undef EXCHANGE_SQUARES
#undef LOWER
#undef UPPER
#undef ZIP
#undef GROUP
#undef SIDE
