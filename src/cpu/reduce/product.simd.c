/* Products of tiles.  A product is carried as an f64 fraction and a
   separate power of two.  No partial product then overflows or underflows, so
   the order of the factors changes only the rounding.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/reduce/fold.h"

#include <float.h>
#include <math.h>

enum
{
  FRACTION_BITS = DBL_MANT_DIG - 1,
  BIAS = DBL_MAX_EXP - 1,
  /* The partial products of a long row.  */
  STRANDS = 32,
  /* The complex products that are tried together without scaling.  */
  TRIED_ROWS = 128
};

union real
{
  double value;
  uint64_t bits;
};

/* Return X scaled to a magnitude from 1 below 2, adding to *POWER what that
   takes away.  Zeros, infinities and NaN stay as they are.  */
static inline double
split (double x, int64_t *power)
{
  const uint64_t mask = (uint64_t)0x7ff << FRACTION_BITS;
  bool subnormal = fabs (x) < DBL_MIN;
  union real scaled = { x * (subnormal ? 0x1p64 : 1) };
  union real fraction
      = { .bits = (scaled.bits & ~mask) | (uint64_t)BIAS << FRACTION_BITS };

  *power += (int64_t)((scaled.bits & mask) >> FRACTION_BITS)
            - (subnormal ? BIAS + 64 : BIAS);
  return ((x != 0) & (fabs (x) < INFINITY)) ? fraction.value : x;
}

/* Multiply each of ROWS products by LENGTH factors, STRIDE apart.  */
INLINE void
multiply_run (double *fraction, int64_t *power, const void *x, int64_t stride,
              int64_t rows, size_t size, int length)
{
  INDEPENDENT
  for (int64_t r = 0; r < rows; r++)
    {
      double product = fraction[r];
      int64_t scale = power[r];

      /* A few floats cannot leave the range of a double.  */
      UNROLLED
      for (int k = 0; k < length; k++)
        {
          double factor = real_at (x, k * stride + r, size);
          product *= size == sizeof (float) ? factor : split (factor, &scale);
        }
      fraction[r] = split (product, &scale);
      power[r] = scale;
    }
}

INLINE void
multiply_sized_across (const struct fold *f, int64_t size)
{
  double *fraction = fold_field (f, 0, 8);
  int64_t *power = fold_field (f, 8, 8);
  int64_t rows = f->rows, stride = f->stride, i = 0;
  const char *tile = f->tile;

  if (f->seen == 0)
    for (int64_t r = 0; r < rows; r++)
      {
        fraction[r] = 1;
        power[r] = 0;
      }
  for (; i + 4 <= f->count; i += 4)
    multiply_run (fraction, power, tile + i * stride * size, stride, rows, size,
                  4);
  for (; i < f->count; i++)
    multiply_run (fraction, power, tile + i * stride * size, stride, rows, size,
                  1);
}

/* The option of a fold is the size of a real number.  */
static void
multiply_across (const struct fold *f)
{
  if (f->option == sizeof (float))
    multiply_sized_across (f, sizeof (float));
  else
    multiply_sized_across (f, sizeof (double));
}

static void
multiply_along (const struct fold *f)
{
  double *fraction = fold_field (f, 0, 8);
  int64_t *power = fold_field (f, 8, 8);
  int64_t size = f->option, whole = f->count / STRANDS;

  for (int64_t r = 0; r < f->rows; r++)
    {
      const char *x = (const char *)f->tile + r * f->stride * size;
      struct
      {
        double fraction[STRANDS];
        int64_t power[STRANDS];
      } strands;
      struct fold part
          = { &strands, STRANDS, 0, x, STRANDS, STRANDS, whole, 0, size };
      int64_t scale = f->seen > 0 ? power[r] : 0;

      multiply_across (&part);
      part.tile = x + whole * STRANDS * size;
      part.rows = f->count % STRANDS;
      part.count = part.seen = 1;
      multiply_across (&part);
      for (int k = 0; k < STRANDS; k++)
        scale += strands.power[k];
      UNROLLED
      for (int level = 1; level <= __builtin_ctz (STRANDS); level++)
        for (int k = 0; k < STRANDS >> level; k++)
          strands.fraction[k] *= strands.fraction[k + (STRANDS >> level)];
      fraction[r] = split (
          strands.fraction[0] * (f->seen > 0 ? fraction[r] : 1), &scale);
      power[r] = scale;
    }
}

static void
merge_products (double *fraction, const double *later, int64_t rows,
                size_t size)
{
  int64_t *power = state_field (fraction, rows, size);
  const int64_t *later_power = state_field (later, rows, size);

  for (int64_t r = 0; r < rows; r++)
    {
      power[r] += later_power[r];
      fraction[r] = split (fraction[r] * later[r], &power[r]);
    }
}

/* Two to the POWER, or to the nearest power that is a normal number.  */
static inline double
power_of_two (int64_t power)
{
  power = power < 1 - BIAS ? 1 - BIAS : power > BIAS ? BIAS : power;
  return (union real){ .bits = (uint64_t)(power + BIAS) << FRACTION_BITS }
      .value;
}

INLINE void
finish_products (void *restrict out, const double *restrict fraction,
                 int64_t rows, size_t size)
{
  const int64_t *power = state_field (fraction, rows, 8);

  /* In two steps, of which only the second can round.  */
  for (int64_t r = 0; r < rows; r++)
    set_real (out, r, size,
              fraction[r] * power_of_two (power[r] / 2)
                  * power_of_two (power[r] - power[r] / 2));
}

#define DEFINE_REAL_PRODUCT(dtype, size)                                       \
  DEFINE_FOLDS (dtype, size, multiply_along, multiply_across, size)            \
  DEFINE_MERGE (dtype##_merge, merge_products, sizeof (double))                \
  DEFINE_FINISH (dtype##_finish, finish_products, size)

DEFINE_REAL_PRODUCT (f32, 4)
DEFINE_REAL_PRODUCT (f64, 8)

/* A complex product is taken in order, and is scaled only when a step would
   leave the range.  */

/* Below this magnitude, a term of a product may have lost digits.  */
static const double least_magnitude = 0x1p-900;

static inline double
magnitude (const double *z)
{
  return fabs (z[0]) + fabs (z[1]);
}

static inline bool
in_range (const double *z)
{
  return (magnitude (z) >= least_magnitude) & (magnitude (z) <= DBL_MAX);
}

INLINE void
multiply_complex (double *out, const double *z, const void *x, int64_t i,
                  size_t size)
{
  double a = z[0], b = z[1];
  double c = real_at (x, 2 * i, size), d = real_at (x, 2 * i + 1, size);

  out[0] = a * c - b * d;
  out[1] = a * d + b * c;
}

/* Like split, by the larger part of Z.  */
static void
split_complex (double *z, int64_t *power)
{
  int exponent = 0;

  if (isfinite (z[0]) && isfinite (z[1]))
    frexp (fmax (fabs (z[0]), fabs (z[1])), &exponent);
  z[0] = ldexp (z[0], -exponent);
  z[1] = ldexp (z[1], -exponent);
  *power += exponent;
}

/* Multiply PRODUCT by COUNT factors of X, from FIRST and STRIDE apart.  */
INLINE void
multiply_complex_run (double *product, int64_t *power, const void *x,
                      int64_t first, int64_t stride, int64_t count, size_t size)
{
  double z[2] = { product[0], product[1] }, next[2];

  for (int64_t i = first; count > 0; count--, i += stride)
    {
      multiply_complex (next, z, x, i, size);
      /* Scaling does nothing for a product that is zero or NaN already.  */
      if (__builtin_expect (!in_range (next), 0) && magnitude (z) > 0)
        {
          double a[2] = { z[0], z[1] };
          double b[2]
              = { real_at (x, 2 * i, size), real_at (x, 2 * i + 1, size) };

          split_complex (a, power);
          split_complex (b, power);
          multiply_complex (next, a, b, 0, sizeof (double));
        }
      z[0] = next[0];
      z[1] = next[1];
    }
  memcpy (product, z, sizeof z);
}

static double *
open_complex_products (const struct fold *f)
{
  double *product = fold_field (f, 0, 16);
  int64_t *power = fold_field (f, 16, 8);

  if (f->seen == 0)
    for (int64_t r = 0; r < f->rows; r++)
      {
        product[2 * r] = 1;
        product[2 * r + 1] = 0;
        power[r] = 0;
      }
  return product;
}

static void
multiply_complex_along (const struct fold *f)
{
  double *product = open_complex_products (f);
  int64_t *power = fold_field (f, 16, 8);

  for (int64_t r = 0; r < f->rows; r++)
    {
      double z[2] = { product[2 * r], product[2 * r + 1] }, least = 1;

      for (int64_t i = 0; i < f->count; i++)
        {
          multiply_complex (z, z, f->tile, r * f->stride + i, f->option);
          least = least < magnitude (z) ? least : magnitude (z);
        }
      if (least >= least_magnitude && in_range (z))
        memcpy (product + 2 * r, z, sizeof z);
      else
        multiply_complex_run (product + 2 * r, power + r, f->tile,
                              r * f->stride, 1, f->count, f->option);
    }
}

static void
multiply_complex_across (const struct fold *f)
{
  const struct fold t = *f;
  double *product = open_complex_products (f);
  int64_t *power = fold_field (f, 16, 8);

  for (int64_t top = 0; top < t.rows; top += TRIED_ROWS)
    {
      int64_t rows = t.rows - top < TRIED_ROWS ? t.rows - top : TRIED_ROWS;
      double re[TRIED_ROWS], im[TRIED_ROWS], least[TRIED_ROWS];
      double *state = product + 2 * top;
      int64_t strayed = 0;

      for (int64_t r = 0; r < rows; r++)
        re[r] = state[2 * r], im[r] = state[2 * r + 1], least[r] = 1;
      for (int64_t i = 0; i < t.count; i++)
        for (int64_t r = 0; r < rows; r++)
          {
            double z[2] = { re[r], im[r] };

            multiply_complex (z, z, t.tile, i * t.stride + top + r, t.option);
            re[r] = z[0];
            im[r] = z[1];
            least[r] = least[r] < magnitude (z) ? least[r] : magnitude (z);
          }
      /* An overflow lasts to the end.  */
      for (int64_t r = 0; r < rows; r++)
        strayed |= (least[r] < least_magnitude)
                   | !in_range ((double[]){ re[r], im[r] });
      if (!strayed)
        {
          for (int64_t r = 0; r < rows; r++)
            state[2 * r] = re[r], state[2 * r + 1] = im[r];
          continue;
        }
      for (int64_t r = top; r < top + rows; r++)
        multiply_complex_run (product + 2 * r, power + r, t.tile, r, t.stride,
                              t.count, t.option);
    }
}

static void
merge_complex_products (double *product, const void *later, int64_t rows,
                        size_t size)
{
  int64_t *power = state_field (product, rows, 16);
  const int64_t *later_power = state_field (later, rows, 16);

  for (int64_t r = 0; r < rows; r++)
    {
      power[r] += later_power[r];
      multiply_complex_run (product + 2 * r, power + r, later, r, 1, 1, size);
    }
}

INLINE void
finish_complex_products (void *restrict out, const double *restrict product,
                         int64_t rows, size_t size)
{
  const int64_t *power = state_field (product, rows, 16);
  int64_t scaled = 0;

  for (int64_t k = 0; k < 2 * rows; k++)
    set_real (out, k, size, product[k]);
  for (int64_t r = 0; r < rows; r++)
    scaled |= power[r];
  if (scaled)
    for (int64_t k = 0; k < 2 * rows; k++)
      set_real (out, k, size, scalbln (product[k], power[k / 2]));
}

#define DEFINE_COMPLEX_PRODUCT(dtype, size)                                    \
  DEFINE_FOLDS (dtype, 2 * size, multiply_complex_along,                       \
                multiply_complex_across, size)                                 \
  DEFINE_MERGE (dtype##_merge, merge_complex_products, sizeof (double))        \
  DEFINE_FINISH (dtype##_finish, finish_complex_products, size)

DEFINE_COMPLEX_PRODUCT (c32, 4)
DEFINE_COMPLEX_PRODUCT (c64, 8)

#define OPERATOR *
#define IDENTITY 1
#include "cpu/reduce/integer.template.h"

const struct reducer_table VARIANT (tile_products) = { {
    [MORPH_s64] = REDUCER (integer, 8),
    [MORPH_u64] = REDUCER (integer, 8),
    [MORPH_f32] = REDUCER (f32, 16),
    [MORPH_f64] = REDUCER (f64, 16),
    [MORPH_c32] = REDUCER (c32, 24),
    [MORPH_c64] = REDUCER (c64, 24),
} };
