/* A matrix product of any dtypes, on one thread.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_CONTRACT_METHOD_H
#define MORPH_CPU_CONTRACT_METHOD_H

#include "cpu/gemm.h"

/* How products are done.  The factors are converted to DTYPE, the result's,
   which is complex or has gemm_kernels.  */
struct method
{
  enum morph_dtype a_dtype, b_dtype, dtype;
  int64_t a_size, b_size, size;
  /* For DTYPE, or for its real part.  */
  const struct gemm_kernels *kernels;
  bool is_complex;
  bool uses_blas;
};

/* A method that does not use BLAS.  Its kernels are null if DTYPE has none.  */
struct method method_for (enum morph_dtype a_dtype, enum morph_dtype b_dtype,
                          enum morph_dtype dtype);

/* Whether METHOD is no more than gemm_run.  */
static inline bool
method_is_plain (const struct method *method)
{
  return method->a_dtype == method->dtype && method->b_dtype == method->dtype
         && !method->is_complex && !method->uses_blas;
}

/* These are like gemm_workspace, gemm_run and gemm_part.  */
size_t method_workspace (const struct method *method, int64_t m, int64_t n,
                         int64_t k);
void method_run (const struct method *method, const struct gemm *product,
                 void *workspace);
struct gemm method_part (const struct method *method,
                         const struct gemm *product, int64_t i, int64_t m,
                         int64_t j, int64_t n, int64_t p, int64_t k);

#endif
