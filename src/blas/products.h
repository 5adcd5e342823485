/* Products on OpenBLAS, on the calling thread.  Extents are at most INT_MAX.
   Both return false, having done nothing, if OpenBLAS has no room to work.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_BLAS_PRODUCTS_H
#define MORPH_BLAS_PRODUCTS_H

#include "blas/operands.h"

#include <guile-morph/kernel-set.h>

/* Do PRODUCT, of f32, f64, c32 or c64, and return true; or return false if it
   is empty, or has strides that BLAS cannot express.  */
bool blas_multiply (enum morph_dtype dtype, const struct gemm *product);

/* Y := ALPHA X + Y, for COUNT elements of f32 or f64.  */
bool blas_axpy (enum morph_dtype dtype, int64_t count, double alpha,
                const void *x, void *y);

#endif
