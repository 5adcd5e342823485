/* A batch of matrix products, and CLBlast's way to do one.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GPU_OPENCL_PRODUCT_H
#define MORPH_GPU_OPENCL_PRODUCT_H

#include "gpu/opencl/kernel.h"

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

/* Queue PRODUCT for CALL.  Declines a small one, and dtypes and layouts that
   CLBlast cannot read.  */
enum morph_answer clblast_multiply (const struct opencl_call *call,
                                    const struct product *product);

#endif
