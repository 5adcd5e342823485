/* Attention and its gradients, without storing the scores; the arithmetic is
   that of cpu/attention/gradients.h.

   A group owns EDGE rows of a result, and SIDE * SPREAD of their columns.  It
   goes through the other side, keys or queries, EDGE at a time.  Each work-item
   scores BLOCK by BLOCK pairs, SIDE apart, and then adds up SPREAD columns of
   its rows.  If BLOCK is 0, a group has only one query.

   The host defines BLOCK; SPREAD; BACKWARD; T, the type of the arithmetic; X,
   that of the queries, keys, values and result, with FROM_X and TO_X; G, that
   of the cotangent, with FROM_G; and M, that of the mask, with MASKED (score,
   m).
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#define EDGE (SIDE * BLOCK)
#define EACH(i) UNROLLED for (int i = 0; i < BLOCK; i++)
#define SPREADING(c) UNROLLED for (int c = 0; c < SPREAD; c++)
#define DOWN ((int)get_local_id (0) / SIDE)
#define ACROSS ((int)get_local_id (0) % SIDE)
#define HIDDEN (-INFINITY)
#define SUM F (sum)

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
  long first, down, across;
} matrix;

#define AT(m, i, j) (m.first + (i) * m.down + (j) * m.across)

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
  return RECORD (matrix){ offset, strides[rank], strides[rank + 1] };
}

#define FIND(name, operand, shape, member)                                     \
  matrix name##_at                                                             \
      = find_matrix (table, rank, operand, name##_offset, shape, index, member)

#define FIND_INPUTS(shape, member)                                             \
  FIND (q, QUERIES, shape, member);                                            \
  FIND (k, KEYS, shape, member);                                               \
  FIND (v, VALUES, shape, member);                                             \
  FIND (mask, MASK, shape, member)

/* The score of QUERY and KEY, from their inner PRODUCT.  */
#define SCORE(product, query, key)                                             \
  (query >= queries || key >= keys || (causal && key > query + keys - queries) \
       ? HIDDEN                                                                \
       : MASKED (product * factor, mask[AT (mask_at, query, key)]))

/* The keys that the queries below END may see.  */
#define SEEN_KEYS(end) (causal ? min (keys, end + keys - queries) : keys)

/* A query that has seen no key has no weights to scale.  */
INLINE T
weight_of (T score, T highest)
{
  return F (exp) (score - (highest == HIDDEN ? 0 : highest));
}

/* The WEIGHT of a pair with this SCORE, which is -0 just if that is hidden.  */
INLINE T
marked (T weight, T score)
{
  return score == HIDDEN ? -(T)0 : weight + 0;
}

/* SUM plus a marked WEIGHT times X.  A NaN that is hidden does not spread.  */
INLINE T
add_seen (T weight, T x, T sum)
{
  return weight == 0 && F (signbit) (weight) ? sum : fma (weight, x, sum);
}

INLINE STATE (SUM)
plus (STATE (SUM) sum, T x)
{
  return MERGE (SUM) (sum, OF (SUM) (x, 0));
}

INLINE STATE (SUM)
scaled (STATE (SUM) sum, T factor)
{
  return RECORD (STATE (SUM)){ sum.sum * factor, sum.error * factor };
}

INLINE T divisor_of (T total) { return total == 0 ? 1 : total; }

#if BLOCK == 0

/* Each work-item scores a key.  Then they share the keys out, in SLICES.  */
#define COLUMNS (SIDE * SPREAD)
#define SLICES (GROUP / COLUMNS)

KERNEL
attend (INPUTS, OPERAND (X, result))
{
  GROUP_MEMORY any_state room[GROUP];
  GROUP_MEMORY T weights[GROUP];
  int item = get_local_id (0), slice = item / COLUMNS;
  long line = get_group_id (0) / chunks;
  long index = line / queries, row = line % queries;
  long column = get_group_id (0) % chunks * COLUMNS + item % COLUMNS;
  T factor = scale[scale_offset], highest = HIDDEN;
  STATE (SUM) total = BEGIN (SUM) (), sum = total;
  FIND_INPUTS (WHOLE_BATCH, 0);

  FOR_STEPS (left, SEEN_KEYS (row + 1), GROUP)
    {
      long key = left + item;
      T product = 0, part = 0, before = highest;
#pragma unroll 16
      for (long term = 0; term < (key < keys ? width : 0); term++)
        product = fma (FROM_X (q[AT (q_at, row, term)]),
                       FROM_X (k[AT (k_at, key, term)]), product);

      T score = SCORE (product, row, key);
      highest = fmax (before, score);
      MERGE_LANES (F (max), highest, room, item, GROUP, 1)
      T weight = weight_of (score, highest);
      weights[item] = marked (weight, score);
      barrier (CLK_LOCAL_MEM_FENCE);

      int count = column < value_width ? min (keys - left, (long)GROUP) : 0;
#pragma unroll 16
      for (int j = slice; j < count; j += SLICES)
        part = add_seen (weights[j], FROM_X (v[AT (v_at, left + j, column)]),
                         part);
      T shrink = weight_of (before, highest);
      total = plus (scaled (total, shrink), weight);
      sum = plus (scaled (sum, shrink), part);
    }
  MERGE_LANES (SUM, total, room, item, GROUP, 1)
  MERGE_LANES (SUM, sum, room, slice, SLICES, COLUMNS)
  if (slice == 0 && column < value_width)
    result[result_offset + line * value_width + column]
        = TO_X (END (SUM) (sum) / divisor_of (END (SUM) (total)));
}

#else

/* What a group shares; the host works out its size.  */
typedef struct
{
  T panels[2][SIDE][EDGE + 1]; /* SIDE terms of each side's rows.  */
  T weights[EDGE][EDGE + 1];
  T rows[SIDE][SIDE * SPREAD]; /* Some of those that the weights multiply.  */
  T partials[EDGE][SIDE + 1];  /* A value of each row from each work-item.  */
  int spoiled;                 /* One of the ROWS has not been finite.  */
} workspace;

typedef T square[BLOCK][BLOCK];

#define ROW(i) (top + DOWN + i * SIDE)
#define OTHER(j) (left + ACROSS + j * SIDE)

/* Find the INDEX of the group's matrix, which has ROWS; its TOP row; and the
   work-item's first COLUMN.  */
#define FIND_SHARE(rows)                                                       \
  GROUP_MEMORY workspace shared;                                               \
  long group = get_group_id (0), tall = (rows + EDGE - 1) / EDGE;              \
  long index = group / chunks / tall, top = group / chunks % tall * EDGE;      \
  long column = group % chunks * SIDE * SPREAD + ACROSS;                       \
  T factor = scale[scale_offset];                                              \
  if (get_local_id (0) == 0)                                                   \
    shared.spoiled = 0

/* The element of X at ROW and COLUMN, or zero outside its ROWS and COLUMNS.  */
#define ELEMENT(x, from_x, row, rows, column, columns)                         \
  (row < rows && column < columns ? from_x (x[AT (x##_at, row, column)]) : 0)

#define FETCH_TERMS(term, a, from_a, a_rows, b, from_b, b_rows, depth)         \
  EACH (i)                                                                     \
    {                                                                          \
      as[i] = ELEMENT (a, from_a, ROW (i), a_rows, term, depth);               \
      bs[i] = ELEMENT (b, from_b, left + DOWN + i * SIDE, b_rows, term, depth);\
    }

/* Set PRODUCTS to the inner products, of DEPTH terms, of A's rows ROW (i) with
   B's rows OTHER (j).  They have A_ROWS and B_ROWS.  The next panel is fetched
   while one is multiplied.  */
#define INNER_PRODUCTS(products, a, from_a, a_rows, b, from_b, b_rows, depth)  \
  square products = { { 0 } };                                                 \
  {                                                                            \
    T as[BLOCK], bs[BLOCK];                                                    \
    FETCH_TERMS (ACROSS, a, from_a, a_rows, b, from_b, b_rows, depth)          \
    FOR_STEPS (done, depth, SIDE)                                              \
      {                                                                        \
        barrier (CLK_LOCAL_MEM_FENCE);                                         \
        EACH (i) shared.panels[0][ACROSS][DOWN + i * SIDE] = as[i];            \
        EACH (i) shared.panels[1][ACROSS][DOWN + i * SIDE] = bs[i];            \
        barrier (CLK_LOCAL_MEM_FENCE);                                         \
        FETCH_TERMS (done + SIDE + ACROSS, a, from_a, a_rows, b, from_b,       \
                     b_rows, depth)                                            \
        multiply_panels (products, &shared);                                   \
      }                                                                        \
  }

INLINE void
multiply_panels (square products, local workspace *shared)
{
  square parts = { { 0 } };

  for (int term = 0; term < SIDE; term++)
    EACH (i) EACH (j)
      parts[i][j] = fma (shared->panels[0][term][DOWN + i * SIDE],
                         shared->panels[1][term][ACROSS + j * SIDE],
                         parts[i][j]);
  EACH (i) EACH (j) products[i][j] += parts[i][j];
}

/* Set SCORES for the group's queries and the keys from LEFT.  */
#define SCORE_KEYS(scores)                                                     \
  INNER_PRODUCTS (scores, q, FROM_X, queries, k, FROM_X, keys, width)          \
  EACH (i) EACH (j) scores[i][j] = SCORE (scores[i][j], ROW (i), OTHER (j))

/* Show the others a WEIGHT, in I and J, for each of the SCORES.  */
#define PUBLISH(scores, weight)                                                \
  barrier (CLK_LOCAL_MEM_FENCE);                                               \
  EACH (i) EACH (j)                                                            \
    shared.weights[DOWN + i * SIDE][ACROSS + j * SIDE]                         \
        = marked (weight, scores[i][j])

/* Add to PARTS the shared rows, by ADD, with the weights from number FIRST.  */
#define WEIGH_ROWS(parts, first, add)                                          \
  for (int j = 0; j < SIDE; j++)                                               \
    EACH (i) SPREADING (c)                                                     \
      parts[i][c] = add (shared.weights[DOWN + i * SIDE][first + j],           \
                         shared.rows[j][ACROSS + c * SIDE], parts[i][c])

#define FETCH_ROW(row, x, from_x, x_rows, columns)                             \
  SPREADING (c)                                                                \
    xs[c] = ELEMENT (x, from_x, row, x_rows, column + c * SIDE, columns)

/* Add to SUMS the rows of X from LEFT, times the published weights.  A processor
   has only the careful loop, since PoCL 5 miscompiles a choice of two.  */
#define ACCUMULATE(sums, x, from_x, x_rows, columns)                           \
  {                                                                            \
    T parts[BLOCK][SPREAD] = { { 0 } }, xs[SPREAD];                            \
    FETCH_ROW (left + DOWN, x, from_x, x_rows, columns);                       \
    FOR_STEPS (first, EDGE, SIDE)                                              \
      {                                                                        \
        barrier (CLK_LOCAL_MEM_FENCE);                                         \
        SPREADING (c)                                                          \
          if (!isfinite (shared.rows[DOWN][ACROSS + c * SIDE] = xs[c]))        \
            shared.spoiled = 1;                                                \
        barrier (CLK_LOCAL_MEM_FENCE);                                         \
        if (first + SIDE < EDGE)                                               \
          FETCH_ROW (left + first + SIDE + DOWN, x, from_x, x_rows, columns);  \
        if (IS_PROCESSOR || shared.spoiled)                                    \
          WEIGH_ROWS (parts, first, add_seen);                                 \
        else                                                                   \
          WEIGH_ROWS (parts, first, fma);                                      \
      }                                                                        \
    EACH (i) SPREADING (c) sums[i][c] = plus (sums[i][c], parts[i][c]);        \
  }

#define CLEARED(sums)                                                          \
  STATE (SUM) sums[BLOCK][SPREAD];                                             \
  EACH (i) SPREADING (c) sums[i][c] = BEGIN (SUM) ()

/* Write SUMS over DIVISOR, in I, to a result of ROWS by COLUMNS.  */
#define WRITE(result, rows, columns, to_result, sums, divisor)                 \
  EACH (i) SPREADING (c)                                                       \
    if (ROW (i) < rows && column + c * SIDE < columns)                         \
      result[result##_offset + (index * rows + ROW (i)) * columns + column     \
             + c * SIDE] = to_result (END (SUM) (sums[i][c]) / divisor)

/* For each of a work-item's queries: the highest score so far, the factor by
   which its last rise shrank the weights, and the total of its own weights.  */
typedef struct
{
  T highest[BLOCK], shrink[BLOCK];
  STATE (SUM) total[BLOCK];
} softmax;

#define BEGIN_SOFTMAX(state)                                                   \
  softmax state;                                                               \
  EACH (i) state.highest[i] = HIDDEN, state.total[i] = BEGIN (SUM) ()

/* Take SCORES into STATE, and set their WEIGHTS.  */
INLINE void
absorb (softmax *state, square scores, square weights, local workspace *shared)
{
  EACH (i)
    {
      T highest = state->highest[i];
      EACH (j) highest = fmax (highest, scores[i][j]);
      shared->partials[DOWN + i * SIDE][ACROSS] = highest;
    }
  barrier (CLK_LOCAL_MEM_FENCE);
  EACH (i)
    {
      T highest = HIDDEN, part = 0;
      for (int j = 0; j < SIDE; j++)
        highest = fmax (highest, shared->partials[DOWN + i * SIDE][j]);
      EACH (j) part += weights[i][j] = weight_of (scores[i][j], highest);
      state->shrink[i] = weight_of (state->highest[i], highest);
      state->highest[i] = highest;
      state->total[i] = plus (scaled (state->total[i], state->shrink[i]), part);
    }
}

INLINE void
find_divisors (T *divisors, const softmax *state, local workspace *shared)
{
  barrier (CLK_LOCAL_MEM_FENCE);
  EACH (i)
    shared->partials[DOWN + i * SIDE][ACROSS] = END (SUM) (state->total[i]);
  barrier (CLK_LOCAL_MEM_FENCE);
  EACH (i)
    {
      T total = 0;
      for (int j = 0; j < SIDE; j++)
        total += shared->partials[DOWN + i * SIDE][j];
      divisors[i] = divisor_of (total);
    }
}

#if !BACKWARD

KERNEL
attend (INPUTS, OPERAND (X, result))
{
  FIND_SHARE (queries);
  FIND_INPUTS (WHOLE_BATCH, 0);
  BEGIN_SOFTMAX (state);
  CLEARED (sums);
  T divisors[BLOCK];

  FOR_STEPS (left, SEEN_KEYS (top + EDGE), EDGE)
    {
      square weights;
      SCORE_KEYS (scores);
      absorb (&state, scores, weights, &shared);
      EACH (i) SPREADING (c) sums[i][c] = scaled (sums[i][c], state.shrink[i]);
      PUBLISH (scores, weights[i][j]);
      ACCUMULATE (sums, v, FROM_X, keys, value_width)
    }
  find_divisors (divisors, &state, &shared);
  WRITE (result, queries, value_width, TO_X, sums, divisors[i]);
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

/* What X has in COLUMN for QUERY, or 1 if there is no such.  */
#define OF_QUERY(x, query, column)                                             \
  (query < queries ? x[AT (x##_at, query, column)] : 1)

KERNEL
differentiate_queries (BACKWARD_INPUTS, OPERAND (T, dq))
{
  FIND_SHARE (queries);
  FIND_BACKWARD_INPUTS (WHOLE_BATCH, 0);
  BEGIN_SOFTMAX (state);
  CLEARED (sums);
  T divisors[BLOCK];

  FOR_STEPS (left, SEEN_KEYS (top + EDGE), EDGE)
    {
      square weights;
      SCORE_KEYS (scores);
      absorb (&state, scores, weights, &shared);
    }
  find_divisors (divisors, &state, &shared);
  EACH (i)
    if (ROW (i) < queries && column == 0)
      {
        statistics[AT (statistics_at, ROW (i), 0)] = state.highest[i];
        statistics[AT (statistics_at, ROW (i), 1)] = divisors[i];
      }

  FOR_STEPS (left, SEEN_KEYS (top + EDGE), EDGE)
    {
      SCORE_KEYS (scores);
      INNER_PRODUCTS (pulls, g, FROM_G, queries, v, FROM_X, keys, value_width)
      PUBLISH (scores, weight_of (scores[i][j], state.highest[i]) / divisors[i]
                           * factor
                           * (pulls[i][j] - OF_QUERY (baselines, ROW (i), 0)));
      ACCUMULATE (sums, k, FROM_X, keys, width)
    }
  WRITE (dq, queries, width, , sums, 1);
}

/* The family of a matrix of keys are the MEMBERS, matrices of queries, that
   attend to it.  One group sums over them all, so no sum is shared.  An empty
   family comes as one member with no queries.  */
KERNEL
differentiate_keys (BACKWARD_INPUTS, OPERAND (T, dk), OPERAND (T, dv),
                    long members)
{
  FIND_SHARE (keys);
  CLEARED (key_sums);
  CLEARED (value_sums);
  long start = causal ? max (top + queries - keys, 0L) : 0;
  long turns = max ((queries - start + EDGE - 1) / EDGE, 1L);

  FOR_STEPS (turn, members * turns, 1)
    {
      FIND_BACKWARD_INPUTS (KEY_BATCH, turn / turns);
      long left = start + turn % turns * EDGE;
      square weights;

      INNER_PRODUCTS (scores, k, FROM_X, keys, q, FROM_X, queries, width)
      EACH (i) EACH (j)
        {
          scores[i][j] = SCORE (scores[i][j], OTHER (j), ROW (i));
          weights[i][j]
              = weight_of (scores[i][j], OF_QUERY (statistics, OTHER (j), 0))
                / OF_QUERY (statistics, OTHER (j), 1);
        }
      PUBLISH (scores, weights[i][j]);
      ACCUMULATE (value_sums, g, FROM_G, queries, value_width)
      INNER_PRODUCTS (pulls, v, FROM_X, keys, g, FROM_G, queries, value_width)
      PUBLISH (scores,
               weights[i][j] * factor
                   * (pulls[i][j] - OF_QUERY (baselines, OTHER (j), 0)));
      ACCUMULATE (key_sums, q, FROM_X, queries, width)
    }
  WRITE (dk, keys, width, , key_sums, 1);
  WRITE (dv, keys, value_width, , value_sums, 1);
}

#endif
#endif
