/* A batch of matrix products, and its operands as BLAS sees them.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GPU_PRODUCT_H
#define MORPH_GPU_PRODUCT_H

#include "core/layout.h"
#include "gpu/device.h"

/* M by K matrices of the kernel's first input, times K by N ones of its second.
   The results lie one after another.  */
struct product
{
  int64_t m, n, k;
  int64_t a_row, a_term, b_term, b_column; /* Strides.  */
  int rank;                                /* Of the batch.  */
  int64_t shape[MORPH_MAX_RANK];
  int64_t a_strides[MORPH_MAX_RANK], b_strides[MORPH_MAX_RANK];
  /* Our own kernel's work-items each have BLOCK by BLOCK results.  */
  int block;
};

/* Matrices that lie row by row, or if TRANSPOSED, column by column.  Those
   lines are LEADING elements apart, and the matrices STRIDE.  */
struct factor
{
  enum morph_dtype dtype;
  void *memory;
  bool transposed;
  int64_t offset, leading, stride;
  int64_t end; /* Above every element's offset.  */
};

#endif
