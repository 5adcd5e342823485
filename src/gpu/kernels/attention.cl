/* Attention and its gradients, without storing the scores; the arithmetic is
   that of cpu/attention/gradients.h.

   A group owns SIDE rows of a result, and SIDE * SPREAD of their columns.  It
   goes through the other side, keys or queries, SIDE at a time.  Each work-item
   scores one pair, and then adds up SPREAD columns of its row.

   The host defines SPREAD; BACKWARD; T, the type of the arithmetic; X, that of
   the queries, keys, values and result, with FROM_X and TO_X; G, that of the
   cotangent, with FROM_G; and M, that of the mask, with MASKED (score, m).
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#define EACH(i) UNROLLED for (int i = 0; i < SPREAD; i++)
#define DOWN ((int)get_local_id (0) / SIDE)
#define ACROSS ((int)get_local_id (0) % SIDE)
#define HIDDEN (-INFINITY)
#define SUM F (sum)

typedef T tile[SIDE][SIDE + 1];

/* The table has three shapes of the batch, and then the strides of each operand
   along those axes, its rows and its columns.  */
enum { WHOLE_BATCH, KEY_BATCH, FAMILY };
enum { QUERIES, KEYS, VALUES, MASK, COTANGENTS, BASELINES, STATISTICS };

#define INPUTS                                                                 \
  OPERAND (const X, q), OPERAND (const X, k), OPERAND (const X, v),            \
      OPERAND (const T, scale), OPERAND (const M, mask), TABLE table,          \
      long rank, long queries, long keys, long width, long value_width,        \
      long causal, long chunks

/* Where the elements of one matrix of an operand are.  */
typedef struct
{
  long first, row, column;
} matrix;

#define AT(m, i, j) (m.first + (i) * m.row + (j) * m.column)

/* OPERAND's matrix number INDEX in the SHAPE, or that MEMBER of its family.
   Inline, its loops would take PoCL seconds to build.  */
OUTLINE matrix
find_matrix (TABLE table, int rank, int operand, long offset, int shape,
             long index, long member)
{
  global const long *strides = table + 3 * rank + operand * (rank + 2);

  offset += position_offset (index, rank, table + shape * rank, strides);
  if (shape == KEY_BATCH)
    offset += position_offset (member, rank, table + FAMILY * rank, strides);
  return (matrix){ offset, strides[rank], strides[rank + 1] };
}

#define FIND(name, operand, shape, member)                                     \
  matrix name##_at                                                             \
      = find_matrix (table, rank, operand, name##_offset, shape, index, member)

#define FIND_INPUTS(shape, member)                                             \
  FIND (q, QUERIES, shape, member);                                            \
  FIND (k, KEYS, shape, member);                                               \
  FIND (v, VALUES, shape, member);                                             \
  FIND (mask, MASK, shape, member)

/* Find the INDEX of the group's matrix, which has ROWS; its TOP row; and the
   work-item's ROW and first COLUMN.  */
#define FIND_SHARE(rows)                                                       \
  GROUP_MEMORY tile tiles[4];                                                  \
  long group = get_group_id (0), tall = (rows + SIDE - 1) / SIDE;              \
  long index = group / chunks / tall, top = group / chunks % tall * SIDE;      \
  long row = top + DOWN, column = group % chunks * SIDE * SPREAD + ACROSS;     \
  T factor = scale[scale_offset]

/* Set PRODUCT to the inner product, of DEPTH terms, of A's row TOP + DOWN with
   B's row LEFT + ACROSS.  They have A_ROWS and B_ROWS.  */
#define INNER_PRODUCT(product, a, from_a, a_rows, b, from_b, b_rows, depth)    \
  T product = 0;                                                               \
  FOR_STEPS (done, depth, SIDE)                                                \
    {                                                                          \
      long term = done + ACROSS;                                               \
      tiles[0][DOWN][ACROSS] = tiles[1][DOWN][ACROSS] = 0;                     \
      if (term < depth && row < a_rows)                                        \
        tiles[0][DOWN][ACROSS] = from_a (a[AT (a##_at, row, term)]);           \
      if (term < depth && left + DOWN < b_rows)                                \
        tiles[1][DOWN][ACROSS] = from_b (b[AT (b##_at, left + DOWN, term)]);   \
      barrier (CLK_LOCAL_MEM_FENCE);                                           \
      T part = 0;                                                              \
      for (int j = 0; j < SIDE; j++)                                           \
        part = fma (tiles[0][DOWN][j], tiles[1][ACROSS][j], part);             \
      product += part;                                                         \
      barrier (CLK_LOCAL_MEM_FENCE);                                           \
    }

/* The score of QUERY and KEY, from their inner PRODUCT.  */
#define SCORE(product, query, key)                                             \
  (query >= queries || key >= keys || (causal && key > query + keys - queries) \
       ? HIDDEN                                                                \
       : MASKED (product * factor, mask[AT (mask_at, query, key)]))

/* The keys that the group's queries may see.  */
#define SEEN_KEYS (causal ? min (keys, top + SIDE + keys - queries) : keys)

/* Show each work-item's SCORE and WEIGHT to the others of its row.  */
#define PUBLISH(score, weight)                                                 \
  barrier (CLK_LOCAL_MEM_FENCE);                                               \
  tiles[2][DOWN][ACROSS] = score;                                              \
  tiles[3][DOWN][ACROSS] = weight;                                             \
  barrier (CLK_LOCAL_MEM_FENCE)

/* Add to SUMS the rows of X from LEFT, which have COLUMNS, times the published
   weights.  A hidden row is not read, so a NaN in it does not spread.  */
#define ACCUMULATE(sums, x, from_x, columns)                                   \
  {                                                                            \
    T parts[SPREAD] = { 0 };                                                   \
    for (int j = 0; j < SIDE; j++)                                             \
      if (tiles[2][DOWN][j] != HIDDEN && columns > 0)                          \
        EACH (i)                                                               \
        {                                                                      \
          long at                                                              \
              = AT (x##_at, left + j, min (column + i * SIDE, columns - 1));   \
          parts[i] = fma (tiles[3][DOWN][j], from_x (x[at]), parts[i]);        \
        }                                                                      \
    EACH (i) sums[i] = MERGE (SUM) (sums[i], OF (SUM) (parts[i], 0));          \
  }

#define CLEARED(sums)                                                          \
  STATE (SUM) sums[SPREAD];                                                    \
  EACH (i) sums[i] = BEGIN (SUM) ()

/* Write VALUE, of I, to the work-item's part of a ROWS by COLUMNS result.  */
#define WRITE(result, rows, columns, value)                                    \
  EACH (i)                                                                     \
  if (row < rows && column + i * SIDE < columns)                               \
    result[result##_offset + (index * rows + row) * columns + column           \
           + i * SIDE] = value

/* A query's highest score so far, and the total of its weights.  */
typedef struct
{
  T highest;
  STATE (SUM) total;
} softmax;

/* A query that has seen no key has no weights to scale.  */
INLINE T
weight_of (T score, T highest)
{
  return F (exp) (score - (highest == HIDDEN ? 0 : highest));
}

INLINE STATE (SUM)
scaled (STATE (SUM) sum, T factor)
{
  return (STATE (SUM)){ sum.sum * factor, sum.error * factor };
}

/* Take the SCOREs of the work-item's row into STATE, publish their weights, and
   return the factor by which the earlier weights shrink.  */
INLINE T
absorb (softmax *state, T score, local tile *tiles)
{
  T before = state->highest, part = 0;

  PUBLISH (score, 0);
  for (int j = 0; j < SIDE; j++)
    state->highest = fmax (state->highest, tiles[2][DOWN][j]);
  tiles[3][DOWN][ACROSS] = weight_of (score, state->highest);
  barrier (CLK_LOCAL_MEM_FENCE);
  for (int j = 0; j < SIDE; j++)
    part += tiles[3][DOWN][j];

  T shrink = weight_of (before, state->highest);
  state->total
      = MERGE (SUM) (scaled (state->total, shrink), OF (SUM) (part, 0));
  return shrink;
}

INLINE T
divisor_of (softmax state)
{
  T total = END (SUM) (state.total);

  return total == 0 ? 1 : total;
}

#if !BACKWARD

KERNEL
attend (INPUTS, OPERAND (X, result))
{
  FIND_SHARE (queries);
  FIND_INPUTS (WHOLE_BATCH, 0);
  softmax state = { HIDDEN, BEGIN (SUM) () };
  CLEARED (sums);

  FOR_STEPS (left, SEEN_KEYS, SIDE)
    {
      INNER_PRODUCT (product, q, FROM_X, queries, k, FROM_X, keys, width)
      T shrink = absorb (&state, SCORE (product, row, left + ACROSS), tiles);
      EACH (i) sums[i] = scaled (sums[i], shrink);
      ACCUMULATE (sums, v, FROM_X, value_width)
    }
  WRITE (result, queries, value_width,
         TO_X (END (SUM) (sums[i]) / divisor_of (state)));
}

#else

/* STATISTICS has each query's highest score and divisor.  The first kernel
   writes it for the second.  */
#define BACKWARD_INPUTS                                                        \
  INPUTS, OPERAND (const G, g), OPERAND (const T, baselines),                  \
      OPERAND (T, statistics)

#define FIND_BACKWARD_INPUTS(shape, member)                                    \
  FIND_INPUTS (shape, member);                                                 \
  FIND (g, COTANGENTS, shape, member);                                         \
  FIND (baselines, BASELINES, shape, member);                                  \
  FIND (statistics, STATISTICS, shape, member)

KERNEL
differentiate_queries (BACKWARD_INPUTS, OPERAND (T, dq))
{
  FIND_SHARE (queries);
  FIND_BACKWARD_INPUTS (WHOLE_BATCH, 0);
  softmax state = { HIDDEN, BEGIN (SUM) () };
  CLEARED (sums);

  FOR_STEPS (left, SEEN_KEYS, SIDE)
    {
      INNER_PRODUCT (product, q, FROM_X, queries, k, FROM_X, keys, width)
      absorb (&state, SCORE (product, row, left + ACROSS), tiles);
    }

  T divisor = divisor_of (state);
  T baseline = baselines[AT (baselines_at, min (row, queries - 1), 0)];
  if (row < queries && column == 0)
    {
      statistics[AT (statistics_at, row, 0)] = state.highest;
      statistics[AT (statistics_at, row, 1)] = divisor;
    }

  FOR_STEPS (left, SEEN_KEYS, SIDE)
    {
      INNER_PRODUCT (product, q, FROM_X, queries, k, FROM_X, keys, width)
      INNER_PRODUCT (pull, g, FROM_G, queries, v, FROM_X, keys, value_width)
      T score = SCORE (product, row, left + ACROSS);
      T weight = weight_of (score, state.highest) / divisor;
      PUBLISH (score, weight * factor * (pull - baseline));
      ACCUMULATE (sums, k, FROM_X, width)
    }
  WRITE (dq, queries, width, END (SUM) (sums[i]));
}

/* The family of a matrix of keys are the MEMBERS, matrices of queries, that
   attend to it.  One group sums over them all, so no sum is shared.  */
KERNEL
differentiate_keys (BACKWARD_INPUTS, OPERAND (T, dk), OPERAND (T, dv),
                    long members)
{
  FIND_SHARE (keys);
  CLEARED (key_sums);
  CLEARED (value_sums);
  long first = causal ? max (top + queries - keys, 0L) : 0;
  long turns = (queries - first + SIDE - 1) / SIDE;

  for (long turn = 0; turn < members * turns; turn++)
    {
      FIND_BACKWARD_INPUTS (KEY_BATCH, turn / turns);
      long left = first + turn % turns * SIDE, query = left + ACROSS;
      long known = min (query, queries - 1);

      INNER_PRODUCT (product, k, FROM_X, keys, q, FROM_X, queries, width)
      INNER_PRODUCT (pull, v, FROM_X, keys, g, FROM_G, queries, value_width)
      T score = SCORE (product, query, row);
      T weight = weight_of (score, statistics[AT (statistics_at, known, 0)])
                 / statistics[AT (statistics_at, known, 1)];
      T baseline = baselines[AT (baselines_at, known, 0)];
      PUBLISH (score, weight);
      ACCUMULATE (value_sums, g, FROM_G, value_width)
      PUBLISH (score, weight * factor * (pull - baseline));
      ACCUMULATE (key_sums, q, FROM_X, width)
    }
  WRITE (dk, keys, width, END (SUM) (key_sums[i]));
  WRITE (dv, keys, value_width, END (SUM) (value_sums[i]));
}

#endif
