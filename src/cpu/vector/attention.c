/* The vector code of attention.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/layout.h"
#include "cpu/attention/softmax.h"
#include "cpu/vector/maths.h"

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

/* Set the scores to the products of the queries with TILE's keys.  */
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
      gemm->multiply (&product, gemm->panel);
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
      gemm->multiply (&product, gemm->panel);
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

#define TEMPLATE "cpu/vector/attention-template.h"
#include "cpu/vector/maths/each-float.h"
