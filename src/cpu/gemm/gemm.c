/* Matrix products on one thread: the choice of a method, and blocking for the
   cache.  A block of B is packed and stays in the second-level cache, while the
   rows of A pass over it in place.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/gemm/gemm.h"

#include "core/layout.h"
#include "cpu/simd/variant.h"
#include "cpu/tiles/tiles.h"

#include <stdlib.h>
#include <unistd.h>

DECLARE_VARIANTS (const struct gemm_kernels, gemm_f32);
DECLARE_VARIANTS (const struct gemm_kernels, gemm_f64);
DECLARE_VARIANTS (const struct gemm_kernels, gemm_u32);
DECLARE_VARIANTS (const struct gemm_kernels, gemm_u64);
DECLARE_VARIANTS (const struct gemm_kernels, gemm_f16);
DECLARE_VARIANTS (const struct gemm_kernels, gemm_bf16);

enum
{
  /* A packed block of B: its most rows, and bounds on its bytes.  */
  BLOCK_DEPTH = 512,
  LEAST_BLOCK_BYTES = 128 * 1024,
  BLOCK_BYTES = 512 * 1024,
  /* The rows of a copied block of A.  */
  BLOCK_ROWS = 8 * GEMM_TILE_ROWS,
  /* So few rows of A do not repay packing a B that fits the cache.  */
  FEW_ROWS = 6 * GEMM_TILE_ROWS,
  /* An operand that spans no more than this is read in place.  */
  NEAR_BYTES = 32 * 1024,
  /* Inner products serve results this narrow, or half a vector wide.  B is
     transposed for them so many terms at a time.  */
  DOT_WIDTH = 4,
  DOT_SLAB = 2048,
  /* A result with this many rows repays a copy that fills the vectors.  It is
     transposed in blocks of about so many bytes.  */
  TALL_ROWS = 64,
  TALL_BYTES = 8 * 1024,
  /* Terms this close together are read in place, in slabs of this size.  */
  COMPACT_BYTES = 1024,
  SLAB_BYTES = 128 * 1024,
  /* The rows of B that are packed at a time, or streamed if it is used once. */
  PACK_ROWS = 16,
  STREAM_ROWS = 32,
  /* The elements of an f32 vector whose sums are carried in f64 together.  */
  CARRY_WIDTH = 2048
};

/* Half of the second-level cache.  No bit of a result depends on it.  */
static int64_t block_bytes = 2 * LEAST_BLOCK_BYTES;

__attribute__ ((constructor)) static void
measure_cache (void)
{
#ifdef _SC_LEVEL2_CACHE_SIZE
  int64_t bytes = sysconf (_SC_LEVEL2_CACHE_SIZE);
  if (bytes > 0)
    block_bytes = max64 (LEAST_BLOCK_BYTES, min64 (bytes / 2, BLOCK_BYTES));
#endif
}

const struct gemm_kernels *
gemm_kernels_for (enum morph_dtype dtype)
{
  switch (dtype)
    {
    case MORPH_f32:
      return SELECT_VARIANT (gemm_f32);
    case MORPH_f64:
      return SELECT_VARIANT (gemm_f64);
    case MORPH_s32:
    case MORPH_u32:
      return SELECT_VARIANT (gemm_u32);
    case MORPH_s64:
    case MORPH_u64:
      return SELECT_VARIANT (gemm_u64);
    default:
      return NULL;
    }
}

const struct gemm_kernels *
gemm_kernels_widening (enum morph_dtype dtype)
{
  return dtype == MORPH_f16    ? SELECT_VARIANT (gemm_f16)
         : dtype == MORPH_bf16 ? SELECT_VARIANT (gemm_bf16)
                               : NULL;
}

/* Fetch ROWS rows of BYTES, which are PITCH apart from FIRST.  */
static void
fetch_rows (const char *first, int64_t pitch, int64_t rows, int64_t bytes)
{
  for (int64_t i = 0; i < rows; i++)
    for (int64_t j = 0; j < bytes; j += 64)
      __builtin_prefetch (first + i * pitch + j, 0, 2);
}

/* Copy the K by N matrix B to PACKED, in panels for `multiply'.  */
static void
gemm_pack (const struct gemm_kernels *kernels, void *packed,
           struct gemm_matrix b, int64_t k, int64_t n)
{
  int64_t size = kernels->size, panel = kernels->panel;
  tile_copy_function copy = tile_copy_for (size);
  /* Either way, B is read in the order of its memory.  */
  int64_t step = b.column == 1 ? PACK_ROWS : k;

  for (int64_t p = 0; p < k; p += step)
    for (int64_t j = 0; j < n; j += panel)
      {
        const char *from
            = (const char *)b.data + (p * b.row + j * b.column) * size;
        int64_t columns = min64 (panel, n - j);

        if (p + step < k)
          fetch_rows (from + step * b.row * size, b.row * size,
                      min64 (step, k - p - step), columns * size);
        copy ((char *)packed + (j * k + p * panel) * size, panel, 1, from,
              b.row, b.column, min64 (step, k - p), columns);
      }
}

/* The length of the fewest equal parts of EXTENT that are at most LIMIT, which
   is a multiple of UNIT, as the result is.  */
static int64_t
even_part (int64_t extent, int64_t limit, int64_t unit)
{
  if (extent > limit)
    extent = ceiling_quotient (extent, ceiling_quotient (extent, limit));
  return (extent + unit - 1) & -unit;
}

/* The stride of a copied row of K elements, which spreads rows over the cache's
   sets.  */
static int64_t
padded_row (int64_t k)
{
  return round_up (k, 16) | 16;
}

static size_t
packed_bytes (const struct gemm_kernels *kernels, int64_t n, int64_t k)
{
  int64_t width = (min64 (n, BLOCK_BYTES) + 63) & -64;
  return min64 (min64 (k, BLOCK_DEPTH) * width * kernels->size, BLOCK_BYTES);
}

size_t
gemm_workspace (const struct gemm_kernels *kernels, int64_t m, int64_t n,
                int64_t k)
{
  return packed_bytes (kernels, n, k)
         + min64 (m, BLOCK_ROWS) * padded_row (min64 (k, BLOCK_DEPTH))
               * kernels->size;
}

static int64_t
span (struct gemm_matrix matrix, int64_t rows, int64_t columns)
{
  return (rows - 1) * llabs (matrix.row)
         + (columns - 1) * llabs (matrix.column);
}

static bool
is_near (struct gemm_matrix matrix, int64_t rows, int64_t columns, int64_t size)
{
  return span (matrix, rows, columns) * size < NEAR_BYTES;
}

/* Do BLOCK, whose B is packed, on copies of A's rows at BUFFER.  */
static void
multiply_copying (const struct gemm_kernels *kernels, const struct gemm *block,
                  void *buffer)
{
  tile_copy_function copy = tile_copy_for (kernels->size);
  struct gemm_matrix rows = { buffer, padded_row (block->k), 1 };

  for (int64_t i = 0; i < block->m; i += BLOCK_ROWS)
    {
      struct gemm part = gemm_part (block, kernels->size, i,
                                    min64 (BLOCK_ROWS, block->m - i), 0,
                                    block->n, 0, block->k);
      copy (buffer, rows.row, 1, part.a.data, part.a.row, part.a.column, part.m,
            part.k);
      part.a = rows;
      kernels->multiply (&part, part.k * kernels->panel);
    }
}

/* WORKSPACE begins with what is HELD, and MEMO gets what it ends with.  */
static void
multiply_packing (const struct gemm_kernels *kernels,
                  const struct gemm *product, char *workspace,
                  struct gemm_memo held, struct gemm_memo *memo)
{
  int64_t size = kernels->size, panel = kernels->panel;
  int64_t n = product->n, k = product->k;
  int64_t depth = even_part (k, BLOCK_DEPTH, 1);
  int64_t width = even_part (n, block_bytes / size / depth & -panel, panel);
  bool in_place = llabs (product->a.column) <= 1
                  || is_near (product->a, product->m, k, size);
  /* The bits are the same either way.  */
  bool packs = !in_place || product->m > FEW_ROWS || product->b.column != 1
               || span (product->b, k, n) * size > 2 * block_bytes;

  for (int64_t j = 0; j < n; j += width)
    for (int64_t p = 0; p < k; p += depth)
      {
        struct gemm block
            = gemm_part (product, size, 0, product->m, j, min64 (width, n - j),
                         p, min64 (depth, k - p));
        if (packs)
          {
            if (held.b != block.b.data || held.k != block.k
                || held.n != block.n)
              gemm_pack (kernels, workspace, block.b, block.k, block.n);
            held = *memo = (struct gemm_memo){ block.b.data, block.k, block.n };
            block.b = (struct gemm_matrix){ workspace, panel, 1 };
          }
        if (in_place)
          kernels->multiply (&block, packs ? block.k * panel : panel);
        else
          multiply_copying (kernels, &block,
                            workspace + packed_bytes (kernels, n, k));
      }
}

/* Do PRODUCT, of few rows, reading the contiguous rows of B once.  */
static void
multiply_streaming (const struct gemm_kernels *kernels,
                    const struct gemm *product)
{
  int64_t depth = product->n <= kernels->panel ? BLOCK_DEPTH : STREAM_ROWS;

  for (int64_t j = 0; j < product->n; j += CARRY_WIDTH)
    for (int64_t p = 0; p < product->k; p += depth)
      {
        struct gemm part = gemm_part (product, kernels->size, 0, product->m, j,
                                      min64 (CARRY_WIDTH, product->n - j), p,
                                      min64 (depth, product->k - p));
        kernels->multiply (&part, kernels->panel);
      }
}

/* The bytes from one term of PRODUCT to the next, in the factor where they are
   further apart.  */
static int64_t
term_bytes (const struct gemm_kernels *kernels, const struct gemm *product)
{
  return max64 (llabs (product->a.column), llabs (product->b.row))
         * kernels->size;
}

/* Do PRODUCT, of few rows and columns, in place, in slabs that stay in the
   cache.  */
static void
multiply_slabs (const struct gemm_kernels *kernels, const struct gemm *product)
{
  int64_t depth = min64 (SLAB_BYTES / max64 (term_bytes (kernels, product), 1),
                         BLOCK_DEPTH);

  for (int64_t p = 0; p < product->k; p += depth)
    {
      struct gemm part
          = gemm_part (product, kernels->size, 0, product->m, 0, product->n, p,
                       min64 (depth, product->k - p));
      kernels->multiply (&part, kernels->panel);
    }
}

/* Do PRODUCT as inner products with copies of B's columns.  */
static void
dot_copying (const struct gemm_kernels *kernels, const struct gemm *product,
             void *workspace)
{
  int64_t depth = even_part (product->k, DOT_SLAB, 16);

  for (int64_t p = 0; p < product->k; p += depth)
    {
      struct gemm part
          = gemm_part (product, kernels->size, 0, product->m, 0, product->n, p,
                       min64 (depth, product->k - p));
      tile_copy_for (kernels->size) (workspace, padded_row (depth), 1,
                                     part.b.data, part.b.column, part.b.row,
                                     part.n, part.k);
      part.b = (struct gemm_matrix){ workspace, 1, padded_row (depth) };
      kernels->dots (&part, 1);
    }
}

/* Do PRODUCT, whose rows would leave most of a vector empty, as its transpose:
   the vectors then run down the columns of A and of C.  */
static void
multiply_tall (const struct gemm_kernels *kernels, const struct gemm *product)
{
  _Alignas(64) char a[TALL_BYTES], c[TALL_BYTES];
  tile_copy_function copy = tile_copy_for (kernels->size);
  int64_t size = kernels->size, n = product->n, k = product->k;
  int64_t height = TALL_BYTES / size / max64 (n, k) & -kernels->panel;

  for (int64_t i = 0; i < product->m; i += height)
    {
      struct gemm part = gemm_part (product, size, i,
                                    min64 (height, product->m - i), 0, n, 0, k);
      struct gemm other = { .m = n,
                            .n = part.m,
                            .k = k,
                            .a = { part.b.data, part.b.column, part.b.row },
                            .b = { part.a.data, part.a.column, 1 },
                            .c = c,
                            .c_row = height };

      if (part.a.row != 1)
        {
          copy (a, height, 1, part.a.data, part.a.column, part.a.row, k,
                part.m);
          other.b = (struct gemm_matrix){ a, height, 1 };
        }
      kernels->multiply (&other, kernels->panel);
      copy (part.c, part.c_row, 1, c, 1, height, part.m, n);
    }
}

/* Do PRODUCT, whose result is a vector of f32, in short sums that
   are added up in f64.  */
static void
multiply_carrying (const struct gemm_kernels *kernels,
                   const struct gemm *product, void *workspace)
{
  bool is_row = product->m == 1;
  int64_t length = product->m * product->n;
  float sums[CARRY_WIDTH];
  double totals[CARRY_WIDTH];

  for (int64_t first = 0; first < length; first += CARRY_WIDTH)
    {
      int64_t count = min64 (CARRY_WIDTH, length - first);
      int64_t step = is_row ? 1 : product->c_row;
      float *c = (float *)product->c + first * step;

      for (int64_t i = 0; i < count; i++)
        totals[i] = product->accumulate ? c[i * step] : 0;
      for (int64_t p = 0; p < product->k; p += BLOCK_DEPTH)
        {
          int64_t k = min64 (BLOCK_DEPTH, product->k - p);
          struct gemm part
              = is_row ? gemm_part (product, 4, 0, 1, first, count, p, k)
                       : gemm_part (product, 4, first, count, 0, 1, p, k);
          part.c = sums;
          part.c_row = 1;
          part.accumulate = false;
          gemm_run (kernels, &part, workspace);
          for (int64_t i = 0; i < count; i++)
            totals[i] += sums[i];
        }
      for (int64_t i = 0; i < count; i++)
        c[i * step] = (float)totals[i];
    }
}

static bool
has_rows (const struct gemm *product)
{
  return product->b.column == 1 || product->n == 1;
}

/* Whether inner products suit a result that is WIDTH wide, with K terms.  */
static bool
is_deep (const struct gemm_kernels *kernels, int64_t width, int64_t k)
{
  return width <= max64 (DOT_WIDTH, kernels->lanes / 2)
         && k >= GEMM_DOT_DEPTH * width;
}

/* Whether they suit PRODUCT as it stands, if its result is WIDTH wide.  */
static bool
suits_dots (const struct gemm_kernels *kernels, const struct gemm *product,
            int64_t width)
{
  return product->a.column == 1 && product->b.row == 1
         && is_deep (kernels, width, product->k);
}

static bool
suits_copied_dots (const struct gemm_kernels *kernels,
                   const struct gemm *product)
{
  int64_t m = product->m, n = product->n, k = product->k;

  return product->a.column == 1 && n < kernels->lanes && is_deep (kernels, n, k)
         && (m >= TALL_ROWS || (m >= n && k > BLOCK_DEPTH))
         && (n > 1 || k <= DOT_SLAB);
}

static bool
suits_tall (const struct gemm_kernels *kernels, const struct gemm *product)
{
  return product->m >= TALL_ROWS && 2 * product->n <= kernels->lanes
         && product->k * kernels->panel * kernels->size <= TALL_BYTES
         && !product->accumulate;
}

static bool
suits_slabs (const struct gemm_kernels *kernels, const struct gemm *product)
{
  return has_rows (product) && llabs (product->a.row) == 1
         && term_bytes (kernels, product) <= COMPACT_BYTES;
}

bool
gemm_is_small (const struct gemm_kernels *kernels, const struct gemm *product)
{
  int64_t m = product->m, n = product->n, k = product->k;

  return k == 0
         || (has_rows (product) && k <= BLOCK_DEPTH
             && !suits_dots (kernels, product, min64 (m, n))
             && !suits_tall (kernels, product)
             && !suits_copied_dots (kernels, product)
             && is_near (product->b, k, n, kernels->size)
             && (product->a.column == 1
                 || is_near (product->a, m, k, kernels->size)));
}

void
gemm_run (const struct gemm_kernels *kernels, const struct gemm *product,
          void *workspace)
{
  gemm_run_next (kernels, product, workspace, &(struct gemm_memo){ 0 });
}

void
gemm_run_next (const struct gemm_kernels *kernels, const struct gemm *product,
               void *workspace, struct gemm_memo *memo)
{
  int64_t m = product->m, n = product->n, k = product->k;
  struct gemm_memo held = *memo;

  memo->b = NULL;
  if (m == 0 || n == 0)
    return;
  if (n == 1 && m > 1 && product->a.row == 1 && product->c_row == 1)
    {
      struct gemm other = gemm_transposed (product, m);
      gemm_run (kernels, &other, workspace);
    }
  else if (gemm_is_small (kernels, product))
    kernels->multiply (product, kernels->panel);
  else if (n <= m && suits_dots (kernels, product, n))
    kernels->dots (product, 1);
  else if (suits_dots (kernels, product, m))
    {
      struct gemm other = gemm_transposed (product, 1);
      kernels->dots (&other, product->c_row);
    }
  else if (suits_tall (kernels, product))
    multiply_tall (kernels, product);
  else if (suits_copied_dots (kernels, product))
    dot_copying (kernels, product, workspace);
  else if (kernels->dtype == MORPH_f32 && (m == 1 || n == 1) && k > BLOCK_DEPTH)
    multiply_carrying (kernels, product, workspace);
  else if (has_rows (product) && m <= 2 * GEMM_TILE_ROWS)
    multiply_streaming (kernels, product);
  else if (suits_slabs (kernels, product))
    multiply_slabs (kernels, product);
  else
    multiply_packing (kernels, product, workspace, held, memo);
}
