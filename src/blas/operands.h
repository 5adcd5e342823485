/* The description of a matrix product, for OpenBLAS and for our own kernels.
   Strides count elements.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_BLAS_OPERANDS_H
#define MORPH_BLAS_OPERANDS_H

#include <stdbool.h>
#include <stdint.h>

/* Element (i, j) is DATA[i * ROW + j * COLUMN], for strides of any sign.  */
struct gemm_matrix
{
  const void *data;
  int64_t row, column;
};

/* C := A B, or C := C + A B if ACCUMULATE.  A is M by K, and B is K by N; any
   of these may be 0.  C overlaps neither, and its rows are contiguous.  */
struct gemm
{
  int64_t m, n, k;
  struct gemm_matrix a, b;
  void *c;
  int64_t c_row;
  bool accumulate;
};

#endif
