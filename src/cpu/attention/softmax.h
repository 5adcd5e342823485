/* The arithmetic of attention: a block of queries absorbs one tile of keys
   after another, and keeps a running maximum and sum for each query.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_ATTENTION_SOFTMAX_H
#define MORPH_CPU_ATTENTION_SOFTMAX_H

#include "cpu/gemm/gemm.h"
#include "cpu/simd/variant.h"

enum
{
  /* The most queries in a block.  */
  BLOCK_ROWS = 64
};

/* A matrix: element (i, j) is DATA[i * ROW + j * COLUMN].  */
struct strided
{
  void *data;
  int64_t row, column;
};

/* Many queries lie ACROSS the lanes of a vector: each matrix of the block then
   has a row stride of 1 and whole vectors of rows.  A few cannot fill the
   lanes, and the columns do instead: each matrix then has a column stride of 1,
   and a row of scores has room for whole vectors.  */
struct attention_block
{
  const struct gemm_kernels *gemm;
  bool across;
  int64_t rows, width, value_width;
  struct strided queries; /* ROWS by WIDTH.  */
  struct strided scores;  /* ROWS by the keys of a tile.  */
  /* The state, in one piece of memory.  Each of the ROWS queries has its
     highest score, the total of its weights, and its weighted sum of values. */
  void *maxima, *totals;
  struct strided sums;
};

struct attention_tile
{
  int64_t first, count;
  struct strided keys, values; /* COUNT rows each, of column stride 1.  */
  /* Null, or a mask that lies as the scores do.  It holds what to add to them,
     or if MASK_IS_BOOL, 0 to hide a key and 1 to show it.  */
  const void *mask;
  bool mask_is_bool;
  /* Null, or for each row how many of the tile's first keys it may see.  */
  const int *visible;
};

struct attention_steps
{
  int lanes;
  /* Multiply the queries by *SCALE, and clear the state.  */
  void (*begin) (const struct attention_block *block, const void *scale);
  void (*absorb) (const struct attention_block *block,
                  const struct attention_tile *tile);
  /* Turn the sums into the result.  */
  void (*finish) (const struct attention_block *block);
  /* Set the sums to the result for the keys of COUNT states, which are copies
     of the block's, STEP elements apart, and are overwritten.  */
  void (*merge) (const struct attention_block *block, void *states,
                 int64_t count, int64_t step);
};

DECLARE_VARIANTS (const struct attention_steps, attention_f32);
DECLARE_VARIANTS (const struct attention_steps, attention_f64);

#endif
