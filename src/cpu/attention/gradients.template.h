/* A template for each-float.h: the steps of cpu/attention/gradients.h.  It
   follows attention-template.h, whose functions it uses.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

/* Turn the scores of COUNT keys into P, and G V' into dS.  Both are zero for a
   hidden key, whatever it or its query holds.  */
static void
F (find_slopes) (const struct gradient_block *block, int64_t count)
{
  const struct attention_block *forward = &block->forward;
  const int64_t rows = forward->rows;
  REAL scale;

  memcpy (&scale, block->scale, sizeof scale);
  for (int64_t row = 0; row < rows; row += LANE_COUNT)
    {
      REAL *scores = F (element) (forward->scores, row, 0);
      REAL *slopes = F (element) (block->slopes, row, 0);
      LANES shift
          = F (shift_for) (F (lanes_load) ((REAL *)forward->maxima + row));
      LANES share = 1 / F (lanes_load) ((REAL *)forward->totals + row);
      LANES baseline = F (lanes_load) ((REAL *)block->baselines + row);

      for (int64_t i = 0; i < count * rows; i += rows)
        {
          LANES score = F (lanes_load) (scores + i);
          MASK hidden = score == -INFINITY;
          LANES weight = F (weight) (score - shift) * share;
          LANES slope
              = weight * (F (lanes_load) (slopes + i) - baseline) * scale;
          F (lanes_store)
          (scores + i, F (lanes_select) (hidden, SPLAT (0), weight));
          F (lanes_store)
          (slopes + i, F (lanes_select) (hidden, SPLAT (0), slope));
        }
    }
}

/* Add to the M contiguous rows at SUMS the product of FACTORS with the K rows
   of TERMS, all of WIDTH.  If SOME_HIDDEN, a factor of zero leaves out its
   term, which may be NaN.  */
static void
F (add_terms) (const struct gemm_kernels *gemm, REAL *sums,
               struct gemm_matrix factors, struct strided terms, int64_t m,
               int64_t k, int64_t width, bool some_hidden)
{
  if (!some_hidden
      || F (values_are_finite) (
          &(struct attention_block){ .value_width = width },
          &(struct attention_tile){ .count = k, .values = terms }))
    {
      gemm->multiply (&(struct gemm){ m, width, k, factors, as_given (terms),
                                      sums, width, true },
                      gemm->panel);
      return;
    }
  for (int64_t i = 0; i < m; i++)
    for (int64_t p = 0; p < k; p++)
      {
        REAL factor = ((const REAL *)
                           factors.data)[i * factors.row + p * factors.column];
        for (int64_t j = 0; factor != 0 && j < width; j++)
          sums[i * width + j] += factor * *F (element) (terms, p, j);
      }
}

static void
F (differentiate) (const struct attention_block *forward,
                   const struct attention_tile *tile)
{
  const struct gradient_block *block = (const struct gradient_block *)forward;
  const int64_t width = forward->width, value_width = forward->value_width;
  enum hidden hidden
      = tile->mask ? F (survey_mask) (forward, tile) : HIDDEN_NONE;
  bool some_hidden = hidden == HIDDEN_SOME || tile->visible;

  if (hidden == HIDDEN_ALL)
    return;
  score_keys (forward, tile);
  if (tile->mask)
    F (apply_mask) (forward, tile);
  F (hide_last_keys) (forward, tile);

  /* G V' is to the cotangents and values what the scores are to the queries and
     keys.  */
  struct attention_block cotangents = *forward;
  struct attention_tile values = *tile;
  cotangents.queries = block->cotangents;
  cotangents.scores = block->slopes;
  cotangents.width = value_width;
  values.keys = tile->values;
  score_keys (&cotangents, &values);

  F (find_slopes) (block, tile->count);
  F (add_terms)
  (forward->gemm, (REAL *)block->value_sums + tile->first * value_width,
   transposed (forward->scores),
   (struct strided){ block->cotangent_rows, value_width, 1 }, tile->count,
   block->queries, value_width, some_hidden);
  F (add_terms)
  (forward->gemm, (REAL *)block->key_sums + tile->first * width,
   transposed (block->slopes), (struct strided){ block->query_rows, width, 1 },
   tile->count, block->queries, width, some_hidden);
  F (add_terms)
  (forward->gemm, block->query_sums, as_given (block->slopes), tile->keys,
   block->queries, tile->count, width, some_hidden);
}

const struct gradient_steps VARIANT (F (attention_backward))
    = { F (differentiate) };
