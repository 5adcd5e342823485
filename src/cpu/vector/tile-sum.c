/* Sums of tiles.  Runs of up to eight numbers are added in their own precision,
   and then carried wider: f32 in f64, and f64 as a sum and its rounding error.
   A complex number is two PARTS, which are summed apart.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/vector/tile-fold.h"

#include <math.h>

/* The sums of 2, 4 and 8 terms, in pairs.  */
#define ADD_1(term, k) term (k)
#define ADD_2(term, k) (term (k) + term ((k) + 1))
#define ADD_4(term, k) (ADD_2 (term, k) + ADD_2 (term, (k) + 2))
#define ADD_8(term, k) (ADD_4 (term, k) + ADD_4 (term, (k) + 4))
#define ADD_RUN(term, length)                                                  \
  ((length) == 8   ? ADD_8 (term, 0)                                           \
   : (length) == 4 ? ADD_4 (term, 0)                                           \
   : (length) == 2 ? ADD_2 (term, 0)                                           \
                   : ADD_1 (term, 0))

/* Add TERM to SUM, and what that loses to ERROR (Knuth's two-sum).  */
#define CARRY(sum, error, term)                                                \
  do                                                                           \
    {                                                                          \
      __typeof__ (sum) before = (sum), addend = (term);                        \
      __typeof__ (sum) after = before + addend, taken = after - before;        \
      (error) += (before - (after - taken)) + (addend - taken);                \
      (sum) = after;                                                           \
    }                                                                          \
  while (0)

/* The fields of a state.  Only that of f64 has errors.  */
struct sums
{
  double *sum, *error;
};

/* Return F's fields, cleared if nothing has been seen.  */
SPECIALIZED struct sums
open_sums (const struct fold *f, size_t size, int parts)
{
  size_t entry = parts * sizeof (double);
  struct sums s = { fold_field (f, 0, entry), NULL };

  if (size == sizeof (double))
    s.error = fold_field (f, entry, entry);
  if (f->seen == 0)
    {
      memset (s.sum, 0, f->rows * entry);
      if (s.error)
        memset (s.error, 0, f->rows * entry);
    }
  return s;
}

SPECIALIZED void
add_run_across (struct sums s, const void *tile, int64_t stride, int64_t width,
                size_t size, int length)
{
#define F32_TERM(k) ((const any_f32 *)tile)[(k)*stride + r]
#define F64_TERM(k) ((const any_f64 *)tile)[(k)*stride + r]
  INDEPENDENT
  for (int64_t r = 0; r < width; r++)
    if (size == sizeof (float))
      s.sum[r] += ADD_RUN (F32_TERM, length);
    else
      CARRY (s.sum[r], s.error[r], ADD_RUN (F64_TERM, length));
}

SPECIALIZED void
add_across (const struct fold *f, size_t size)
{
  int parts = f->option;
  struct sums s = open_sums (f, size, parts);
  int64_t stride = f->stride * parts, width = f->rows * parts;
  int64_t step = stride * (int64_t)size, i = 0;
  const char *tile = f->tile;

  for (; i + 8 <= f->count; i += 8)
    add_run_across (s, tile + i * step, stride, width, size, 8);
  UNROLLED
  for (int log_length = 2; log_length >= 0; log_length--)
    if (f->count & (1 << log_length))
      {
        add_run_across (s, tile + i * step, stride, width, size,
                        1 << log_length);
        i += 1 << log_length;
      }
}

static void
add_f32_across (const struct fold *f)
{
  add_across (f, sizeof (float));
}

static void
add_f64_across (const struct fold *f)
{
  add_across (f, sizeof (double));
}

static inline f64_lanes
add_halves_widened (f32_lanes v)
{
  return load_widened (&v) + load_widened ((const char *)&v + sizeof v / 2);
}

static void
add_f32_along (const struct fold *f)
{
  int parts = f->option;
  struct sums s = open_sums (f, sizeof (float), parts);
  int64_t count = f->count * parts;

  for (int64_t r = 0; r < f->rows; r++)
    {
      const any_f32 *x = (const any_f32 *)f->tile + r * f->stride * parts;
      f64_lanes sum = { 0 };
      int64_t i = 0;

#define F32_VECTOR(k) load_f32 (x + i + (k)*F32_LANES)
      for (; i + 8 * F32_LANES <= count; i += 8 * F32_LANES)
        sum += add_halves_widened (ADD_8 (F32_VECTOR, 0));
      if (i < count)
        {
          f32_lanes run = (f32_lanes)keep_last (
              (s32_lanes)load_f32 (x + count - F32_LANES),
              count % F32_LANES * sizeof *x);

          for (; i + F32_LANES <= count; i += F32_LANES)
            run += F32_VECTOR (0);
          sum += add_halves_widened (run);
        }
      sum = add_lane_pairs (sum);
      if (parts == 1)
        s.sum[r] += sum[0] + sum[1];
      else
        {
          s.sum[2 * r] += sum[0];
          s.sum[2 * r + 1] += sum[1];
        }
    }
}

static void
add_f64_along (const struct fold *f)
{
  int parts = f->option;
  struct sums s = open_sums (f, sizeof (double), parts);
  int64_t count = f->count * parts;

  for (int64_t r = 0; r < f->rows; r++)
    {
      const any_f64 *x = (const any_f64 *)f->tile + r * f->stride * parts;
      f64_lanes sum = { 0 }, error = { 0 };
      int64_t i = 0;

#define F64_VECTOR(k) load_f64 (x + i + (k)*F64_LANES)
      for (; i + 8 * F64_LANES <= count; i += 8 * F64_LANES)
        CARRY (sum, error, ADD_8 (F64_VECTOR, 0));
      if (i < count)
        {
          f64_lanes run = (f64_lanes)keep_last (
              (s32_lanes)load_f64 (x + count - F64_LANES),
              count % F64_LANES * sizeof *x);

          for (; i + F64_LANES <= count; i += F64_LANES)
            run += F64_VECTOR (0);
          CARRY (sum, error, run);
        }
      sum = add_lane_pairs (sum);
      error = add_lane_pairs (error);
      if (parts == 1)
        {
          s.error[r] += error[0] + error[1];
          CARRY (s.sum[r], s.error[r], sum[0] + sum[1]);
        }
      else
        for (int k = 0; k < 2; k++)
          {
            s.error[2 * r + k] += error[k];
            CARRY (s.sum[2 * r + k], s.error[2 * r + k], sum[k]);
          }
    }
}

SPECIALIZED void
merge_sums (double *restrict sum, const double *restrict later, int64_t rows,
            size_t size, int parts)
{
  double *error = state_field (sum, rows, parts * sizeof *sum);
  const double *later_error = state_field (later, rows, parts * sizeof *sum);

  INDEPENDENT
  for (int64_t r = 0; r < rows * parts; r++)
    if (size == sizeof (float))
      sum[r] += later[r];
    else
      {
        error[r] += later_error[r];
        CARRY (sum[r], error[r], later[r]);
      }
}

SPECIALIZED void
finish_sums (void *restrict out, const double *restrict sum, int64_t rows,
             size_t size, int parts)
{
  const double *error = state_field (sum, rows, parts * sizeof *sum);

  /* An infinite sum leaves an error of NaN.  */
  for (int64_t r = 0; r < rows * parts; r++)
    set_real (out, r, size,
              size == sizeof (float)
                  ? sum[r]
                  : sum[r] + (fabs (error[r]) < INFINITY ? error[r] : 0));
}

#define DEFINE_SUM(dtype, real, size, parts)                                   \
  DEFINE_FOLDS (dtype, size *parts, add_##real##_along, add_##real##_across,   \
                parts)                                                         \
  DEFINE_MERGE (dtype##_merge, merge_sums, size, parts)                        \
  DEFINE_FINISH (dtype##_finish, finish_sums, size, parts)

DEFINE_SUM (f32, f32, 4, 1)
DEFINE_SUM (c32, f32, 4, 2)
DEFINE_SUM (f64, f64, 8, 1)
DEFINE_SUM (c64, f64, 8, 2)

/* Integers wrap, so one reducer serves both signs.  */
#define OPERATOR +
#define IDENTITY 0
#include "cpu/vector/tile-integer-template.h"

const struct reducer_table VARIANT (tile_sums) = { {
    [MORPH_s64] = REDUCER (integer, 8),
    [MORPH_u64] = REDUCER (integer, 8),
    [MORPH_f32] = REDUCER (f32, 8),
    [MORPH_f64] = REDUCER (f64, 16),
    [MORPH_c32] = REDUCER (c32, 16),
    [MORPH_c64] = REDUCER (c64, 32),
} };
