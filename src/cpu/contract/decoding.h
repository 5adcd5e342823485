/* Products whose factors are narrow, or have a scale for each block.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_CONTRACT_DECODING_H
#define MORPH_CPU_CONTRACT_DECODING_H

#include "cpu/contract/method.h"

/* How the offset in a scale follows a row-major position among some axes.  It
   moves by an axis's stride after each block.  The rank is at least 1.  */
struct ruler
{
  int rank;
  struct
  {
    int64_t extent, block, stride;
  } axes[MORPH_MAX_RANK];
};

/* A ruler that stays at 0, for position 0 alone.  */
extern const struct ruler ruler_at_rest;

/* Add an innermost axis of EXTENT, along which the scale has BLOCKS entries. */
void ruler_add_axis (struct ruler *ruler, int64_t extent, int64_t blocks,
                     int64_t stride);

/* Where the scale of a factor's element is: the sum of three rulers.  ROWS goes
   by the number of a row of the results, over the whole batch.  */
struct scaling
{
  int operand; /* The scale's number, or 0 if there is none.  */
  enum morph_dtype dtype;
  struct ruler rows, terms, columns;
};

/* A factor in one run.  Offsets count elements, which may be packed.  */
struct factor
{
  void *memory;
  int64_t offset;
  const struct scaling *scaling; /* Or null.  */
  struct morph_binding scale;
};

/* Where a part of a product begins.  FIRST_ROW numbers its matrix's first row
   among those of the batch; the others count within the matrix.  */
struct corner
{
  int64_t first_row, row, column, term;
};

/* Like method_run, for PART, which begins at CORNER of the matrices that start
   at the offsets of A and B.  The addresses of PART's factors are not used.  */
void multiply_decoding (const struct method *method, const struct gemm *part,
                        const struct factor *a, const struct factor *b,
                        struct corner corner, void *workspace);

#endif
