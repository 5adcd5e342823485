/* Decoding quantized blocks, and multiplying by them as they are decoded.  The
   other factor stays in f32, so only the order of a sum differs from a product
   with the decoded values.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/quantized/layouts.h"

/* A scheme's constants.  */
struct format
{
  enum quant_scheme scheme;
  int elements, bytes;
};

/* Where the next block is, in each of some rows.  */
struct cursor
{
  const uint8_t *blocks[QUANT_ROWS];
  const float *scales[QUANT_ROWS];
  int64_t scale_left, scale_span;
};

/* Begin at COUNT rows from number J of WINDOW, repeating its last if need be.
 */
INLINE struct cursor
begin (struct format format, const struct quant_matrix *matrix,
       struct quant_window window, int64_t j, int count)
{
  struct cursor cursor = { .scale_span = matrix->scale_span };

  UNROLLED
  for (int r = 0; r < count; r++)
    {
      int64_t row = window.row + min64 (j + r, window.rows - 1);
      cursor.blocks[r] = matrix->bytes + row * matrix->row
                         + window.column / format.elements * format.bytes;
      if (format.scheme == QUANT_NF4)
        cursor.scales[r] = matrix->scales + row * matrix->scale_row
                           + window.column / cursor.scale_span;
    }
  if (format.scheme == QUANT_NF4)
    cursor.scale_left = cursor.scale_span - window.column % cursor.scale_span;
  return cursor;
}

INLINE void
advance (struct format format, struct cursor *cursor, int count)
{
  bool next_scale
      = format.scheme == QUANT_NF4 && (cursor->scale_left -= GROUP) == 0;

  if (next_scale)
    cursor->scale_left = cursor->scale_span;
  UNROLLED
  for (int r = 0; r < count; r++)
    {
      cursor->blocks[r] += format.bytes;
      if (next_scale)
        cursor->scales[r]++;
    }
}

/* Ask for the blocks that are QUANT_ROWS rows further down.  The processor is
   slow to notice streams as short as a row.  */
INLINE void
prefetch (struct format format, const uint8_t *block, int64_t row)
{
  UNROLLED
  for (int at = 0; at < format.bytes; at += 64)
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it may be past the end.  */
    __builtin_prefetch (
        (const void *)((uintptr_t)block + (uintptr_t)(QUANT_ROWS * row + at)));
}

INLINE void
decode (struct format format, const struct quant_matrix *matrix,
        struct quant_window window, float *restrict out)
{
  for (int64_t j = 0; j < window.rows; j++)
    {
      struct cursor cursor = begin (format, matrix, window, j, 1);
      for (int64_t p = 0; p < window.columns; p += format.elements)
        {
          const uint8_t *block = cursor.blocks[0];
          prefetch (format, block, matrix->row);
          for (int group = 0; group < format.elements / GROUP; group++)
            {
              struct group_scales scales = group_scales (
                  format.scheme, block, group, cursor.scales[0]);
              UNROLLED
              for (int i = 0; i < GROUP; i += F32_LANES, out += F32_LANES)
                lanes_store_f32 (
                    out, group_values (format.scheme, block, group, i, scales));
            }
          advance (format, &cursor, 1);
        }
    }
}

/* Add to TOTALS the products of GROUP, in row R at CURSOR, with the elements
   from P of each of VECTORS.  */
INLINE void
dot_group (struct format format, const struct cursor *cursor, int r, int group,
           const float *const *from, int64_t p, int vectors, f32_lanes *totals)
{
  const uint8_t *block = cursor->blocks[r];
  struct group_scales scales
      = group_scales (format.scheme, block, group, cursor->scales[r]);

  UNROLLED
  for (int i = 0; i < GROUP; i += F32_LANES)
    {
      f32_lanes values = group_values (format.scheme, block, group, i, scales);
      UNROLLED
      for (int v = 0; v < vectors; v++)
        totals[v] = lanes_fma_f32 (values, lanes_load_f32 (from[v] + p + i),
                                   totals[v]);
    }
}

/* The inner products of ROWS rows from number J with VECTORS vectors, of which
   the last of X may be repeated.  */
INLINE void
dot_tile (struct format format, const struct quant_matrix *matrix,
          struct quant_window window, struct quant_vectors x, double *sums,
          int64_t j, int rows, int vectors)
{
  struct cursor cursor = begin (format, matrix, window, j, rows);
  f32_lanes totals[QUANT_ROWS][QUANT_VECTORS] = { 0 };
  const float *from[QUANT_VECTORS];

  UNROLLED
  for (int v = 0; v < vectors; v++)
    from[v] = x.data + min64 (v, x.count - 1) * x.step;
  for (int64_t p = 0; p < window.columns; advance (format, &cursor, rows))
    for (int group = 0; group < format.elements / GROUP; group++, p += GROUP)
      {
        UNROLLED
        for (int r = 0; r < rows; r++)
          {
            if (group == 0)
              prefetch (format, cursor.blocks[r], matrix->row);
            dot_group (format, &cursor, r, group, from, p, vectors, totals[r]);
          }
      }

  UNROLLED
  for (int r = 0; r < rows; r++)
    {
      UNROLLED
      for (int v = 0; v < vectors; v++)
        if (j + r < window.rows && v < x.count)
          sums[v * window.rows + j + r] += (double)sum_of_lanes (totals[r][v]);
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

/* Add GROUP of the blocks at CURSOR, each times its entry of FACTORS, to the
   sums of each of VECTORS, which are STEP apart.  */
INLINE void
combine_group (struct format format, const struct cursor *cursor, int group,
               const float (*factors)[QUANT_ROWS], int vectors,
               float *restrict sums, int64_t step)
{
  struct group_scales scales[QUANT_ROWS];
  f32_lanes values[QUANT_ROWS];

  UNROLLED
  for (int r = 0; r < QUANT_ROWS; r++)
    scales[r] = group_scales (format.scheme, cursor->blocks[r], group,
                              cursor->scales[r]);
  UNROLLED
  for (int i = 0; i < GROUP; i += F32_LANES)
    {
      UNROLLED
      for (int r = 0; r < QUANT_ROWS; r++)
        values[r] = group_values (format.scheme, cursor->blocks[r], group, i,
                                  scales[r]);
      for (int v = 0; v < vectors; v++)
        {
          f32_lanes sum = lanes_load_f32 (sums + v * step + i);
          UNROLLED
          for (int r = 0; r < QUANT_ROWS; r++)
            sum = lanes_fma_f32 (values[r], lanes_splat_f32 (factors[v][r]),
                                 sum);
          lanes_store_f32 (sums + v * step + i, sum);
        }
    }
}

INLINE void
combine (struct format format, const struct quant_matrix *matrix,
         struct quant_window window, struct quant_vectors x, float *sums)
{
  for (int64_t j = 0; j < window.rows; j += QUANT_ROWS)
    {
      struct cursor cursor = begin (format, matrix, window, j, QUANT_ROWS);
      float factors[QUANT_VECTORS][QUANT_ROWS];

      for (int v = 0; v < x.count; v++)
        for (int r = 0; r < QUANT_ROWS; r++)
          factors[v][r] = j + r < window.rows ? x.data[v * x.step + j + r] : 0;
      /* A repeated row may hold an infinity, so past the end read zeros.  */
      static const uint8_t zero_block[QUANT_SPAN];
      static const float zero_scale;
      for (int64_t p = 0; p < window.columns; p += format.elements)
        {
          struct cursor here = cursor;
          UNROLLED
          for (int r = 0; r < QUANT_ROWS; r++)
            {
              prefetch (format, cursor.blocks[r], 2 * matrix->row);
              if (j + r >= window.rows)
                {
                  here.blocks[r] = zero_block;
                  here.scales[r] = &zero_scale;
                }
            }
          for (int group = 0; group < format.elements / GROUP; group++)
            combine_group (format, &here, group, factors, x.count,
                           sums + p + (int64_t)group * GROUP, window.columns);
          advance (format, &cursor, QUANT_ROWS);
        }
    }
}

#define DEFINE(name, elements, bytes)                                          \
  static const struct format format_##name                                     \
      = { QUANT_##name, elements, bytes };                                     \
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
  { decode_##name, dots_##name, combine_##name },

const struct quant_table VARIANT (quant_table)
    = { { EACH_QUANT_SCHEME (ENTRY) } };
