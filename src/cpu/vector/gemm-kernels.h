/* The kernels of cpu/gemm.h for one dtype.  The including file defines the
   types `element' and `wide', in which long sums are carried, and the macros
   ELEMENT_DTYPE, KERNELS (the table's name) and, where it has one, FUSED (the
   name of its fused multiply-add).
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/layout.h"
#include "cpu/gemm.h"
#include "cpu/vector/gemm-lanes.h"

#define UNROLLED _Pragma ("GCC unroll 16")

typedef element vector __attribute__ ((vector_size (VECTOR_BYTES)));

enum
{
  LANES = VECTOR_BYTES / sizeof (element),
  /* A tile's sums take three quarters of the registers.  */
  TILE_VECTORS = VECTOR_BYTES == 64 ? 4 : 2,
  PANEL = TILE_VECTORS * LANES,
  /* How many inner products advance together, and how far before their sums
     are carried.  */
  DOT_ROWS = 4,
  DOT_BLOCK = 128 * LANES
};

ALWAYS_INLINE vector
multiply_add (vector a, vector b, vector sum)
{
#ifdef FUSED
  return FUSED (a, b, sum);
#else
  return a * b + sum;
#endif
}

ALWAYS_INLINE vector
splat (element value)
{
  return value - (vector){ 0 };
}

ALWAYS_INLINE vector
load (const element *from, bool partial, prefix part)
{
  return (vector)(partial ? load_prefix (from, part) : load_whole (from));
}

/* Do ROWS rows of PRODUCT, from A into C, for one panel B of VECTORS vectors.
   If PARTIAL, the last vector is only PART.  */
ALWAYS_INLINE void
tile (const int rows, const int vectors, const bool partial, prefix part,
      const struct gemm *product, const element *a, const element *b,
      element *c)
{
  const int64_t a_row = product->a.row, a_column = product->a.column;
  const int64_t b_row = product->b.row, c_row = product->c_row;
  const bool accumulate = product->accumulate;
  vector sums[GEMM_TILE_ROWS][TILE_VECTORS];

  UNROLLED
  for (int i = 0; i < rows; i++)
    {
      UNROLLED
      for (int v = 0; v < vectors; v++)
        {
          sums[i][v] = (vector){ 0 };
          if (vectors == TILE_VECTORS && v * VECTOR_BYTES % 64 == 0)
            __builtin_prefetch (c + i * c_row + v * LANES, 1);
        }
    }

#pragma GCC unroll 2
  for (int64_t p = product->k; p > 0; p--, a += a_column, b += b_row)
    {
      vector terms[TILE_VECTORS];
      UNROLLED
      for (int v = 0; v < vectors; v++)
        terms[v] = load (b + v * LANES, partial && v == vectors - 1, part);
      UNROLLED
      for (int i = 0; i < rows; i++)
        {
          vector factor = splat (a[i * a_row]);
          UNROLLED
          for (int v = 0; v < vectors; v++)
            sums[i][v] = multiply_add (factor, terms[v], sums[i][v]);
        }
    }

  UNROLLED
  for (int i = 0; i < rows; i++, c += c_row)
    {
      UNROLLED
      for (int v = 0; v < vectors; v++)
        {
          bool cut = partial && v == vectors - 1;
          vector sum = sums[i][v];
          if (accumulate)
            sum += load (c + v * LANES, cut, part);
          if (cut)
            store_prefix (c + v * LANES, (words)sum, part);
          else
            store_whole (c + v * LANES, (words)sum);
        }
    }
}

/* Do ROWS whole rows of PRODUCT, from A into C.  */
ALWAYS_INLINE void
strip (const int rows, const struct gemm *product, int64_t next_panel,
       const element *a, element *c)
{
  const element *b = product->b.data;
  int64_t n = product->n;

  for (; n >= PANEL; n -= PANEL, b += next_panel, c += PANEL)
    tile (rows, TILE_VECTORS, false, make_prefix (0), product, a, b, c);
  if (n == 0)
    return;

  prefix part = make_prefix (((n - 1) % LANES + 1) * sizeof (element));
  if (n == LANES)
    tile (rows, 1, false, part, product, a, b, c);
  else if (n < LANES)
    tile (rows, 1, true, part, product, a, b, c);
  else if (TILE_VECTORS == 2 || n <= 2 * LANES)
    tile (rows, 2, true, part, product, a, b, c);
  else if (n <= 3 * LANES)
    tile (rows, TILE_VECTORS - 1, true, part, product, a, b, c);
  else
    tile (rows, TILE_VECTORS, true, part, product, a, b, c);
}

typedef void (*strip_function) (const struct gemm *, int64_t, const element *,
                                element *);

#define DEFINE_STRIP(rows)                                                     \
  static void strip_##rows (const struct gemm *product, int64_t next_panel,    \
                            const element *a, element *c)                      \
  {                                                                            \
    strip (rows, product, next_panel, a, c);                                   \
  }

DEFINE_STRIP (1)
DEFINE_STRIP (2)
DEFINE_STRIP (3)
DEFINE_STRIP (4)
DEFINE_STRIP (5)
DEFINE_STRIP (6)

static void
multiply (const struct gemm *product, int64_t next_panel)
{
  static const strip_function strips[GEMM_TILE_ROWS]
      = { strip_1, strip_2, strip_3, strip_4, strip_5, strip_6 };
  const element *a = product->a.data;
  element *c = product->c;

  for (int64_t left = product->m; left > 0;)
    {
      /* The last two strips share their rows: few sums cannot hide the
         latency of an addition.  */
      int64_t rows = left <= GEMM_TILE_ROWS      ? left
                     : left < 2 * GEMM_TILE_ROWS ? (left + 1) / 2
                                                 : GEMM_TILE_ROWS;
      strips[rows - 1](product, next_panel, a, c);
      a += rows * product->a.row;
      c += rows * product->c_row;
      left -= rows;
    }
}

ALWAYS_INLINE element
sum_lanes (vector value)
{
  typedef element piece __attribute__ ((vector_size (16)));
  union
  {
    vector whole;
    piece pieces[VECTOR_BYTES / 16];
  } split = { value };

  UNROLLED
  for (int half = VECTOR_BYTES / 32; half > 0; half /= 2)
    {
      UNROLLED
      for (int i = 0; i < half; i++)
        split.pieces[i] += split.pieces[i + half];
    }
  piece sums = split.pieces[0];
  enum
  {
    HALF = 8 / sizeof (element)
  };
  element first = sums[0] + sums[HALF];
  return HALF == 1 ? first : first + (sums[HALF - 1] + sums[2 * HALF - 1]);
}

/* Add to TOTALS the inner products of X with ROWS rows of A, of COUNT terms.
   Each has two sums, whatever ROWS is, so that its bits do not depend on it. */
ALWAYS_INLINE void
dot_block (const int rows, const element *a, int64_t a_row, const element *x,
           int64_t count, wide *totals)
{
  vector even[DOT_ROWS] = { 0 }, odd[DOT_ROWS] = { 0 };
  int64_t p = 0;

  for (; p + 2 * LANES <= count; p += 2 * LANES)
    {
      vector first = (vector)load_whole (x + p);
      vector second = (vector)load_whole (x + p + LANES);
      UNROLLED
      for (int i = 0; i < rows; i++)
        {
          const element *row = a + i * a_row + p;
          even[i] = multiply_add ((vector)load_whole (row), first, even[i]);
          odd[i]
              = multiply_add ((vector)load_whole (row + LANES), second, odd[i]);
        }
    }
  for (; p < count; p += LANES)
    {
      prefix part = make_prefix (min64 (count - p, LANES) * sizeof (element));
      vector terms = load (x + p, true, part);
      UNROLLED
      for (int i = 0; i < rows; i++)
        even[i] = multiply_add (load (a + i * a_row + p, true, part), terms,
                                even[i]);
    }
  UNROLLED
  for (int i = 0; i < rows; i++)
    totals[i] += sum_lanes (even[i] + odd[i]);
}

/* Do ROWS whole rows of PRODUCT, from row FIRST, as inner products.  */
ALWAYS_INLINE void
dot_strip (const int rows, const struct gemm *product, int64_t first,
           int64_t c_column)
{
  const element *a = (const element *)product->a.data + first * product->a.row;

  for (int64_t j = 0; j < product->n; j++)
    {
      const element *x
          = (const element *)product->b.data + j * product->b.column;
      element *c
          = (element *)product->c + first * product->c_row + j * c_column;
      wide totals[DOT_ROWS] = { 0 };

      for (int64_t p = 0; p < product->k; p += DOT_BLOCK)
        dot_block (rows, a + p, product->a.row, x + p,
                   min64 (product->k - p, DOT_BLOCK), totals);
      UNROLLED
      for (int i = 0; i < rows; i++, c += product->c_row)
        *c = (element)(product->accumulate ? *c + totals[i] : totals[i]);
    }
}

static void
dots (const struct gemm *product, int64_t c_column)
{
  int64_t i = 0;

  for (; i + DOT_ROWS <= product->m; i += DOT_ROWS)
    dot_strip (DOT_ROWS, product, i, c_column);
  for (; i < product->m; i++)
    dot_strip (1, product, i, c_column);
}

const struct gemm_kernels VARIANT (KERNELS)
    = { ELEMENT_DTYPE, sizeof (element), PANEL, multiply, dots };
