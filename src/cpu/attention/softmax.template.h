/* A template for each-float.h: the steps of cpu/attention/softmax.h.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

INLINE REAL *
F (element) (struct strided matrix, int64_t row, int64_t column)
{
  return (REAL *)matrix.data + row * matrix.row + column * matrix.column;
}

/* The weight of a score that is X <= 0 above the highest.  One that would be
   subnormal, and slow to multiply, is zero.  */
INLINE LANES
F (weight) (LANES x)
{
  LANES n, q = F (exp_split) (x, &n);
  LANES power = F (lanes_power_of_2) (n);
  return F (lanes_select) (x < PICK (-87.0f, -708.0), SPLAT (0),
                           F (lanes_fma) (power, q, power));
}

/* What to subtract from scores whose highest is MAXIMUM.  While all are hidden,
   subtracting that would make them NaN.  */
INLINE LANES
F (shift_for) (LANES maximum)
{
  return F (lanes_select) (maximum == -INFINITY, SPLAT (0), maximum);
}

static void
F (begin) (const struct attention_block *block, const void *scale)
{
  REAL *queries = block->queries.data, *maxima = block->maxima;
  REAL factor;

  memcpy (&factor, scale, sizeof factor);
  for (int64_t i = 0, count = block->rows * block->width; i < count; i++)
    queries[i] *= factor;
  for (int64_t row = 0, rows = block->rows; row < rows; row++)
    maxima[row] = -INFINITY;
  memset (block->totals, 0, block->rows * sizeof (REAL));
  memset (block->sums.data, 0,
          block->rows * block->value_width * sizeof (REAL));
}

/* Masks.  A hidden score is replaced, never added to: it may be NaN.  */

/* The elements of the scores, and of the mask, that TILE uses.  */
INLINE int64_t
F (tile_size) (const struct attention_block *block,
               const struct attention_tile *tile)
{
  return block->rows * (block->across ? tile->count : block->scores.row);
}

static enum hidden
F (survey_mask) (const struct attention_block *block,
                 const struct attention_tile *tile)
{
  const REAL *mask = tile->mask;
  LANES hides = SPLAT (tile->mask_is_bool ? 0 : -INFINITY);
  MASK some = (MASK)SPLAT (0), shown = some;

  for (int64_t i = 0; i < F (tile_size) (block, tile); i += LANE_COUNT)
    {
      MASK hidden = F (lanes_load) (mask + i) == hides;
      some |= hidden;
      shown |= ~hidden;
    }
  return !F (lanes_any) (shown) ? HIDDEN_ALL
         : F (lanes_any) (some) ? HIDDEN_SOME
                                : HIDDEN_NONE;
}

static void
F (apply_mask) (const struct attention_block *block,
                const struct attention_tile *tile)
{
  const REAL *mask = tile->mask;
  REAL *scores = block->scores.data;
  bool adds = !tile->mask_is_bool;
  LANES hides = SPLAT (adds ? -INFINITY : 0);

  for (int64_t i = 0, size = F (tile_size) (block, tile); i < size;
       i += LANE_COUNT)
    {
      LANES entry = F (lanes_load) (mask + i);
      LANES score = F (lanes_load) (scores + i);
      F (lanes_store)
      (scores + i, F (lanes_select) (entry == hides, SPLAT (-INFINITY),
                                     adds ? score + entry : score));
    }
}

/* Hide the keys past those visible, and past the end of the tile.  */
static void
F (hide_last_keys) (const struct attention_block *block,
                    const struct attention_tile *tile)
{
  const struct strided scores = block->scores;

  if (!block->across)
    for (int64_t row = 0; row < block->rows; row++)
      for (int64_t key = tile->visible ? tile->visible[row] : tile->count;
           key < round_up (tile->count, LANE_COUNT); key++)
        *F (element) (scores, row, key) = -INFINITY;
  else if (tile->visible)
    for (int64_t row = 0; row < block->rows; row += LANE_COUNT)
      {
        LANES visible = { 0 };
        for (int i = 0; i < LANE_COUNT; i++)
          visible[i] = (REAL)tile->visible[row + i];
        for (int64_t key = 0, count = tile->count; key < count; key++)
          {
            REAL *score = F (element) (scores, row, key);
            F (lanes_store)
            (score,
             F (lanes_select) ((REAL)key < visible, F (lanes_load) (score),
                               SPLAT (-INFINITY)));
          }
      }
}

/* The softmax.  */

/* The greater of MAXIMUM and of COUNT vectors, STEP apart, that are not NaN. */
INLINE LANES
F (highest) (LANES maximum, const REAL *scores, int64_t count, int64_t step)
{
  LANES other = maximum;
  int64_t i = 0;

  for (; i + 1 < count; i += 2)
    {
      maximum = F (lanes_max) (F (lanes_load) (scores + i * step), maximum);
      other = F (lanes_max) (F (lanes_load) (scores + (i + 1) * step), other);
    }
  if (i < count)
    maximum = F (lanes_max) (F (lanes_load) (scores + i * step), maximum);
  return F (lanes_max) (maximum, other);
}

/* Turn COUNT vectors of scores, STEP apart, into weights; return their sum.  */
INLINE LANES
F (weigh) (REAL *scores, int64_t count, int64_t step, LANES shift)
{
  LANES total = { 0 };

#pragma GCC unroll 2
  for (; count > 0; count--, scores += step)
    {
      LANES weight = F (weight) (F (lanes_load) (scores) - shift);
      F (lanes_store) (scores, weight);
      total += weight;
    }
  return total;
}

/* Turn the scores of COUNT keys into weights, and bring the state to the new
   maxima, with the queries across the lanes.  */
static void
F (weigh_across) (const struct attention_block *block, int64_t count)
{
  const int64_t rows = block->rows, value_width = block->value_width;

  for (int64_t row = 0; row < rows; row += LANE_COUNT)
    {
      REAL *scores = F (element) (block->scores, row, 0);
      REAL *sums = F (element) (block->sums, row, 0);
      REAL *maxima = (REAL *)block->maxima + row;
      REAL *totals = (REAL *)block->totals + row;
      LANES before = F (lanes_load) (maxima);
      LANES maximum = F (highest) (before, scores, count, rows);
      LANES shift = F (shift_for) (maximum);
      LANES factor = F (weight) (before - shift);

      F (lanes_store) (maxima, maximum);
      F (lanes_store)
      (totals, F (lanes_load) (totals) * factor
                   + F (weigh) (scores, count, rows, shift));
      if (F (lanes_any) (maximum != before))
        for (int64_t j = 0; j < value_width; j++, sums += rows)
          F (lanes_store) (sums, F (lanes_load) (sums) * factor);
    }
}

/* Likewise, with the keys along the lanes.  */
static void
F (weigh_along) (const struct attention_block *block, int64_t count)
{
  const int64_t vectors = ceiling_quotient (count, LANE_COUNT);
  REAL *maxima = block->maxima, *totals = block->totals;

  for (int64_t row = 0; row < block->rows; row++)
    {
      REAL *scores = F (element) (block->scores, row, 0);
      REAL *sums = F (element) (block->sums, row, 0);
      REAL before = maxima[row], maximum = before, total = 0;
      LANES highest = F (highest) (SPLAT (before), scores, vectors, LANE_COUNT);

      for (int i = 0; i < LANE_COUNT; i++)
        maximum = highest[i] > maximum ? highest[i] : maximum;
      LANES shift = F (shift_for) (SPLAT (maximum));
      LANES parts = F (weigh) (scores, vectors, LANE_COUNT, shift);
      REAL factor = F (weight) (before - shift)[0];

      for (int i = 0; i < LANE_COUNT; i++)
        total += parts[i];
      maxima[row] = maximum;
      totals[row] = totals[row] * factor + total;
      if (maximum != before)
        for (int64_t j = 0, width = block->value_width; j < width; j++)
          sums[j] *= factor;
    }
}

/* Values.  The weight of a hidden key is zero, but zero times NaN is NaN.  */

static bool
F (values_are_finite) (const struct attention_block *block,
                       const struct attention_tile *tile)
{
  const int64_t width = block->value_width;
  MASK infinite = (MASK)SPLAT (0);
  bool finite = true;

  for (int64_t key = 0; key < tile->count; key++)
    {
      const REAL *value = F (element) (tile->values, key, 0);
      int64_t j = 0;
      for (; j + LANE_COUNT <= width; j += LANE_COUNT)
        infinite |= F (lanes_load) (value + j) * 0 != 0;
      for (; j < width; j++)
        finite &= isfinite (value[j]) != 0;
    }
  return finite && !F (lanes_any) (infinite);
}

/* Like add_values, but leave out the keys of no weight.  */
static void
F (add_weighty_values) (const struct attention_block *block,
                        const struct attention_tile *tile)
{
  for (int64_t key = 0; key < tile->count; key++)
    for (int64_t row = 0; row < block->rows; row++)
      {
        REAL weight = *F (element) (block->scores, row, key);
        for (int64_t j = 0; weight != 0 && j < block->value_width; j++)
          *F (element) (block->sums, row, j)
              += weight * *F (element) (tile->values, key, j);
      }
}

static void
F (absorb) (const struct attention_block *block,
            const struct attention_tile *tile)
{
  enum hidden hidden = tile->mask ? F (survey_mask) (block, tile) : HIDDEN_NONE;

  if (hidden == HIDDEN_ALL)
    return;
  score_keys (block, tile);
  if (hidden == HIDDEN_SOME || (tile->mask && !tile->mask_is_bool))
    F (apply_mask) (block, tile);
  F (hide_last_keys) (block, tile);
  if (block->across)
    F (weigh_across) (block, tile->count);
  else
    F (weigh_along) (block, tile->count);
  if ((hidden == HIDDEN_NONE && !tile->visible)
      || F (values_are_finite) (block, tile))
    add_values (block, tile);
  else
    F (add_weighty_values) (block, tile);
}

/* The result.  A query that saw no key has a total of zero, and sums too.  */

static void
F (finish) (const struct attention_block *block)
{
  const int64_t rows = block->rows, width = block->value_width;
  const REAL *totals = block->totals;

  for (int64_t row = 0; block->across && row < rows; row += LANE_COUNT)
    {
      LANES total = F (lanes_max) (SPLAT (1), F (lanes_load) (totals + row));
      REAL *sums = F (element) (block->sums, row, 0);
      for (int64_t j = 0; j < width; j++, sums += rows)
        F (lanes_store) (sums, F (lanes_load) (sums) / total);
    }
  for (int64_t row = 0; !block->across && row < rows; row++)
    {
      REAL total = totals[row] == 0 ? 1 : totals[row];
      REAL *sums = F (element) (block->sums, row, 0);
      for (int64_t j = 0; j < width; j++)
        sums[j] /= total;
    }
}

/* Replace the MAXIMA of one query in COUNT states, STEP apart, by what each
   state's sums are to be multiplied with.  */
static void
F (share_out) (REAL *maxima, const REAL *totals, int64_t count, int64_t step)
{
  REAL maximum = -INFINITY;
  double total = 0;

  for (int64_t i = 0; i < count * step; i += step)
    maximum = maxima[i] > maximum ? maxima[i] : maximum;
  for (int64_t i = 0; i < count * step; i += step)
    {
      maxima[i] = F (weight) (maxima[i] - F (shift_for) (SPLAT (maximum)))[0];
      total += (double)maxima[i] * totals[i];
    }
  for (int64_t i = 0; i < count * step && total != 0; i += step)
    maxima[i] = (REAL)(maxima[i] / total);
}

static void
F (merge) (const struct attention_block *block, void *states, int64_t count,
           int64_t step)
{
  REAL *sums = block->sums.data;
  REAL *shares = (REAL *)states + ((REAL *)block->maxima - sums);
  REAL *totals = (REAL *)states + ((REAL *)block->totals - sums);

  for (int64_t row = 0; row < block->rows; row++)
    {
      F (share_out) (shares + row, totals + row, count, step);
      for (int64_t j = 0; j < block->value_width; j++)
        {
          REAL *result = F (element) (block->sums, row, j);
          const REAL *parts = (REAL *)states + (result - sums);
          double sum = 0;
          for (int64_t i = 0; i < count * step; i += step)
            sum += (double)shares[row + i] * parts[i];
          *result = (REAL)sum;
        }
    }
}

const struct attention_steps VARIANT (F (attention))
    = { LANE_COUNT, F (begin), F (absorb), F (finish), F (merge) };
