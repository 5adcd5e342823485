/* Sums of tiles.  Runs of up to eight numbers are added in their own precision,
   and then carried wider: f32 in f64, and f64 as a sum and its rounding error.
   A complex number is two PARTS, which are summed apart.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/vector/tile-fold.h"

#include <math.h>

enum
{
  RUN_BYTES = 8 * VECTOR_BYTES
};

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
      memset (s.sum, 0, padded_rows (f) * entry);
      if (s.error)
        memset (s.error, 0, padded_rows (f) * entry);
    }
  return s;
}

/* Add TERMS to the sums from the Ith on.  */
SPECIALIZED void
add_vector (struct sums s, int64_t i, f64_lanes terms, size_t size)
{
  f64_lanes sum = load_f64 (s.sum + i);

  if (size == sizeof (float))
    sum += terms;
  else
    {
      f64_lanes error = load_f64 (s.error + i);
      CARRY (sum, error, terms);
      memcpy (s.error + i, &error, sizeof error);
    }
  memcpy (s.sum + i, &sum, sizeof sum);
}

/* Add BYTES from AT of LENGTH lines that are STEP bytes apart.  */
SPECIALIZED void
add_run_across (struct sums s, const char *line, int64_t step, size_t size,
                int length, int64_t at, int64_t bytes)
{
#define F32_TERM(k) (f32_lanes) load_first (line + (k)*step + at, bytes)
#define F64_TERM(k) (f64_lanes) load_first (line + (k)*step + at, bytes)
  if (size == sizeof (float))
    {
      f32_lanes run = ADD_RUN (F32_TERM, length);
      add_vector (s, at >> 2, widen_half (run, 0), size);
      add_vector (s, (at >> 2) + F64_LANES, widen_half (run, 1), size);
    }
  else
    add_vector (s, at >> 3, ADD_RUN (F64_TERM, length), size);
}

SPECIALIZED void
add_across (const struct fold *f, size_t size)
{
  int parts = f->option;
  struct sums s = open_sums (f, size, parts);
  int64_t step = f->stride * parts * (int64_t)size, count = f->count, i = 0;
  int64_t width = f->rows * parts * (int64_t)size;
  const char *tile = f->tile;

  for (; i + 8 <= count; i += 8)
    EACH_VECTOR (width, add_run_across, s, tile + i * step, step, size, 8);
  UNROLLED
  for (int log_length = 2; log_length >= 0; log_length--)
    if (count & (1 << log_length))
      {
        EACH_VECTOR (width, add_run_across, s, tile + i * step, step, size,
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

/* A row's sum, spread over the lanes.  */
struct partial
{
  f64_lanes sum, error;
};

/* How long a row is: at most a vector, less than a run of them, or any.  */
enum span
{
  ONE_VECTOR,
  ONE_RUN,
  MANY_RUNS
};

static inline f64_lanes
add_halves (f32_lanes v)
{
  return widen_half (v, 0) + widen_half (v, 1);
}

/* Sum the BYTES of a row from X.  */
SPECIALIZED struct partial
add_row (const char *x, int64_t bytes, size_t size, enum span span)
{
#define F32_VECTOR(k) load_f32 (x + at + (k)*VECTOR_BYTES)
#define F64_VECTOR(k) load_f64 (x + at + (k)*VECTOR_BYTES)
  struct partial p = { { 0 }, { 0 } };
  int64_t at = 0, whole = span == ONE_VECTOR ? 0 : bytes & -VECTOR_BYTES;

  for (; span == MANY_RUNS && at + RUN_BYTES <= bytes; at += RUN_BYTES)
    if (size == sizeof (float))
      p.sum += add_halves (ADD_8 (F32_VECTOR, 0));
    else
      CARRY (p.sum, p.error, ADD_8 (F64_VECTOR, 0));

  f32_lanes singles = (f32_lanes)load_first (x + whole, bytes - whole);
  f64_lanes run = (f64_lanes)singles;
  for (; at < whole; at += VECTOR_BYTES)
    if (size == sizeof (float))
      singles += F32_VECTOR (0);
    else
      run += F64_VECTOR (0);

  if (size == sizeof (float))
    run = add_halves (singles);
  if (span != MANY_RUNS)
    p.sum = run;
  else if (size == sizeof (float))
    p.sum += run;
  else
    CARRY (p.sum, p.error, run);
  return p;
}

#define PLUS(a, b) ((a) + (b))

SPECIALIZED void
add_rows (const struct fold *f, size_t size, int parts, enum span span)
{
  struct sums s = open_sums (f, size, parts);
  int64_t step = f->stride * parts * (int64_t)size, rows = f->rows, r = 0;
  int64_t bytes = f->count * parts * (int64_t)size;
  const int group = F64_LANES / parts;
  const char *tile = f->tile;
  bool errs = size == sizeof (double) && span == MANY_RUNS;

  for (; r + group <= rows; r += group)
    {
      f64_lanes sums[F64_LANES], errors[F64_LANES];

      UNROLLED
      for (int k = 0; k < group; k++)
        {
          struct partial p = add_row (tile + (r + k) * step, bytes, size, span);
          sums[k] = p.sum;
          errors[k] = p.error;
        }
      if (errs)
        {
          FOLD_VECTORS (errors, F64_LANES, parts, PLUS);
          errors[0] += load_f64 (s.error + r * parts);
          memcpy (s.error + r * parts, errors, sizeof *errors);
        }
      FOLD_VECTORS (sums, F64_LANES, parts, PLUS);
      add_vector (s, r * parts, sums[0], size);
    }
  for (; r < rows; r++)
    {
      struct partial p = add_row (tile + r * step, bytes, size, span);

      FOLD_LANES (p.sum, F64_LANES, parts, PLUS);
      FOLD_LANES (p.error, F64_LANES, parts, PLUS);
      for (int k = 0; k < parts; k++)
        if (size == sizeof (float))
          s.sum[r * parts + k] += p.sum[k];
        else
          {
            s.error[r * parts + k] += p.error[k];
            CARRY (s.sum[r * parts + k], s.error[r * parts + k], p.sum[k]);
          }
    }
}

SPECIALIZED void
add_along (const struct fold *f, size_t size, int parts)
{
  int64_t bytes = f->count * parts * (int64_t)size;

  if (bytes <= VECTOR_BYTES)
    add_rows (f, size, parts, ONE_VECTOR);
  else if (bytes < RUN_BYTES)
    add_rows (f, size, parts, ONE_RUN);
  else
    add_rows (f, size, parts, MANY_RUNS);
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
  static void add_##dtype##_along (const struct fold *f)                       \
  {                                                                            \
    add_along (f, size, parts);                                                \
  }                                                                            \
  DEFINE_FOLDS_FROM (RAGGED_ROW, dtype, (size) * (parts), add_##dtype##_along, \
                     add_##real##_across, parts)                               \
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
