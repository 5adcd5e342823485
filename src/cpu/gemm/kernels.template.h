/* The kernels of cpu/gemm/gemm.h for one dtype.  The including file defines the
   types `element' and `wide', in which long sums are carried, and the macros
   ELEMENT_DTYPE, LANES (of a vector), KERNELS (the table's name) and, where it
   has one, FUSED (the name of its fused multiply-add).

   If it defines WIDEN, which makes a vector of `halves', then those are the
   elements of B in `multiply' and of A in `dots'.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/layout.h"
#include "cpu/gemm/gemm.h"
#include "cpu/gemm/lanes.h"
#include "cpu/simd/lanes.h"

typedef element vector __attribute__ ((vector_size (VECTOR_BYTES)));
#ifdef WIDEN
typedef uint16_t stored;
#else
typedef element stored;
#endif
/* A total for each of DOT_ROWS.  */
typedef wide row_totals __attribute__ ((vector_size (4 * sizeof (wide))));

enum
{
  /* A tile's sums take three quarters of the registers.  */
  TILE_VECTORS = VECTOR_BYTES == 64 ? 4 : 2,
  PANEL = TILE_VECTORS * LANES,
  /* The inner products that advance together, and how far before their sums
     are carried.  */
  DOT_ROWS = 4,
  DOT_COLUMNS = TILE_VECTORS,
  DOT_BLOCK = 128 * LANES,
  /* How many bytes ahead several rows are fetched; one needs no help.  Halves
     are a model's weights, which come from beyond the caches.  */
  DOT_AHEAD = sizeof (stored) == 2 ? 2560 : 768
};

INLINE vector
multiply_add (vector a, vector b, vector sum)
{
#ifdef FUSED
  return FUSED (a, b, sum);
#else
  return a * b + sum;
#endif
}

INLINE vector
splat (element value)
{
  return value - (vector){ 0 };
}

INLINE vector
load (const element *from, bool partial, prefix part)
{
  return (vector)(partial ? load_prefix (from, part) : load_whole (from));
}

#ifdef WIDEN
INLINE vector
load_stored (const stored *from, bool partial, prefix part)
{
  return WIDEN (partial ? load_halves_prefix (from, part) : load_halves (from));
}
#else
#define load_stored load
#endif

/* Do ROWS rows of PRODUCT, from A into C, for one panel B of VECTORS vectors.
   If PARTIAL, the last vector is only PART.  */
INLINE void
tile (const int rows, const int vectors, const bool partial, prefix part,
      const struct gemm *product, const element *a, const stored *b, element *c)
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
          if (vectors > 1 && v * VECTOR_BYTES % 64 == 0)
            __builtin_prefetch (c + i * c_row + v * LANES, 1);
        }
      if (vectors > 1)
        __builtin_prefetch (c + i * c_row + vectors * LANES - 1, 1);
    }

#pragma GCC unroll 2
  for (int64_t p = product->k; p > 0; p--, a += a_column, b += b_row)
    {
      vector terms[TILE_VECTORS];
      UNROLLED
      for (int v = 0; v < vectors; v++)
        terms[v]
            = load_stored (b + v * LANES, partial && v == vectors - 1, part);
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
INLINE void
strip (const int rows, const struct gemm *product, int64_t next_panel,
       const element *a, element *c)
{
  const stored *b = product->b.data;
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

/* The sums of lanes that are DISTANCE apart: those of A in the lower lane of
   each such pair, and those of B in the upper.  */
#define OWN_LANE(i, distance) ((i) + ((i) & (distance) ? LANES : 0))
#define OTHER_LANE(i, distance) (OWN_LANE (i, distance) ^ (distance))
#define FOLD(a, b, distance)                                                   \
  (SHUFFLE (a, b, LANES, OWN_LANE, distance)                                   \
   + SHUFFLE (a, b, LANES, OTHER_LANE, distance))

/* Add to each of TOTALS the lanes of one of SUMS, folded in halves.  */
INLINE void
add_lanes_of_rows (row_totals *totals, const vector sums[DOT_ROWS])
{
#if LANES == 2
  vector low = FOLD (sums[0], sums[1], 1), high = FOLD (sums[2], sums[3], 1);
  *totals += (row_totals){ low[0], low[1], high[0], high[1] };
#else
  typedef element four __attribute__ ((vector_size (4 * sizeof (element))));
  vector even = FOLD (sums[0], sums[2], LANES / 2);
  vector odd = FOLD (sums[1], sums[3], LANES / 2);
  vector all = FOLD (even, odd, LANES / 4);

  if (LANES > 8)
    all += SWAP_LANES (all, LANES, 2);
  if (LANES > 4)
    all += SWAP_LANES (all, LANES, 1);
  four each = __builtin_shufflevector (all, all, 0, LANES / 4, LANES / 2,
                                       3 * LANES / 4);
  *totals += __builtin_convertvector(each, row_totals);
#endif
}

/* Add to SUMS the products of one vector of terms, or PART of one if PARTIAL,
   from each of ROWS rows of A and COLUMNS columns of X.  */
INLINE void
dot_step (const int rows, const int columns, const bool partial, prefix part,
          const stored *a, int64_t a_row, const element *x, int64_t x_column,
          vector sums[DOT_ROWS][DOT_COLUMNS])
{
  vector terms[DOT_COLUMNS];

  UNROLLED
  for (int j = 0; j < columns; j++)
    terms[j] = load (x + j * x_column, partial, part);
  UNROLLED
  for (int i = 0; i < rows; i++)
    {
      vector factors = load_stored (a + i * a_row, partial, part);
      if (rows > 1)
        __builtin_prefetch ((const char *)(a + i * a_row) + DOT_AHEAD);
      UNROLLED
      for (int j = 0; j < columns; j++)
        sums[i][j] = multiply_add (factors, terms[j], sums[i][j]);
    }
}

/* Add to TOTALS the inner products, of COUNT terms, of ROWS rows of A with
   COLUMNS columns of X.  A lone column has two sums for each row, to hide the
   latency of an addition.  No bit depends on ROWS.  */
INLINE void
dot_block (const int rows, const int columns, const stored *a, int64_t a_row,
           const element *x, int64_t x_column, int64_t count,
           row_totals totals[DOT_COLUMNS])
{
  const int64_t step = columns == 1 ? 2 * LANES : LANES;
  const prefix none = make_prefix (0);
  vector even[DOT_ROWS][DOT_COLUMNS], odd[DOT_ROWS][DOT_COLUMNS];
  int64_t p = 0;

  UNROLLED
  for (int i = 0; i < rows * columns; i++)
    even[i % rows][i / rows] = odd[i % rows][i / rows] = (vector){ 0 };
  for (; p + step <= count; p += step)
    {
      dot_step (rows, columns, false, none, a + p, a_row, x + p, x_column,
                even);
      if (columns == 1)
        dot_step (rows, 1, false, none, a + p + LANES, a_row, x + p + LANES, 0,
                  odd);
    }
  for (; p < count; p += LANES)
    dot_step (rows, columns, true,
              make_prefix (min64 (count - p, LANES) * sizeof (element)), a + p,
              a_row, x + p, x_column, even);
  UNROLLED
  for (int j = 0; j < columns; j++)
    {
      vector sums[DOT_ROWS] = { 0 };
      UNROLLED
      for (int i = 0; i < rows; i++)
        sums[i] = columns == 1 ? even[i][0] + odd[i][0] : even[i][j];
      add_lanes_of_rows (&totals[j], sums);
    }
}

/* Do the elements of PRODUCT in ROWS rows, which are SPACING apart from number
   ROW, and in COLUMNS columns from number COLUMN, as inner products.  */
INLINE void
dot_tile (const int rows, const int columns, const struct gemm *product,
          int64_t row, int64_t spacing, int64_t column, int64_t c_column)
{
  const stored *a = (const stored *)product->a.data + row * product->a.row;
  const element *x
      = (const element *)product->b.data + column * product->b.column;
  element *c = (element *)product->c + row * product->c_row + column * c_column;
  row_totals totals[DOT_COLUMNS];

  UNROLLED
  for (int j = 0; j < columns; j++)
    totals[j] = (row_totals){ 0 };
  for (int64_t p = 0; p < product->k; p += DOT_BLOCK)
    dot_block (rows, columns, a + p, spacing * product->a.row, x + p,
               product->b.column, min64 (product->k - p, DOT_BLOCK), totals);
  UNROLLED
  for (int i = 0; i < rows; i++, c += spacing * product->c_row)
    {
      UNROLLED
      for (int j = 0; j < columns; j++)
        c[j * c_column]
            = (element)(product->accumulate ? c[j * c_column] + totals[j][i]
                                            : totals[j][i]);
    }
}

/* The same for whole rows.  */
INLINE void
dot_strip (const int rows, const struct gemm *product, int64_t row,
           int64_t spacing, int64_t c_column)
{
  int64_t j = 0, n = product->n;

  for (; j + DOT_COLUMNS <= n; j += DOT_COLUMNS)
    dot_tile (rows, DOT_COLUMNS, product, row, spacing, j, c_column);
  if (n - j == 1)
    dot_tile (rows, 1, product, row, spacing, j, c_column);
  else if (DOT_COLUMNS > 2 && n - j == 2)
    dot_tile (rows, 2, product, row, spacing, j, c_column);
  else if (DOT_COLUMNS > 2 && n - j == 3)
    dot_tile (rows, DOT_COLUMNS - 1, product, row, spacing, j, c_column);
}

static void
dots (const struct gemm *product, int64_t c_column)
{
  /* Each of a strip's rows is followed in memory by one of the next strip, so
     the processor sees a few long streams, which it fetches best.  */
  int64_t strips = product->m / DOT_ROWS;

  for (int64_t i = 0; i < strips; i++)
    dot_strip (DOT_ROWS, product, i, strips, c_column);
  for (int64_t i = strips * DOT_ROWS; i < product->m; i++)
    dot_strip (1, product, i, 0, c_column);
}

/* The inner product of COUNT contiguous terms, a multiple of LANES.  */
INLINE element
dot_vectors (const element *a, const element *b, int64_t count)
{
  vector sums[4] = { 0 };
  int64_t p = 0;

#define ADD_TERMS(i)                                                           \
  sums[i] = multiply_add ((vector)load_whole (a + p + (i)*LANES),              \
                          (vector)load_whole (b + p + (i)*LANES), sums[i])
  for (; p + 4 * LANES <= count; p += 4 * LANES)
    {
      UNROLLED
      for (int i = 0; i < 4; i++)
        ADD_TERMS (i);
    }
  UNROLLED
  for (int i = 0; i < 3; i++)
    if (p + i * LANES < count)
      ADD_TERMS (i);
#undef ADD_TERMS

  vector all = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  if (LANES > 8)
    all += SWAP_LANES (all, LANES, 8);
  if (LANES > 4)
    all += SWAP_LANES (all, LANES, 4);
  if (LANES > 2)
    all += SWAP_LANES (all, LANES, 2);
  return all[0] + all[1];
}

/* The last terms are read one by one: a loop has often just written one, which
   a vector's load would have to wait for.  */
static void
dot (void *c, const void *a, int64_t a_step, const void *b, int64_t b_step,
     int64_t k)
{
  typedef element loose UNALIGNED;
  const loose *x = a, *y = b;
  int64_t p = 0, whole = a_step == 1 && b_step == 1 ? (k - 1) & -LANES : 0;
  wide total = 0;

  for (int64_t count; p < whole; p += count)
    {
      count = min64 (whole - p, 2 * DOT_BLOCK);
      total += dot_vectors ((const element *)a + p, (const element *)b + p,
                            count);
    }
  while (p < k)
    {
      int64_t end = min64 (p + DOT_BLOCK, k);
      wide even = 0, odd = 0;
      for (; p + 2 <= end; p += 2)
        {
          even += (wide)x[p * a_step] * y[p * b_step];
          odd += (wide)x[(p + 1) * a_step] * y[(p + 1) * b_step];
        }
      total += odd;
      if (p < end)
        even += (wide)x[p * a_step] * y[p * b_step];
      total += even;
      p = end;
    }
  *(loose *)c = (element)total;
}

static void
pack_complex (void *packed, struct gemm_matrix b, int64_t k, int64_t n)
{
  vector signs;

  for (int i = 0; i < LANES; i++)
    signs[i] = i % 2 ? 1 : (element)-1;
  for (int64_t p = 0; p < k; p++)
    for (int64_t j = 0; j < 2 * n; j += LANES)
      {
        element *to
            = (element *)packed + (j / PANEL * k + p) * 2 * PANEL + j % PANEL;
        words pairs = load_prefix (
            (const element *)b.data + 2 * p * b.row + j,
            make_prefix (min64 (2 * n - j, LANES) * sizeof (element)));
        words turned = SWAP_LANES (pairs, F32_LANES, (int)sizeof (element) / 4);

        store_whole (to, pairs);
        store_whole (to + PANEL, (words)((vector)turned * signs));
      }
}

const struct gemm_kernels VARIANT (KERNELS)
    = { ELEMENT_DTYPE, sizeof (element), LANES, PANEL, multiply, dots,
        dot,           pack_complex };
