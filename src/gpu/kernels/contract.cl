/* Matrix products of any dtypes and strides.  A group computes a square of EDGE
   rows and columns, and a work-item BLOCK by BLOCK elements of it, SIDE apart.

   The host defines BLOCK; RAGGED; T, the type of the arithmetic, and IS_FLOAT;
   and A and B, the factors' types, with READ_A (memory, index) and READ_B, and
   the casts FROM_A and FROM_B.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#define EDGE (SIDE * BLOCK)
#define EACH(i) UNROLLED for (int i = 0; i < BLOCK; i++)

#if IS_FLOAT
#define ADD_PRODUCT(a, b, sum) fma (a, b, sum)
#else
#define ADD_PRODUCT(a, b, sum) F (add) (F (multiply) (a, b), sum)
#endif

/* SIDE terms of EDGE rows of A, or columns of B.  */
typedef T panel[SIDE][EDGE + 1];

/* Fill PANEL from LINES lines of the factor X, of type TYPE, after the terms
   that are done; and with zeros beyond those.  Neighbours read along whichever
   stride is the shorter.  */
#define FILL(panel, x, type, lines, line_stride)                               \
  EACH (i)                                                                     \
  {                                                                            \
    bool along_terms = abs (x##_term) < abs (line_stride);                     \
    int line = (along_terms ? down : across) + i * SIDE;                       \
    int term = along_terms ? across : down;                                    \
    long at = x##_offset + line * line_stride + (done + term) * x##_term;      \
    panel[term][line] = (T)0;                                                  \
    if (line < lines && done + term < k)                                       \
      panel[term][line] = FROM_##type (READ_##type (x, at));                   \
  }

#define STRIDES long a_row, long a_term, long b_term, long b_column, long c_row

/* Write the first ROWS and COLUMNS at C, up to EDGE of each, for K terms.  */
INLINE void
multiply_square (OPERAND (const A, a), OPERAND (const B, b), global T *c,
                 long rows, long columns, long k, STRIDES, local panel *panels)
{
  int down = get_local_id (0) / SIDE, across = get_local_id (0) % SIDE;
  T sums[BLOCK][BLOCK];

  EACH (i) EACH (j) sums[i][j] = (T)0;
  FOR_STEPS (done, k, SIDE)
    {
      FILL (panels[0], a, A, rows, a_row)
      FILL (panels[1], b, B, columns, b_column)
      barrier (CLK_LOCAL_MEM_FENCE);

      /* Summing each panel apart loses fewer digits.  */
      T parts[BLOCK][BLOCK];
      EACH (i) EACH (j) parts[i][j] = (T)0;
      for (int term = 0; term < SIDE; term++)
        EACH (i) EACH (j)
          parts[i][j] = ADD_PRODUCT (panels[0][term][down + i * SIDE],
                                     panels[1][term][across + j * SIDE],
                                     parts[i][j]);
      EACH (i) EACH (j) sums[i][j] = F (add) (sums[i][j], parts[i][j]);
      barrier (CLK_LOCAL_MEM_FENCE);
    }
  EACH (i) EACH (j)
    if (down + i * SIDE < rows && across + j * SIDE < columns)
      c[(down + i * SIDE) * c_row + across + j * SIDE] = sums[i][j];
}

/* Find the group's MATRIX of the result, and its square's TOP and LEFT.  */
#define FIND_SQUARE                                                            \
  GROUP_MEMORY panel panels[2];                                                \
  long tall = (m + EDGE - 1) / EDGE, wide = (n + EDGE - 1) / EDGE;             \
  long group = get_group_id (0), matrix = group / wide / tall;                 \
  long top = group / wide % tall * EDGE, left = group % wide * EDGE;           \
  b_offset += left * b_column;                                                 \
  c += c_offset + matrix * m * n + left

#define FACTORS                                                                \
  OPERAND (const A, a), OPERAND (const B, b), OPERAND (T, c), long m, long n,  \
      long k, long a_row, long a_term, long b_term, long b_column

#if !RAGGED

/* BATCH has its rank, its shape, A's strides and B's.  */
KERNEL
contract (FACTORS, TABLE batch)
{
  FIND_SQUARE;
  int rank = batch[0];

  a_offset += position_offset (matrix, rank, batch + 1, batch + 1 + rank);
  b_offset += position_offset (matrix, rank, batch + 1, batch + 1 + 2 * rank);
  multiply_square (a, a_offset + top * a_row, b, b_offset, c + top * n, m - top,
                   n - left, k, a_row, a_term, b_term, b_column, n, panels);
}

#else

/* Offset number E, within the range up to LIMIT even if it is bad.  The
   segments -1 and COUNT are what lies before and after the others.  */
#define BOUND(e)                                                               \
  ((e) < 0 ? 0 : (e) > count ? limit : clamp (offsets[(e) * step], 0L, limit))

/* There are COUNT segments.  If BY_ROWS, each has its own matrix of B, and
   those are B_MATRIX apart; otherwise they divide the terms.  */
KERNEL
contract (FACTORS, OPERAND (const long, offsets), long step, long count,
          long by_rows, long b_matrix, FAULTS)
{
  FIND_SQUARE;
  long limit = by_rows ? m : k, bottom = min (top + EDGE, m);
  long first = matrix, last = matrix;

  offsets += offsets_offset;
  if (get_global_id (0) == 0)
    for (long e = 0, before = 0; e <= count; before = offsets[e++ * step])
      if (offsets[e * step] < before || offsets[e * step] > limit)
        fault (e, offsets[e * step], before, limit);

  if (by_rows)
    {
      /* The last segment to start by the square's top, and by its bottom.  */
      first = last = -1;
      for (long leap = 1L << (63 - clz (count + 1)); leap > 0; leap /= 2)
        {
          first += BOUND (first + leap) <= top ? leap : 0;
          last += BOUND (last + leap) < bottom ? leap : 0;
        }
    }
  FOR_STEPS (turn, last + 1 - first, 1)
    {
      long e = first + turn, start = BOUND (e), end = BOUND (e + 1);
      long row = by_rows ? max (start, top) : top, term = by_rows ? 0 : start;
      long rows = (by_rows ? min (end, bottom) : bottom) - row;
      long terms = !by_rows ? end - start : e >= 0 && e < count ? k : 0;

      multiply_square (a, a_offset + row * a_row + term * a_term, b,
                       b_offset + e * b_matrix + term * b_term, c + row * n,
                       rows, n - left, rows > 0 ? terms : 0, a_row, a_term,
                       b_term, b_column, n, panels);
    }
}

#endif
