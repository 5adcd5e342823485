/* Products on OpenBLAS.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "blas/products.h"

#include "blas/bracket.h"
#include "core/dtype.h"

#include <cblas.h>
#include <limits.h>
#include <string.h>

/* A matrix as BLAS takes it, in row-major order.  */
struct operand
{
  const void *data;
  enum CBLAS_TRANSPOSE trans;
  int leading;
};

/* Whether COUNT lines of LENGTH elements, STRIDE apart and with STEP between
   elements, suit BLAS.  If so, set *LEADING.  */
static bool
has_lines (int64_t count, int64_t stride, int64_t length, int64_t step,
           int *leading)
{
  if (count == 1)
    stride = length;
  if ((length > 1 && step != 1) || stride < length || stride > INT_MAX)
    return false;
  *leading = (int)stride;
  return true;
}

static bool
describe (struct gemm_matrix matrix, int64_t rows, int64_t columns,
          struct operand *operand)
{
  operand->data = matrix.data;
  operand->trans = CblasNoTrans;
  if (has_lines (rows, matrix.row, columns, matrix.column, &operand->leading))
    return true;
  operand->trans = CblasTrans;
  return has_lines (columns, matrix.column, rows, matrix.row,
                    &operand->leading);
}

static void
call_gemm (enum morph_dtype dtype, const struct gemm *product, struct operand a,
           struct operand b, int c_row)
{
  int m = (int)product->m, n = (int)product->n, k = (int)product->k;
  const float one32[2] = { 1, 0 }, beta32[2] = { product->accumulate, 0 };
  const double one64[2] = { 1, 0 }, beta64[2] = { product->accumulate, 0 };

#define GEMM(function, alpha, beta)                                            \
  function (CblasRowMajor, a.trans, b.trans, m, n, k, alpha, a.data,           \
            a.leading, b.data, b.leading, beta, product->c, c_row)

  if (dtype == MORPH_f32)
    GEMM (cblas_sgemm, 1, *beta32);
  else if (dtype == MORPH_f64)
    GEMM (cblas_dgemm, 1, *beta64);
  else if (dtype == MORPH_c32)
    GEMM (cblas_cgemm, one32, beta32);
  else
    GEMM (cblas_zgemm, one64, beta64);
}

/* Do PRODUCT, whose B is a contiguous column, as C is.  */
static void
call_gemv (enum morph_dtype dtype, const struct gemm *product, struct operand a)
{
  int rows = (int)(a.trans == CblasTrans ? product->k : product->m);
  int columns = (int)(a.trans == CblasTrans ? product->m : product->k);
  const float one32[2] = { 1, 0 }, beta32[2] = { product->accumulate, 0 };
  const double one64[2] = { 1, 0 }, beta64[2] = { product->accumulate, 0 };

#define GEMV(function, alpha, beta)                                            \
  function (CblasRowMajor, a.trans, rows, columns, alpha, a.data, a.leading,   \
            product->b.data, 1, beta, product->c, 1)

  if (dtype == MORPH_f32)
    GEMV (cblas_sgemv, 1, *beta32);
  else if (dtype == MORPH_f64)
    GEMV (cblas_dgemv, 1, *beta64);
  else if (dtype == MORPH_c32)
    GEMV (cblas_cgemv, one32, beta32);
  else
    GEMV (cblas_zgemv, one64, beta64);
}

bool
blas_multiply (enum morph_dtype dtype, const struct gemm *product)
{
  int64_t m = product->m, n = product->n, k = product->k;
  struct operand a, b;
  int c_row;

  if (m == 0 || n == 0 || k == 0 || !describe (product->a, m, k, &a)
      || !describe (product->b, k, n, &b)
      || !has_lines (m, product->c_row, n, 1, &c_row) || !blas_reserve ())
    return false;

  blas_enter (1);
  if (n == 1 && product->b.row == 1 && c_row == 1)
    {
      /* gemv scales C by beta, which need not clear a NaN.  */
      if (!product->accumulate)
        memset (product->c, 0, m * dtype_size (dtype));
      call_gemv (dtype, product, a);
    }
  else
    call_gemm (dtype, product, a, b, c_row);
  blas_leave ();
  return true;
}

bool
blas_axpy (enum morph_dtype dtype, int64_t count, double alpha, const void *x,
           void *y)
{
  if (!blas_reserve ())
    return false;
  blas_enter (1);
  if (dtype == MORPH_f32)
    cblas_saxpy ((int)count, (float)alpha, x, 1, y, 1);
  else
    cblas_daxpy ((int)count, alpha, x, 1, y, 1);
  blas_leave ();
  return true;
}
