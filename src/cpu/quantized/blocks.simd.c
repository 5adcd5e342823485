/* Decoding quantized blocks, and multiplying by them as they are decoded.  The
   other factor stays in f32, so only the order of a sum differs from a product
   with the decoded values.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/quantized/values.h"

/* Ask for the block that MATRIX has ahead of BLOCK.  The processor is slow to
   notice streams as short as a row.  */
INLINE void
prefetch (struct format format, const struct quant_matrix *matrix,
          const uint8_t *block)
{
  UNROLLED
  for (int at = 0; at < format.bytes; at += 64)
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it may be past the end.  */
    __builtin_prefetch (
        (const void *)((uintptr_t)block + (uintptr_t)(matrix->ahead + at)));
}

/* The same for block B of ROWS of RUNS.  */
INLINE void
prefetch_runs (struct format format, const struct quant_matrix *matrix,
               const struct quant_run *runs, int rows, int64_t b)
{
  UNROLLED
  for (int r = 0; r < rows; r++)
    prefetch (format, matrix, block_of (format, &runs[r], b).bytes);
}

/* Open the part of row J of WINDOW from its column P into RUN: WHOLLY, or as
   far as group_values needs.  Returns the number of blocks.  */
INLINE int64_t
open_run (struct format format, const struct quant_matrix *matrix,
          struct quant_window window, int64_t j, int64_t p, bool wholly,
          struct quant_run *restrict run)
{
  const int parts = format.elements / quant_part_size (format.scheme);
  int64_t row = window.row + j, column = window.column + p;
  int64_t count
      = (uint64_t)min64 (QUANT_RUN, window.columns - p) / format.elements;
  const uint8_t *block = run->bytes
      = matrix->bytes + row * matrix->row
        + (uint64_t)column / format.elements * format.bytes;

  if (format.scheme == QUANT_NF4)
    {
      const float *scale = matrix->scales + row * matrix->scale_row
                           + column / matrix->scale_span;
      for (int64_t b = 0, used = column % matrix->scale_span; b < count; b++)
        {
          run->factors[b] = *scale;
          if ((used += QUANT_GROUP) == matrix->scale_span)
            used = 0, scale++;
        }
      return count;
    }
#pragma GCC unroll 2
  for (int64_t b = 0; b < count; b++, block += format.bytes)
    {
      if (wholly)
        prefetch (format, matrix, block);
      if (wholly || needs_scales (format))
        block_scales (format.scheme, block, run->factors + b * parts,
                      run->offsets + b * parts);
      if (!wholly && !needs_levels (format.scheme))
        continue;
      UNROLLED
      for (int group = 0; group < format.elements / QUANT_GROUP; group++)
        {
          group_bytes levels = group_levels (format, block, group);
          memcpy (run->levels
                      + (b * format.elements + (int64_t)group * QUANT_GROUP),
                  &levels, sizeof levels);
        }
    }
  return count;
}

INLINE void
decode (struct format format, const struct quant_matrix *matrix,
        struct quant_window window, float *restrict out)
{
  struct quant_run run;

  for (int64_t j = 0; j < window.rows; j++)
    for (int64_t p = 0; p < window.columns; p += QUANT_RUN)
      {
        int64_t count = open_run (format, matrix, window, j, p, false, &run);
        for (int64_t b = 0; b < count; b++)
          for (int group = 0; group < format.elements / QUANT_GROUP; group++)
            {
              if (group == 0)
                prefetch_runs (format, matrix, &run, 1, b);
              UNROLLED
              for (int i = 0; i < QUANT_GROUP; i += F32_LANES, out += F32_LANES)
                lanes_store_f32 (out, group_values (format,
                                                    block_of (format, &run, b),
                                                    group, i));
            }
      }
}

/* Open ROWS rows of WINDOW from number J, repeating its last if need be, as
   open_run does.  */
INLINE int64_t
open_runs (struct format format, const struct quant_matrix *matrix,
           struct quant_window window, int64_t j, int rows, int64_t p,
           struct quant_run *runs)
{
  int64_t count = 0;

#pragma GCC unroll 1
  for (int r = 0; r < rows; r++)
    count = open_run (format, matrix, window, min64 (j + r, window.rows - 1), p,
                      false, &runs[r]);
  return count;
}

/* Add to TOTALS the products of GROUP, in block B of ROWS of RUNS, with the
   elements from P of each of VECTORS.  */
INLINE void
dot_group (struct format format, const struct quant_run *runs, int rows,
           int64_t b, int group, const float *const *from, int64_t p,
           int vectors, f32_lanes (*totals)[QUANT_VECTORS])
{
  UNROLLED
  for (int r = 0; r < rows; r++)
    {
      UNROLLED
      for (int i = 0; i < QUANT_GROUP; i += F32_LANES)
        {
          f32_lanes values
              = group_values (format, block_of (format, &runs[r], b), group, i);
          UNROLLED
          for (int v = 0; v < vectors; v++)
            {
              /* A lone vector has two totals, to hide their latency.  */
              f32_lanes *total
                  = &totals[r][vectors == 1 ? i / F32_LANES % 2 : v];
              *total = lanes_fma_f32 (values, lanes_load_f32 (from[v] + p + i),
                                      *total);
            }
        }
    }
}

/* The inner products of ROWS rows from number J with VECTORS vectors, of which
   the last of X may be repeated.  */
INLINE void
dot_tile (struct format format, const struct quant_matrix *matrix,
          struct quant_window window, struct quant_vectors x, double *sums,
          int64_t j, int rows, int vectors)
{
  const int groups = format.elements / QUANT_GROUP;
  f32_lanes totals[QUANT_ROWS][QUANT_VECTORS] = { 0 };
  const float *from[QUANT_VECTORS];
  struct quant_run runs[QUANT_ROWS];

  UNROLLED
  for (int v = 0; v < vectors; v++)
    from[v] = x.data + min64 (v, x.count - 1) * x.step;
  for (int64_t p = 0; p < window.columns;)
    for (int64_t b = 0,
                 count = open_runs (format, matrix, window, j, rows, p, runs);
         b < count; b++)
      {
        prefetch_runs (format, matrix, runs, rows, b);
        if (vectors == 1 && is_permuted (format.scheme))
          {
            UNROLLED
            for (int group = 0; group < groups; group++, p += QUANT_GROUP)
              dot_group (format, runs, rows, b, group, from, p, 1, totals);
          }
        else
          {
#pragma GCC unroll 1
            for (int group = 0; group < groups; group++, p += QUANT_GROUP)
              dot_group (format, runs, rows, b, group, from, p, vectors,
                         totals);
          }
      }

  UNROLLED
  for (int v = 0; v < vectors; v++)
    {
      f32_lanes of_rows[QUANT_ROWS] = { 0 };
      UNROLLED
      for (int r = 0; r < rows; r++)
        of_rows[r] = vectors == 1 ? totals[r][0] + totals[r][1] : totals[r][v];
      f32_lanes each = sums_of_lanes (of_rows);
      UNROLLED
      for (int r = 0; r < rows; r++)
        if (j + r < window.rows && v < x.count)
          sums[v * window.rows + j + r] += (double)each[r * F32_LANES / 4];
    }
}

INLINE void
dots (struct format format, const struct quant_matrix *matrix,
      struct quant_window window, struct quant_vectors x, double *sums)
{
  /* As many as leave registers to decode in.  */
  const int rows = F32_LANES == 16 ? QUANT_ROWS : QUANT_ROWS / 2;

  if (x.count == 1)
    for (int64_t j = 0; j < window.rows; j += QUANT_ROWS)
      dot_tile (format, matrix, window, x, sums, j, QUANT_ROWS, 1);
  else
    for (int64_t j = 0; j < window.rows; j += rows)
      dot_tile (format, matrix, window, x, sums, j, rows, QUANT_VECTORS);
}

/* Add GROUP of block B of ROWS of RUNS, each times its element from J of each
   vector of X, to that vector's SUMS, which are STEP apart.  */
INLINE void
combine_group (struct format format, const struct quant_run *runs, int rows,
               int64_t b, int group, struct quant_vectors x, int64_t j,
               float *restrict sums, int64_t step)
{
  f32_lanes values[QUANT_ROWS];

  UNROLLED
  for (int i = 0; i < QUANT_GROUP; i += F32_LANES)
    {
      UNROLLED
      for (int r = 0; r < rows; r++)
        values[r]
            = group_values (format, block_of (format, &runs[r], b), group, i);
      for (int v = 0; v < x.count; v++)
        {
          f32_lanes sum = lanes_load_f32 (sums + v * step + i);
          UNROLLED
          for (int r = 0; r < rows; r++)
            sum = lanes_fma_f32 (
                values[r], lanes_splat_f32 (x.data[v * x.step + j + r]), sum);
          lanes_store_f32 (sums + v * step + i, sum);
        }
    }
}

INLINE void
combine_rows (struct format format, const struct quant_matrix *matrix,
              struct quant_window window, struct quant_vectors x, float *sums,
              int64_t j, int rows)
{
  struct quant_run runs[QUANT_ROWS];

  for (int64_t p = 0; p < window.columns;)
    for (int64_t b = 0,
                 count = open_runs (format, matrix, window, j, rows, p, runs);
         b < count; b++)
      {
        prefetch_runs (format, matrix, runs, rows, b);
        for (int group = 0; group < format.elements / QUANT_GROUP;
             group++, p += QUANT_GROUP)
          combine_group (format, runs, rows, b, group, x, j, sums + p,
                         window.columns);
      }
}

INLINE void
combine (struct format format, const struct quant_matrix *matrix,
         struct quant_window window, struct quant_vectors x, float *sums)
{
  int64_t j = 0;

  for (; j + QUANT_ROWS <= window.rows; j += QUANT_ROWS)
    combine_rows (format, matrix, window, x, sums, j, QUANT_ROWS);
  for (; j < window.rows; j++)
    combine_rows (format, matrix, window, x, sums, j, 1);
}

#define DEFINE(name, elements, bytes)                                          \
  static void open_##name (const struct quant_matrix *matrix,                  \
                           struct quant_window window, struct quant_run *runs) \
  {                                                                            \
    for (int64_t j = 0; j < window.rows; j++)                                  \
      open_run (format_##name, matrix, window, j, 0, true, &runs[j]);          \
  }                                                                            \
  static void decode_##name (const struct quant_matrix *matrix,                \
                             struct quant_window window, float *out)           \
  {                                                                            \
    decode (format_##name, matrix, window, out);                               \
  }                                                                            \
  static void dots_##name (const struct quant_matrix *matrix,                  \
                           struct quant_window window, struct quant_vectors x, \
                           double *sums)                                       \
  {                                                                            \
    dots (format_##name, matrix, window, x, sums);                             \
  }                                                                            \
  static void combine_##name (const struct quant_matrix *matrix,               \
                              struct quant_window window,                      \
                              struct quant_vectors x, float *sums)             \
  {                                                                            \
    combine (format_##name, matrix, window, x, sums);                          \
  }

EACH_QUANT_SCHEME (DEFINE)

#define ENTRY(name, elements, bytes)                                           \
  { open_##name, decode_##name, dots_##name, combine_##name },

const struct quant_table VARIANT (quant_table)
    = { { EACH_QUANT_SCHEME (ENTRY) } };
