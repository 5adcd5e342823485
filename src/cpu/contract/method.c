/* A matrix product of any dtypes, on one thread.  Factors that the kernels
   cannot read are converted a block at a time, never whole.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/contract/method.h"

#include "blas/products.h"
#include "core/dtype.h"
#include "core/layout.h"
#include "cpu/elementwise/loops.h"
#include "cpu/gemm/integers.h"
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
  /* Beside a factor this thin, 16-bit floats are widened in registers: if their
     terms are contiguous, and if they are not.  */
  THIN_ALONG = 32,
  THIN_ACROSS = 2 * GEMM_TILE_ROWS,
  /* The terms of one pass across a wide factor, each of which is a stream.  */
  STREAMS = 32,
  /* Fewer terms do not repay gemm_integers.  */
  INTEGER_TERMS = 8,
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
  return (struct method){
    .a_dtype = a_dtype,
    .b_dtype = b_dtype,
    .dtype = dtype,
    .a_size = dtype_size (a_dtype),
    .b_size = dtype_size (b_dtype),
    .size = dtype_size (dtype),
    .kernels = gemm_kernels_for (real),
    .has_integers = gemm_takes_integers (a_dtype, b_dtype, dtype),
    .is_complex = real != dtype,
    .decodes = dtype_is_narrow (a_dtype) || dtype_is_narrow (b_dtype)
  };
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
  return max64 (4 * method_block_room (method, m, n, k)
                    + gemm_workspace (method->kernels, m, 2 * n, 2 * k),
                method->has_integers ? gemm_integers_workspace (n, k) : 0);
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

/* Do PRODUCT, whose thin A has A_DTYPE, reading its B of B_DTYPE once and in
   place; or return false if there is no such way.  The elements of a row of C
   are C_COLUMN apart.  */
static bool
multiply_widening (const struct method *method, enum morph_dtype a_dtype,
                   enum morph_dtype b_dtype, const struct gemm *product,
                   int64_t c_column, char *workspace)
{
  const struct gemm_kernels *kernels = gemm_kernels_widening (b_dtype);
  int64_t m = product->m, n = product->n, k = product->k;
  bool along = product->b.row == 1 && m <= THIN_ALONG
               && k >= GEMM_DOT_DEPTH * min64 (m, GEMM_TILE_ROWS);
  bool across = product->b.column == 1 && m <= THIN_ACROSS && c_column == 1;

  if (!kernels || method->dtype != MORPH_f32 || m > n || !(along || across))
    return false;

  int64_t depth = method_block_depth (method, m, k);
  int64_t step = n > kernels->panel ? STREAMS : STREAMS * STREAMS;
  struct method own = method_for (a_dtype, b_dtype, MORPH_f32);
  char *temporary = workspace + method_block_room (method, m, n, k);

  for (int64_t p = 0; p < k; p += depth)
    {
      struct gemm slab
          = method_part (&own, product, 0, m, 0, n, p, min64 (depth, k - p));
      struct method widened = own;

      slab.a = convert (method, slab.a, a_dtype, m, slab.k, along, workspace,
                        temporary);
      widened.a_size = own.size;
      if (along)
        {
          struct gemm other = gemm_transposed (&slab, c_column);
          kernels->dots (&other, slab.c_row);
        }
      for (int64_t q = 0; !along && q < slab.k; q += step)
        {
          struct gemm part = method_part (&widened, &slab, 0, m, 0, n, q,
                                          min64 (step, slab.k - q));
          kernels->multiply (&part, kernels->panel);
        }
    }
  return true;
}

/* Do PRODUCT, one of whose factors at least is not of METHOD's dtype.  */
static void
multiply_mixed (const struct method *method, const struct gemm *product,
                char *workspace)
{
  struct gemm other = gemm_transposed (product, 1);

  if (method->has_integers && product->k >= INTEGER_TERMS)
    gemm_integers (method->a_dtype, method->b_dtype, product, workspace);
  else if (!multiply_widening (method, method->a_dtype, method->b_dtype,
                               product, 1, workspace)
           && !multiply_widening (method, method->b_dtype, method->a_dtype,
                                  &other, product->c_row, workspace))
    multiply_converting (method, product, workspace);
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
    multiply_mixed (method, product, workspace);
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
