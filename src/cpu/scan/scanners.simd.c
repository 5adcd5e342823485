/* The scanners: for each operation and dtype, loops over a tile.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/scan/scanners.h"

#include "cpu/scan/sums.h"

#include <complex.h>
#include <math.h>

enum
{
  /* Narrower tiles are scanned a column at a time.  */
  VECTOR_WIDTH = 8
};

/* Scan COUNT elements of a column, going on from TOTAL.  */
#define DEFINE_COLUMN(name, type, wide_type, op)                               \
  static inline void column_##name (wide_type *out, int64_t out_stride,        \
                                    const type *in, int64_t stride,            \
                                    int64_t count, wide_type total)            \
  {                                                                            \
    for (int64_t i = 0; i < count; i++)                                        \
      out[i * out_stride] = total = op (total, in[i * stride]);                \
  }

#define DEFINE_PREFIX(name, type, wide_type, op)                               \
  static inline void columns_##name (wide_type *restrict out, const type *in,  \
                                     const wide_type *before,                  \
                                     struct scan_tile t)                       \
  {                                                                            \
    for (int64_t c = 0; c < t.width; c++)                                      \
      {                                                                        \
        out[c] = before ? op (before[c], in[c]) : in[c];                       \
        if (t.rows > 1)                                                        \
          column_##name (out + c + t.wide_stride, t.wide_stride,               \
                         in + c + t.stride, t.stride, t.rows - 1, out[c]);     \
      }                                                                        \
  }                                                                            \
  static inline void rows_##name (wide_type *out, const type *in,              \
                                  const wide_type *before, struct scan_tile t) \
  {                                                                            \
    for (int64_t r = 0; r < t.rows; r++)                                       \
      {                                                                        \
        wide_type *row = out + r * t.wide_stride;                              \
        if (before)                                                            \
          for (int64_t c = 0; c < t.width; c++)                                \
            row[c] = op (before[c], in[r * t.stride + c]);                     \
        else                                                                   \
          widen_##name (row, in, t.width);                                     \
        before = row;                                                          \
      }                                                                        \
  }                                                                            \
  static void prefix_##name (void *wide, const void *elements,                 \
                             const void *start, const struct scan_tile *tile)  \
  {                                                                            \
    const struct scan_tile t = *tile;                                          \
    const type *in = elements;                                                 \
    wide_type *out = wide;                                                     \
    int64_t size = t.rows * t.width;                                           \
    if (t.stride == t.wide_stride && t.width == 1 && t.rows < 2 * VECTOR_WIDTH \
        && !start)                                                             \
      for (int64_t i = 0; i < t.planes * size; i += size)                      \
        {                                                                      \
          wide_type total = out[i] = in[i];                                    \
          for (int64_t r = t.stride; r != t.rows * t.stride; r += t.stride)    \
            out[i + r] = total = op (total, in[i + r]);                        \
        }                                                                      \
    else if (t.width < VECTOR_WIDTH)                                           \
      for (int64_t i = 0; i < t.planes * size; i += size)                      \
        columns_##name (out + i, in + i, start, t);                            \
    else                                                                       \
      for (int64_t i = 0; i < t.planes * size; i += size)                      \
        rows_##name (out + i, in + i, start, t);                               \
  }

#define DEFINE_SCANNER(name, type, wide_type, op, identity, in_order, prefix)  \
  static void finish_##name (void *restrict elements, const void *wide,        \
                             const void *earlier, int64_t count)               \
  {                                                                            \
    const wide_type *in = wide, *before = earlier;                             \
    type *out = elements;                                                      \
    if (before)                                                                \
      for (int64_t i = 0; i < count; i++)                                      \
        out[i] = (type)op (before[i], in[i]);                                  \
    else                                                                       \
      for (int64_t i = 0; i < count; i++)                                      \
        out[i] = (type)in[i];                                                  \
  }                                                                            \
  static void combine_##name (void *restrict wide, const void *later,          \
                              int64_t count)                                   \
  {                                                                            \
    const wide_type *in = later;                                               \
    wide_type *out = wide;                                                     \
    for (int64_t i = 0; i < count; i++)                                        \
      out[i] = op (out[i], in[i]);                                             \
  }                                                                            \
  static const wide_type identity_##name = identity;                           \
  static const struct scanner name                                             \
      = { sizeof (wide_type), in_order,       &identity_##name, prefix,        \
          finish_##name,      combine_##name, widen_##name };

#define DEFINE_WIDEN(name, type, wide_type)                                    \
  __attribute__ ((noinline)) static void widen_##name (                        \
      void *restrict wide, const void *elements, int64_t count)                \
  {                                                                            \
    for (int64_t i = 0; i < count; i++)                                        \
      ((wide_type *)wide)[i] = ((const type *)elements)[i];                    \
  }

#define SCANNER(name, type, wide_type, op, identity, in_order)                 \
  DEFINE_WIDEN (name, type, wide_type)                                         \
  DEFINE_COLUMN (name, type, wide_type, op)                                    \
  DEFINE_PREFIX (name, type, wide_type, op)                                    \
  DEFINE_SCANNER (name, type, wide_type, op, identity, in_order, prefix_##name)

#define ADD(a, b) ((a) + (b))
#define MULTIPLY(a, b) ((a) * (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))

/* The first NaN stays.  */
#define FLOAT_GREATER(a, b) (((a) >= (b)) | isnan (a) ? (a) : (b))
#define FLOAT_LESSER(a, b) (((a) <= (b)) | isnan (a) ? (a) : (b))

static inline bool
complex_is_nan (double complex z)
{
  return isnan (creal (z)) || isnan (cimag (z));
}

static inline bool
complex_below (double complex a, double complex b)
{
  return creal (a) < creal (b)
         || (creal (a) == creal (b) && cimag (a) < cimag (b));
}

#define COMPLEX_PICK(a, b, later_wins)                                         \
  (!complex_is_nan (a) && (complex_is_nan (b) || (later_wins)) ? (b) : (a))
#define COMPLEX_GREATER(a, b) COMPLEX_PICK (a, b, complex_below (a, b))
#define COMPLEX_LESSER(a, b) COMPLEX_PICK (a, b, complex_below (b, a))

static inline double complex
complex_product (double complex a, double complex b)
{
  return __builtin_complex (creal (a) * creal (b) - cimag (a) * cimag (b),
                            creal (a) * cimag (b) + cimag (a) * creal (b));
}

#define REAL_SUM(name, type, wide_type, addend)                                \
  DEFINE_WIDEN (name, type, wide_type)                                         \
  DEFINE_COLUMN (name, type, wide_type, ADD)                                   \
  DEFINE_PREFIX (name, type, wide_type, ADD)                                   \
  static void vector_prefix_##name (void *wide, const void *in,                \
                                    const void *start,                         \
                                    const struct scan_tile *tile)              \
  {                                                                            \
    if (!sum_prefix (wide, in, start, *tile, addend))                          \
      prefix_##name (wide, in, start, tile);                                   \
  }                                                                            \
  DEFINE_SCANNER (name, type, wide_type, ADD, 0, false, vector_prefix_##name)

REAL_SUM (sum_f32, float, double, ADD_F32)
REAL_SUM (sum_f64, double, double, ADD_F64)
REAL_SUM (sum_u64, uint64_t, uint64_t, ADD_U64)
SCANNER (sum_c32, float complex, double complex, ADD, 0, false)
SCANNER (sum_c64, double complex, double complex, ADD, 0, false)

SCANNER (prod_f32, float, double, MULTIPLY, 1, true)
SCANNER (prod_f64, double, double, MULTIPLY, 1, true)
SCANNER (prod_u64, uint64_t, uint64_t, MULTIPLY, 1, false)
SCANNER (prod_c32, float complex, double complex, complex_product, 1, true)
SCANNER (prod_c64, double complex, double complex, complex_product, 1, true)

#define EXTREMES(name, type, kind, least, greatest)                            \
  SCANNER (max_##name, type, type, kind##GREATER, least, false)                \
  SCANNER (min_##name, type, type, kind##LESSER, greatest, false)
#define BOTH_PARTS(x) __builtin_complex (x, x)

EXTREMES (bool, uint8_t, , 0, 1)
EXTREMES (s8, int8_t, , INT8_MIN, INT8_MAX)
EXTREMES (s16, int16_t, , INT16_MIN, INT16_MAX)
EXTREMES (s32, int32_t, , INT32_MIN, INT32_MAX)
EXTREMES (s64, int64_t, , INT64_MIN, INT64_MAX)
EXTREMES (u8, uint8_t, , 0, UINT8_MAX)
EXTREMES (u16, uint16_t, , 0, UINT16_MAX)
EXTREMES (u32, uint32_t, , 0, UINT32_MAX)
EXTREMES (u64, uint64_t, , 0, UINT64_MAX)
EXTREMES (f32, float, FLOAT_, -INFINITY, INFINITY)
EXTREMES (f64, double, FLOAT_, -INFINITY, INFINITY)
EXTREMES (c32, float complex, COMPLEX_, BOTH_PARTS (-INFINITY),
          BOTH_PARTS (INFINITY))
EXTREMES (c64, double complex, COMPLEX_, BOTH_PARTS (-HUGE_VAL),
          BOTH_PARTS (HUGE_VAL))

#define ENTRY(op, name) [MORPH_##name] = &op##_##name
#define FLOATS(op) ENTRY (op, f32), ENTRY (op, f64)
#define WIDEST(op)                                                             \
  FLOATS (op), ENTRY (op, c32), ENTRY (op, c64), ENTRY (op, u64)
#define ORDERED(op)                                                            \
  WIDEST (op), ENTRY (op, s8), ENTRY (op, s16), ENTRY (op, s32),               \
      ENTRY (op, s64), ENTRY (op, u8), ENTRY (op, u16),                        \
      ENTRY (op, u32), [MORPH_bool] = &op##_bool

/* Signed sums and products wrap, so they have the bits of unsigned ones.  */
scanner_table VARIANT (scanners) = {
  [SCAN_SUM] = { WIDEST (sum), [MORPH_s64] = &sum_u64 },
  [SCAN_PROD] = { WIDEST (prod), [MORPH_s64] = &prod_u64 },
  [SCAN_MAX] = { ORDERED (max) },
  [SCAN_MIN] = { ORDERED (min) },
  [SCAN_LOGSUMEXP] = { FLOATS (logsumexp) },
};
