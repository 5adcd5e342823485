/* Each reducer agrees with a plain loop in long double: along and across, in
   one piece, continued and merged, in each CPU variant that this processor
   runs.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/dtype.h"
#include "cpu/simd/variant.h"
#include "cpu/tiles/tiles.h"

#include <complex.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) ((int)(sizeof (array) / sizeof *(array)))

typedef long double _Complex number;

enum data
{
  PLAIN,
  TIES,
  SPECIALS, /* A few infinities and NaN.  */
  OFFSET,   /* A small spread around a large mean.  */
  EXTREMES, /* Zeros, and sizes at which sums and squares leave the range.  */
  DATA_COUNT
};

struct trial
{
  enum morph_reducer reducer;
  enum morph_dtype dtype;
  enum data data;
  int rows, count;
  bool across;
  /* The elements before CUT and those after are folded in separate calls.  */
  int cut;
  bool merged;
};

static uint64_t
random_bits (void)
{
  static uint64_t state = 1;

  state = state * 6364136223846793005U + 1;
  return state ^ state >> 32;
}

static bool
is_inexact (enum morph_dtype dtype)
{
  return dtype_table[dtype].kind >= KIND_FLOAT;
}

static number
value_at (enum morph_dtype dtype, const char *element)
{
  switch (dtype)
    {
#define DTYPE(name, type, kind)                                                \
  case MORPH_##name:                                                           \
    {                                                                          \
      type value;                                                              \
      memcpy (&value, element, sizeof value);                                  \
      return KIND_##kind == KIND_BOOLEAN ? value != 0 : value;                 \
    }
#include <guile-morph/dtypes.def>
#undef DTYPE
    default:
      abort ();
    }
}

static double
random_real (const struct trial *t)
{
  static const double specials[] = { NAN, -NAN, INFINITY, -INFINITY };
  double uniform = (random_bits () >> 11) * 0x1p-52 - 1;

  if (t->data == SPECIALS && random_bits () % t->count == 0)
    return specials[random_bits () % 4];
  if (t->reducer == MORPH_REDUCE_PROD)
    return copysign (0.7 + fabs (uniform) * 0.3, uniform)
           * (dtype_table[t->dtype].kind == KIND_COMPLEX ? 0.83 : 1.18);
  if (t->data == EXTREMES)
    return uniform * (random_bits () % 3) / 2
           * ldexp (
               1, (t->dtype == MORPH_f32 || t->dtype == MORPH_c32 ? 127 : 1023)
                      - (t->rows + t->cut) % 3
                            * (t->dtype == MORPH_f32 || t->dtype == MORPH_c32
                                   ? 105
                                   : 850));
  if (t->data == OFFSET)
    return uniform + (t->dtype == MORPH_f64 ? 1e12 : 1e5);
  return t->data == TIES ? round (3 * uniform) : uniform;
}

static void
fill_element (const struct trial *t, char *element)
{
  size_t size = dtype_size (t->dtype);

  if (t->dtype == MORPH_bool)
    *element = (random_bits () % t->count == 0) == (t->data == TIES)
                   ? (char)(random_bits () % 255 + 1)
                   : 0;
  else if (!is_inexact (t->dtype))
    {
      uint64_t bits = t->data == TIES ? random_bits () % 3 * (UINT64_MAX / 2)
                                      : random_bits () | 0x0100000000000001;
      memcpy (element, &bits, size);
    }
  else if (t->dtype == MORPH_f32 || t->dtype == MORPH_c32)
    memcpy (element, (float[]){ random_real (t), random_real (t) }, size);
  else
    memcpy (element, (double[]){ random_real (t), random_real (t) }, size);
}

static bool
has_nan (number z)
{
  return isnan (creall (z)) || isnan (cimagl (z));
}

static bool
is_above (number a, number b)
{
  return creall (a) > creall (b)
         || (creall (a) == creall (b) && cimagl (a) > cimagl (b));
}

static int
extreme_place (const number *x, int count, bool greatest)
{
  int best = 0;

  for (int i = 0; i < count && !has_nan (x[best]); i++)
    if (has_nan (x[i])
        || (greatest ? is_above (x[i], x[best]) : is_above (x[best], x[i])))
      best = i;
  return best;
}

static double
finite_size (double x)
{
  return isfinite (x) ? fabs (x) : 0;
}

/* As below, for a reducer that divides, by the count.  */
static number
divided_reference (const struct trial *t, const number *x, double *scale)
{
  number origin = t->reducer == MORPH_REDUCE_MEAN ? 0 : x[0], mean = 0;
  long double squares = 0;

  for (int i = 0; i < t->count; i++)
    {
      mean += x[i] - origin;
      *scale += finite_size (creall (x[i])) / t->count
                + finite_size (cimagl (x[i])) / t->count;
    }
  mean /= t->count;
  if (t->reducer == MORPH_REDUCE_MEAN)
    return mean;
  for (int i = 0; i < t->count; i++)
    squares
        += powl (creall (t->reducer == MORPH_REDUCE_RMS ? x[i]
                                                        : x[i] - origin - mean),
                 2)
           / t->count;
  if (t->reducer != MORPH_REDUCE_VARIANCE)
    squares = sqrtl (squares);
  *scale = fminl (squares * (1 + sqrt (t->count)), 0x1p1023);
  return t->dtype == MORPH_f32 ? (float)squares : (double)squares;
}

/* Return the reduction of the floats X, and set *SCALE to the size that its
   rounding error is relative to.  */
static number
inexact_reference (const struct trial *t, const number *x, double *scale)
{
  number total = t->reducer == MORPH_REDUCE_PROD, mean = 0;

  if (t->reducer > MORPH_REDUCE_DEVIATION)
    return divided_reference (t, x, scale);
  for (int i = 0; i < t->count; i++)
    if (t->reducer == MORPH_REDUCE_SUM)
      {
        total += x[i];
        *scale += finite_size (creall (x[i])) + finite_size (cimagl (x[i]));
      }
    else if (t->reducer == MORPH_REDUCE_DEVIATION)
      mean += creall (x[i] - x[0]) / t->count;
    else if (dtype_table[t->dtype].kind == KIND_COMPLEX)
      total *= x[i];
    else
      total = creall (total) * creall (x[i]);
  if (t->reducer == MORPH_REDUCE_DEVIATION)
    for (int i = 0; i < t->count; i++)
      total += creall (x[i] - x[0] - mean) * creall (x[i] - x[0] - mean);
  if (t->reducer != MORPH_REDUCE_SUM)
    *scale = cabsl (total) * (1 + sqrt (t->count));
  return total;
}

static bool
is_near (long double got, long double wanted, double tolerance)
{
  return got == wanted || (isnan (got) && isnan (wanted))
         || (isfinite (wanted) && fabsl (got - wanted) <= tolerance);
}

/* Whether RESULT is right for the row whose elements are STEP bytes apart.  */
static bool
row_agrees (const struct trial *t, const char *row, int64_t step,
            const char *results, int r)
{
  static number x[TILE_MAX_COUNT];
  bool product = t->reducer == MORPH_REDUCE_PROD;
  bool places
      = t->reducer == MORPH_REDUCE_ARGMAX || t->reducer == MORPH_REDUCE_ARGMIN;
  bool widens = t->reducer == MORPH_REDUCE_SUM && !is_inexact (t->dtype);
  enum morph_dtype dtype = places || widens ? MORPH_s64 : t->dtype;
  const char *result = results + r * dtype_size (dtype);
  number wanted, got = value_at (dtype, result);
  double scale = 0;

  for (int i = 0; i < t->count; i++)
    x[i] = value_at (t->dtype, row + i * step);
  if (places)
    wanted = extreme_place (x, t->count, t->reducer == MORPH_REDUCE_ARGMAX);
  else if (t->reducer == MORPH_REDUCE_MAX || t->reducer == MORPH_REDUCE_MIN)
    wanted = x[extreme_place (x, t->count, t->reducer == MORPH_REDUCE_MAX)];
  else if (is_inexact (dtype))
    wanted = inexact_reference (t, x, &scale);
  else
    {
      uint64_t total = product, term;

      for (int i = 0; i < t->count; i++)
        {
          if (dtype_size (t->dtype) < sizeof term)
            term = (int64_t)creall (x[i]);
          else
            memcpy (&term, row + i * step, sizeof term);
          total = product ? total * term : total + term;
        }
      return memcmp (result, &total, sizeof total) == 0;
    }
  scale *= 4 * (dtype == MORPH_f32 || dtype == MORPH_c32 ? 0x1p-24 : 0x1p-53);
  return is_near (creall (got), creall (wanted), scale)
         && is_near (cimagl (got), cimagl (wanted), scale)
         && (dtype != MORPH_bool || (uint8_t)*result <= 1);
}

/* Return SIZE bytes, no more, so that a sanitizer sees a stray access.  */
static char *
new_block (size_t size)
{
  void *block;

  if (posix_memalign (&block, 64, size) != 0)
    abort ();
  return memset (block, 0xa5, size);
}

static bool
trial_passes (const struct trial *t, const struct reducer *reducer)
{
  int64_t size = dtype_size (t->dtype);
  int64_t stride = (t->across ? t->rows : t->count) + random_bits () % 2;
  int64_t row_step = (t->across ? 1 : stride) * size;
  int64_t step = (t->across ? stride : 1) * size;
  size_t state_size = reducer->state_size * ((t->rows + 15) / 16 * 16);
  char *block
      = new_block (1 + (t->rows - 1) * row_step + (t->count - 1) * step + size);
  char *tile = block + 1, *out = new_block (1 + t->rows * 16);
  char *state = new_block (state_size), *later = new_block (state_size);
  reduce_function fold = t->across ? reducer->across : reducer->along;
  int rest = t->count - t->cut;
  bool passes = true;

  for (int r = 0; r < t->rows; r++)
    for (int i = 0; i < t->count; i++)
      fill_element (t, tile + r * row_step + i * step);
  fold (state, tile, stride, t->rows, t->cut, 0);
  if (rest > 0)
    fold (t->merged ? later : state, tile + t->cut * step, stride, t->rows,
          rest, t->merged ? 0 : t->cut);
  if (rest > 0 && t->merged)
    reducer->merge (state, later, t->rows, rest, t->cut);
  if (!reducer->divide)
    reducer->finish (out + 1, state, t->rows, t->count);
  else if (t->dtype == MORPH_f32 || t->dtype == MORPH_c32)
    reducer->divide (out + 1, state, t->rows, &(float){ t->count }, true);
  else
    reducer->divide (out + 1, state, t->rows, &(double){ t->count }, true);
  for (int r = 0; r < t->rows && passes; r++)
    passes = row_agrees (t, tile + r * row_step, step, out + 1, r);
  if (!passes)
    printf ("FAIL: %s: reducer %d of %s, data %d, %d rows of %d %s, %s at %d\n",
            cpu_variant_name (), t->reducer, dtype_table[t->dtype].name,
            t->data, t->rows, t->count, t->across ? "across" : "along",
            t->merged ? "merged" : "continued", t->cut);
  free (block);
  free (out);
  free (state);
  free (later);
  return passes;
}

static bool
reducer_passes (enum morph_reducer kind, enum morph_dtype dtype)
{
  static const int shapes[][2]
      = { { 1, 1 },    { 1, 5 },    { 530, 2 }, { 17, 3 },  { 16, 8 },
          { 135, 13 }, { 2, 31 },   { 3, 32 },  { 33, 64 }, { 5, 101 },
          { 2, 257 },  { 1, 1031 }, { 35, 5 },  { 19, 16 }, { 18, 17 },
          { 67, 67 },  { 17, 131 } };
  const struct reducer *reducer = reducer_for (kind, dtype);
  bool passes = true;

  for (enum data data = PLAIN; data < DATA_COUNT; data++)
    {
      /* C's complex product recovers infinities, where NumPy's does not.  */
      if ((data >= SPECIALS && !is_inexact (dtype))
          || (data == EXTREMES && !reducer->divide)
          || (data == SPECIALS && kind == MORPH_REDUCE_PROD
              && dtype_table[dtype].kind == KIND_COMPLEX))
        continue;
      for (int s = 0; s < COUNT_OF (shapes); s++)
        for (int way = 0; way < 6; way++)
          {
            int rows = shapes[s][0], count = shapes[s][1];
            int cut = way < 2 ? count : 1 + (int)(random_bits () % count);
            struct trial t
                = { kind, dtype, data, rows, count, way % 2, cut, way >= 4 };

            passes &= trial_passes (&t, reducer);
          }
    }
  return passes;
}

static bool
is_promised (enum morph_reducer kind, enum morph_dtype dtype)
{
  if (dtype_is_narrow (dtype))
    return false;
  if (kind == MORPH_REDUCE_MEAN)
    return dtype_table[dtype].kind == KIND_FLOAT
           || dtype_table[dtype].kind == KIND_COMPLEX;
  if (kind >= MORPH_REDUCE_DEVIATION)
    return dtype_table[dtype].kind == KIND_FLOAT;
  if (kind == MORPH_REDUCE_PROD)
    return is_inexact (dtype) || dtype == MORPH_s64 || dtype == MORPH_u64;
  if (dtype == MORPH_bool)
    return kind != MORPH_REDUCE_ARGMAX && kind != MORPH_REDUCE_ARGMIN;
  return dtype_table[dtype].kind != KIND_HALF;
}

int
main (void)
{
  enum cpu_variant best = cpu_variant;
  bool passed = true;

  for (cpu_variant = VARIANT_BASELINE; cpu_variant <= best; cpu_variant++)
    for (enum morph_reducer kind = 0; kind < MORPH_REDUCER_COUNT; kind++)
      for (enum morph_dtype dtype = 0; dtype < MORPH_DTYPE_COUNT; dtype++)
        if (is_promised (kind, dtype) != (reducer_for (kind, dtype) != NULL))
          {
            printf ("FAIL: the table's entry for reducer %d of %s\n", kind,
                    dtype_table[dtype].name);
            passed = false;
          }
        else if (is_promised (kind, dtype))
          passed &= reducer_passes (kind, dtype);
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
