/* Matrix products on one thread, in f32, f64, u32 and u64; the integers wrap,
   and so serve the signed dtypes too.  Strides count elements.  Nothing here
   needs alignment, or touches memory outside its matrices.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_GEMM_GEMM_H
#define MORPH_CPU_GEMM_GEMM_H

#include "blas/operands.h"

#include <guile-morph/kernel-set.h>

enum
{
  /* The rows of a register tile.  Multiples of it are the most efficient.  */
  GEMM_TILE_ROWS = 6,
  /* The fewest terms, for each column of the result, that suit `dots'.  */
  GEMM_DOT_DEPTH = 12
};

/* Set *C to the inner product of K terms, which are A_STEP and B_STEP apart. */
typedef void (*dot_function) (void *c, const void *a, int64_t a_step,
                              const void *b, int64_t b_step, int64_t k);

/* The vector code for one dtype.  */
struct gemm_kernels
{
  enum morph_dtype dtype;
  int64_t size;  /* Of an element, in bytes.  */
  int64_t lanes; /* The elements of a vector.  */
  int64_t panel; /* The columns of a register tile; a divisor of 64.  */

  /* Do PRODUCT in register tiles, with no copy and no blocking for the cache.
     Element (p, j) of B is at j / panel * NEXT_PANEL + p * b.row + j % panel;
     b.column is ignored.  So a B with contiguous rows is read in place with
     NEXT_PANEL = panel, and a packed one with b.row = panel and NEXT_PANEL =
     K * panel.  A has any strides.  Each element is summed in order of p.  */
  void (*multiply) (const struct gemm *product, int64_t next_panel);

  /* Do PRODUCT, whose a.column and b.row are 1, as inner products, carrying
     long sums wider.  Element (i, j) of C is at i * c_row + j * C_COLUMN.  This
     is the quickest way when N is at most about half of a vector.  */
  void (*dots) (const struct gemm *product, int64_t c_column);

  /* Likewise for a single one, with the least delay.  */
  dot_function dot;

  /* Pack, for `multiply', the K by N matrix B of complex numbers x + iy as the
     real one of blocks (x y; -y x).  A row of complex numbers, read as twice as
     many reals, times that matrix is the complex product.  b.column is 1.  */
  void (*pack_complex) (void *packed, struct gemm_matrix b, int64_t k,
                        int64_t n);
};

/* The kernels for DTYPE on this processor, or null.  */
const struct gemm_kernels *gemm_kernels_for (enum morph_dtype dtype);

/* The kernels for f32 whose `multiply' reads a B of DTYPE, and whose `dots'
   reads an A of it, widening it in registers; or null unless that is f16 or
   bf16.  They are not for gemm_run.  */
const struct gemm_kernels *gemm_kernels_widening (enum morph_dtype dtype);

/* Bytes of workspace, a multiple of 64, that are enough for any product of at
   most these extents.  */
size_t gemm_workspace (const struct gemm_kernels *kernels, int64_t m, int64_t n,
                       int64_t k);

/* Do PRODUCT, of any size and strides, by the quickest method.  WORKSPACE is
   aligned to 64 bytes.  */
void gemm_run (const struct gemm_kernels *kernels, const struct gemm *product,
               void *workspace);

/* The block of B that is packed in a workspace.  It starts as zeros.  */
struct gemm_memo
{
  const void *b;
  int64_t k, n;
};

/* Like gemm_run, for one of several products whose B are parts of one matrix,
   and which have WORKSPACE and MEMO to themselves.  */
void gemm_run_next (const struct gemm_kernels *kernels,
                    const struct gemm *product, void *workspace,
                    struct gemm_memo *memo);

/* Whether `multiply' is a good way to do PRODUCT as it stands.  */
bool gemm_is_small (const struct gemm_kernels *kernels,
                    const struct gemm *product);

/* PRODUCT with its factors exchanged and transposed, and C_ROW for c_row.  */
static inline struct gemm
gemm_transposed (const struct gemm *product, int64_t c_row)
{
  struct gemm_matrix a = product->a, b = product->b;
  return (struct gemm){ .m = product->n,
                        .n = product->m,
                        .k = product->k,
                        .a = { b.data, b.column, b.row },
                        .b = { a.data, a.column, a.row },
                        .c = product->c,
                        .c_row = c_row,
                        .accumulate = product->accumulate };
}

/* The part of PRODUCT, whose elements take SIZE bytes, that gives M by N
   elements of C from (I, J), with K terms from number P.  Terms after the first
   are accumulated.  */
static inline struct gemm
gemm_part (const struct gemm *product, int64_t size, int64_t i, int64_t m,
           int64_t j, int64_t n, int64_t p, int64_t k)
{
  struct gemm part = *product;
  part.m = m;
  part.n = n;
  part.k = k;
  part.a.data
      = (const char *)part.a.data + (i * part.a.row + p * part.a.column) * size;
  part.b.data
      = (const char *)part.b.data + (p * part.b.row + j * part.b.column) * size;
  part.c = (char *)part.c + (i * part.c_row + j) * size;
  part.accumulate |= p > 0;
  return part;
}

#endif
