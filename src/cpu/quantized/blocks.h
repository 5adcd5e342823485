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
  /* A divisor of the elements of every block.  */
  QUANT_GROUP = 32,
  /* A multiple of the elements of every block.  */
  QUANT_SPAN = 256,
  /* The most elements of a row that are opened at once.  */
  QUANT_RUN = 4 * QUANT_SPAN,
  /* About how many bytes ahead blocks are fetched.  */
  QUANT_AHEAD = 12 * 1024,
  /* The most vectors that one pass multiplies, and the rows that it reads.  */
  QUANT_VECTORS = 4,
  QUANT_ROWS = 4
};

/* How many elements share a factor.  */
static inline int
quant_part_size (enum quant_scheme scheme)
{
  return scheme == QUANT_Q2_K || scheme == QUANT_Q3_K || scheme == QUANT_Q6_K
             ? QUANT_GROUP / 2
             : QUANT_GROUP;
}

/* Whether they share an offset too.  */
static inline bool
quant_has_offsets (enum quant_scheme scheme)
{
  return scheme == QUANT_Q4_1 || scheme == QUANT_Q5_1 || scheme == QUANT_Q2_K
         || scheme == QUANT_Q4_K || scheme == QUANT_Q5_K;
}

/* Rows of contiguous blocks, which need no alignment.  */
struct quant_matrix
{
  const uint8_t *bytes;
  int64_t row; /* The step between rows, in bytes.  */
  /* The step to the bytes that are worth fetching as a block is read.  */
  int64_t ahead;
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

/* Some blocks of a row, opened: the scales of their parts, and the levels of
   their elements.  */
struct quant_run
{
  _Alignas(64) int8_t levels[QUANT_RUN];
  /* These have a vector to spare.  */
  float factors[QUANT_RUN / 16 + 16], offsets[QUANT_RUN / 16 + 16];
  const uint8_t *bytes;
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
  /* Open each row, of at most QUANT_RUN columns, into RUNS.  It is not of NF4.
   */
  void (*open) (const struct quant_matrix *matrix, struct quant_window window,
                struct quant_run *runs);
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
