/* A batch of matrix products, and its operands as BLAS sees them.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GPU_PRODUCT_H
#define MORPH_GPU_PRODUCT_H

#include "gpu/kernel.h"

/* M by K matrices of A, times K by N ones of B.  The results lie one after
   another.  */
struct product
{
  int64_t m, n, k;
  int64_t a_row, a_term, b_term, b_column; /* Strides.  */
  int rank;                                /* Of the batch.  */
  int64_t shape[MORPH_MAX_RANK];
  int64_t a_strides[MORPH_MAX_RANK], b_strides[MORPH_MAX_RANK];
  enum morph_dtype dtypes[3]; /* Of A, B and the results.  */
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

/* Add an innermost axis to the batch, merged with the last where it can be.  */
void product_add_axis (struct product *p, int64_t extent, int64_t a, int64_t b);

/* Our own kernel's work-items each have a square of results, of this side.  */
int product_block (const struct product *p, const struct gpu_device *device);

/* Write that kernel, which serves all products with P's dtypes and block.  */
void product_write_source (struct text *source, const struct product *p,
                           const struct gpu_device *device, bool ragged);

/* Queue P, for the OPERANDS A, B and the results.  CALL's source has P's.  */
enum morph_answer product_enqueue (const struct gpu_call *call,
                                   const struct product *p,
                                   const struct morph_binding operands[3]);

#endif
