/* A matrix product of any dtypes, on one thread.  Factors that the kernels
   cannot read are converted a block at a time, never whole.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/contract/method.h"

#include "blas/products.h"
#include "core/dtype.h"
#include "core/layout.h"
#include "cpu/elementwise/loops.h"
#include "cpu/tiles/tiles.h"

#include <stdlib.h>
#include <string.h>

enum
{
  /* The bytes of a converted block's least depth.  */
  DEPTH_BYTES = 1024,
  /* The most terms, and bytes, of a packed block of complex numbers.  */
  COMPLEX_DEPTH = 128,
  COMPLEX_BYTES = 256 * 1024,
  /* What a loop may touch after a block.  */
  BLOCK_PADDING = LOOP_PADDING * 16
};

struct method
method_for (enum morph_dtype a_dtype, enum morph_dtype b_dtype,
            enum morph_dtype dtype)
{
  enum morph_dtype real = dtype == MORPH_c32   ? MORPH_f32
                          : dtype == MORPH_c64 ? MORPH_f64
                                               : dtype;
  return (struct method){ .a_dtype = a_dtype,
                          .b_dtype = b_dtype,
                          .dtype = dtype,
                          .a_size = dtype_size (a_dtype),
                          .b_size = dtype_size (b_dtype),
                          .size = dtype_size (dtype),
                          .kernels = gemm_kernels_for (real),
                          .is_complex = real != dtype,
                          .decodes = dtype_is_narrow (a_dtype)
                                     || dtype_is_narrow (b_dtype) };
}

struct gemm
method_part (const struct method *method, const struct gemm *product, int64_t i,
             int64_t m, int64_t j, int64_t n, int64_t p, int64_t k)
{
  struct gemm part = gemm_part (product, 0, i, m, j, n, p, k);
  part.a.data = (const char *)part.a.data
                + (i * part.a.row + p * part.a.column) * method->a_size;
  part.b.data = (const char *)part.b.data
                + (p * part.b.row + j * part.b.column) * method->b_size;
  part.c = (char *)part.c + (i * part.c_row + j) * method->size;
  return part;
}

int64_t
method_block_depth (const struct method *method, int64_t width, int64_t k)
{
  return min64 (k, max64 (METHOD_BLOCK_BYTES / width, DEPTH_BYTES)
                       / method_widest_size (method));
}

int64_t
method_block_room (const struct method *method, int64_t m, int64_t n, int64_t k)
{
  int64_t elements = min64 (max64 (m, n), METHOD_BLOCK_BYTES)
                     * min64 (k, METHOD_BLOCK_BYTES);
  return round_up (
             min64 (elements * method_widest_size (method), METHOD_BLOCK_BYTES),
             64)
         + BLOCK_PADDING;
}

/* The workspace holds a block of each factor, two of temporaries, and then the
   workspace of gemm_run.  */
size_t
method_workspace (const struct method *method, int64_t m, int64_t n, int64_t k)
{
  if (method_is_plain (method))
    return gemm_workspace (method->kernels, m, n, k);
  return 4 * method_block_room (method, m, n, k)
         + gemm_workspace (method->kernels, m, 2 * n, 2 * k);
}

/* Return the ROWS by COLUMNS matrix FROM, of DTYPE, as one of METHOD's dtype:
   itself, or a copy at TO.  If NEEDS_ROWS, its rows are contiguous.  */
static struct gemm_matrix
convert (const struct method *method, struct gemm_matrix from,
         enum morph_dtype dtype, int64_t rows, int64_t columns, bool needs_rows,
         void *to, void *temporary)
{
  bool is_cast = dtype != method->dtype;
  if (!is_cast && (!needs_rows || from.column == 1))
    return from;

  bool by_rows = needs_rows || rows == 1
                 || (columns > 1 && llabs (from.column) <= llabs (from.row));
  struct gemm_matrix copy = { to, by_rows ? columns : 1, by_rows ? 1 : rows };

  /* A loop reads past the end of its block, so it cannot be given FROM.  */
  tile_copy_for (dtype_size (dtype)) (is_cast ? temporary : to, copy.row,
                                      copy.column, from.data, from.row,
                                      from.column, rows, columns);
  if (is_cast)
    loop_for_cast (method->dtype, dtype) (rows * columns, to, temporary, NULL,
                                          NULL, 0);
  return copy;
}

/* Do the complex BLOCK, whose A has contiguous rows, as a real product, with a
   strip of B at a time packed in WORKSPACE.  TEMPORARY has room for B, unless
   its rows are contiguous too.  */
static void
multiply_complex (const struct method *method, const struct gemm *block,
                  void *temporary, void *workspace)
{
  const struct gemm_kernels *kernels = method->kernels;
  struct gemm whole = *block;
  int64_t depth
      = ceiling_quotient (block->k, ceiling_quotient (block->k, COMPLEX_DEPTH));
  int64_t width = COMPLEX_BYTES / (2 * depth * method->size) & -kernels->panel;

  whole.b = convert (method, block->b, method->dtype, block->k, block->n, true,
                     temporary, NULL);
  for (int64_t j = 0; j < block->n; j += width)
    for (int64_t p = 0; p < block->k; p += depth)
      {
        struct gemm part = gemm_part (&whole, method->size, 0, whole.m, j,
                                      min64 (width, whole.n - j), p,
                                      min64 (depth, whole.k - p));
        struct gemm real = { .m = part.m,
                             .n = 2 * part.n,
                             .k = 2 * part.k,
                             .a = { part.a.data, 2 * part.a.row, 1 },
                             .b = { workspace, kernels->panel, 1 },
                             .c = part.c,
                             .c_row = 2 * part.c_row,
                             .accumulate = part.accumulate };

        kernels->pack_complex (workspace, part.b, part.k, part.n);
        kernels->multiply (&real, real.k * kernels->panel);
      }
}

void
method_multiply_block (const struct method *method, const struct gemm *block,
                       void *temporary, void *workspace)
{
  if (method->uses_blas && blas_multiply (method->dtype, block))
    return;
  if (method->is_complex)
    multiply_complex (method, block, temporary, workspace);
  else
    gemm_run (method->kernels, block, workspace);
}

static void
multiply_converting (const struct method *method, const struct gemm *product,
                     char *workspace)
{
  int64_t m = product->m, n = product->n, k = product->k;
  int64_t room = method_block_room (method, m, n, k);
  char *a_room = workspace, *b_room = a_room + room, *temporary = b_room + room;
  int64_t depth = method_block_depth (method, max64 (m, n), k);
  int64_t width = METHOD_BLOCK_BYTES / method_widest_size (method) / depth;

  for (int64_t j = 0; j < n; j += width)
    for (int64_t p = 0; p < k; p += depth)
      {
        struct gemm slab
            = method_part (method, product, 0, m, j, min64 (width, n - j), p,
                           min64 (depth, k - p));
        slab.b = convert (method, slab.b, method->b_dtype, slab.k, slab.n,
                          false, b_room, temporary);
        for (int64_t i = 0; i < m; i += width)
          {
            struct gemm block = method_part (
                method, &slab, i, min64 (width, m - i), 0, slab.n, 0, slab.k);
            block.a = convert (method, block.a, method->a_dtype, block.m,
                               block.k, method->is_complex, a_room, temporary);
            method_multiply_block (method, &block, temporary,
                                   temporary + 2 * room);
          }
      }
}

void
method_run (const struct method *method, const struct gemm *product,
            void *workspace)
{
  bool is_cast
      = method->a_dtype != method->dtype || method->b_dtype != method->dtype;

  if (product->k == 0)
    {
      for (int64_t i = 0; i < product->m && !product->accumulate; i++)
        memset ((char *)product->c + i * product->c_row * method->size, 0,
                product->n * method->size);
    }
  else if (is_cast)
    multiply_converting (method, product, workspace);
  else if (method->uses_blas && blas_multiply (method->dtype, product))
    return;
  else if (method->is_complex && product->a.column == 1
           && product->b.column == 1)
    multiply_complex (method, product, NULL, workspace);
  else if (method->is_complex)
    multiply_converting (method, product, workspace);
  else
    gemm_run (method->kernels, product, workspace);
}
