/* The vector code of attention.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/layout.h"
#include "cpu/attention/gradients.h"
#include "cpu/maths/maths.h"

/* A few queries wait for memory, which the products read in an order that the
   processor does not foresee.  So they go in strips, and fetch ahead.  */
enum
{
  STRIP_KEYS = 8,
  KEYS_AHEAD = 96
};

/* How many of a tile's scores a mask hides.  */
enum hidden
{
  HIDDEN_NONE,
  HIDDEN_SOME,
  HIDDEN_ALL
};

static struct gemm_matrix
as_given (struct strided matrix)
{
  return (struct gemm_matrix){ matrix.data, matrix.row, matrix.column };
}

static struct gemm_matrix
transposed (struct strided matrix)
{
  return (struct gemm_matrix){ matrix.data, matrix.column, matrix.row };
}

/* Fetch into the second-level cache the strip of MATRIX, whose rows are WIDTH
   contiguous elements, that is ahead of row FIRST.  It need not exist.  */
static void
fetch_ahead (struct strided matrix, int64_t first, int64_t width, int64_t size)
{
  for (int64_t row = first + KEYS_AHEAD; row < first + KEYS_AHEAD + STRIP_KEYS;
       row++)
    for (int64_t byte = 0; byte < width * size; byte += 64)
      __builtin_prefetch ((char *)matrix.data + row * matrix.row * size + byte,
                          0, 2);
}

/* Do PRODUCT, which has a column for each query, and TILE's keys for its terms
   if SUMS_KEYS, or else for its rows.  Along a causal attention's diagonal, it
   goes in bands of queries, each with only the keys that it sees.  */
static void
multiply_across (const struct gemm_kernels *gemm, const struct gemm *product,
                 const struct attention_tile *tile, bool sums_keys)
{
  int64_t band = 2 * VECTOR_BYTES / gemm->size;

  if (!tile->visible)
    gemm->multiply (product, gemm->panel);
  for (int64_t first = 0; tile->visible && first < product->n; first += band)
    {
      int64_t queries = min64 (band, product->n - first), keys = 0;
      for (int64_t i = first; i < first + queries; i++)
        keys = max64 (keys, tile->visible[i]);
      struct gemm part
          = gemm_part (product, gemm->size, 0, sums_keys ? product->m : keys,
                       first, queries, 0, sums_keys ? keys : product->k);
      if (keys > 0)
        gemm->multiply (&part, gemm->panel);
    }
}

/* Set the scores to the products of the queries with TILE's keys.  Those of
   keys that are not visible may be left as they are.  */
static void
score_keys (const struct attention_block *block,
            const struct attention_tile *tile)
{
  const struct gemm_kernels *gemm = block->gemm;
  struct gemm product = { .m = tile->count,
                          .n = block->rows,
                          .k = block->width,
                          .a = as_given (tile->keys),
                          .b = transposed (block->queries),
                          .c = block->scores.data,
                          .c_row = block->scores.column };

  if (block->across)
    {
      multiply_across (gemm, &product, tile, false);
      return;
    }
  for (int64_t key = 0; key < tile->count; key += STRIP_KEYS)
    {
      struct gemm strip = gemm_part (&product, gemm->size, key,
                                     min64 (STRIP_KEYS, tile->count - key), 0,
                                     product.n, 0, product.k);
      fetch_ahead (tile->keys, key, block->width, gemm->size);
      gemm->dots (&strip, block->scores.row);
    }
}

/* Add TILE's values to the sums, with the scores for their weights.  */
static void
add_values (const struct attention_block *block,
            const struct attention_tile *tile)
{
  const struct gemm_kernels *gemm = block->gemm;
  struct gemm product
      = { .k = tile->count, .c = block->sums.data, .accumulate = true };

  if (block->across)
    {
      product.m = block->value_width;
      product.n = block->rows;
      product.a = transposed (tile->values);
      product.b = transposed (block->scores);
      product.c_row = block->sums.column;
      multiply_across (gemm, &product, tile, true);
      return;
    }
  product.a = as_given (block->scores);
  product.b = as_given (tile->values);
  product.c_row = block->sums.row;
  for (int64_t key = 0; key < tile->count; key += STRIP_KEYS)
    {
      struct gemm strip = gemm_part (&product, gemm->size, 0, block->rows, 0,
                                     block->value_width, key,
                                     min64 (STRIP_KEYS, tile->count - key));
      fetch_ahead (tile->values, key, block->value_width, gemm->size);
      gemm->multiply (&strip, gemm->panel);
    }
}

#define TEMPLATE "cpu/attention/softmax.template.h"
#include "cpu/maths/each-float.h"

#define TEMPLATE "cpu/attention/gradients.template.h"
/* NOLINTNEXTLINE(readability-duplicate-include) */
#include "cpu/maths/each-float.h"
