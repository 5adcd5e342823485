/* A matrix product of any dtypes, on one thread.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_CONTRACT_METHOD_H
#define MORPH_CPU_CONTRACT_METHOD_H

#include "core/layout.h"
#include "cpu/gemm/gemm.h"

enum
{
  /* The most bytes of a converted block.  */
  METHOD_BLOCK_BYTES = 256 * 1024
};

/* How products are done.  The factors are converted to DTYPE, the result's,
   which is complex or has gemm_kernels.  */
struct method
{
  enum morph_dtype a_dtype, b_dtype, dtype;
  int64_t a_size, b_size, size;
  /* For DTYPE, or for its real part.  */
  const struct gemm_kernels *kernels;
  /* The factors are small integers, for gemm_integers.  */
  bool has_integers;
  bool is_complex;
  bool uses_blas;
  /* A factor is narrow or scaled: multiply_decoding replaces method_run.  */
  bool decodes;
};

/* A method that does not use BLAS.  Its kernels are null if DTYPE has none.  */
struct method method_for (enum morph_dtype a_dtype, enum morph_dtype b_dtype,
                          enum morph_dtype dtype);

/* Whether METHOD is no more than gemm_run.  */
static inline bool
method_is_plain (const struct method *method)
{
  return method->a_dtype == method->dtype && method->b_dtype == method->dtype
         && !method->is_complex && !method->uses_blas && !method->decodes;
}

/* These are like gemm_workspace, gemm_run and gemm_part.  */
size_t method_workspace (const struct method *method, int64_t m, int64_t n,
                         int64_t k);
void method_run (const struct method *method, const struct gemm *product,
                 void *workspace);
struct gemm method_part (const struct method *method,
                         const struct gemm *product, int64_t i, int64_t m,
                         int64_t j, int64_t n, int64_t p, int64_t k);

static inline int64_t
method_widest_size (const struct method *method)
{
  return max64 (method->size, max64 (method->a_size, method->b_size));
}

/* How many of K terms a converted block has, if the factors are at most WIDTH
   wide.  */
int64_t method_block_depth (const struct method *method, int64_t width,
                            int64_t k);

/* The room for one block of a product of at most these extents.  The workspace
   has four, and then that of gemm_run.  */
int64_t method_block_room (const struct method *method, int64_t m, int64_t n,
                           int64_t k);

/* Do BLOCK, whose factors have METHOD's dtype, with two rooms at TEMPORARY.  If
   that is complex, A's rows are contiguous.  */
void method_multiply_block (const struct method *method,
                            const struct gemm *block, void *temporary,
                            void *workspace);

#endif
