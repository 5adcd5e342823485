/* Matrices of quantized blocks, and the vector code that reads them.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_QUANTIZED_BLOCKS_H
#define MORPH_CPU_QUANTIZED_BLOCKS_H

#include "core/layout.h"
#include "core/schemes.h"
#include "cpu/simd/variant.h"

#include <stdbool.h>
#include <stdint.h>

enum
{
  /* A multiple of the elements of every block.  */
  QUANT_SPAN = 256,
  /* The most vectors that one pass multiplies, and the rows that it reads.  */
  QUANT_VECTORS = 4,
  QUANT_ROWS = 4
};

/* Rows of contiguous blocks, which need no alignment.  */
struct quant_matrix
{
  const uint8_t *bytes;
  int64_t row; /* The step between rows, in bytes.  */
  /* For NF4, each of the contiguous scales of a row serves SCALE_SPAN
     elements, a multiple of 32.  */
  const float *scales;
  int64_t scale_row, scale_span;
};

/* Some ROWS of a matrix from ROW, and COLUMNS from COLUMN in whole blocks.  */
struct quant_window
{
  int64_t row, rows, column, columns;
};

/* COUNT contiguous vectors, from 1 to QUANT_VECTORS, that are STEP apart.  */
struct quant_vectors
{
  const float *data;
  int64_t step;
  int count;
};

/* The vector code for one scheme.  Each procedure reads a WINDOW of MATRIX.  */
struct quant_kernels
{
  /* Write its values to the contiguous OUT.  */
  void (*decode) (const struct quant_matrix *matrix, struct quant_window window,
                  float *out);
  /* Add the inner product of vector i of X and row j to SUMS[i * rows + j].  */
  void (*dots) (const struct quant_matrix *matrix, struct quant_window window,
                struct quant_vectors x, double *sums);
  /* Add each row j, times element j of vector i of X, to the vector at
     SUMS + i * columns.  */
  void (*combine) (const struct quant_matrix *matrix,
                   struct quant_window window, struct quant_vectors x,
                   float *sums);
};

struct quant_table
{
  struct quant_kernels schemes[QUANT_SCHEME_COUNT];
};

DECLARE_VARIANTS (const struct quant_table, quant_table);

static inline const struct quant_kernels *
quant_kernels_for (int64_t scheme)
{
  return &SELECT_VARIANT (quant_table)->schemes[scheme];
}

#endif
