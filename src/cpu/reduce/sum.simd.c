/* Sums of tiles, or of their SQUARES.  Runs of up to 16 numbers are added in
   their own precision, and then carried wider: f32 in f64, and f64 as a sum and
   its rounding error. A complex number is two PARTS, which are summed apart.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/reduce/fold.h"
#include "cpu/reduce/narrow-sums.h"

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

/* V, of elements of SIZE, as terms of a sum.  */
INLINE s32_lanes
terms_of (s32_lanes v, size_t size, bool squares)
{
  return !squares                 ? v
         : size == sizeof (float) ? (s32_lanes)((f32_lanes)v * (f32_lanes)v)
                                  : (s32_lanes)((f64_lanes)v * (f64_lanes)v);
}

#define LOAD_TERMS(from, bytes)                                                \
  terms_of (load_first (from, bytes), size, squares)

/* The fields of a state.  Only that of f64 has errors.  */
struct sums
{
  double *sum, *error;
};

/* Return F's fields, cleared if nothing has been seen.  */
INLINE struct sums
open_sums (const struct fold *f, size_t size, int parts)
{
  size_t entry = parts * sizeof (double);
  struct sums s = { fold_field (f, 0, entry), fold_field (f, 0, entry) };

  if (size == sizeof (double))
    s.error = fold_field (f, entry, entry);
  if (f->seen == 0)
    {
      memset (s.sum, 0, padded_rows (f) * entry);
      if (size == sizeof (double))
        memset (s.error, 0, padded_rows (f) * entry);
    }
  return s;
}

/* Add TERMS to the sums from the Ith on.  */
INLINE void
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
INLINE void
add_run_across (struct sums s, const char *line, int64_t step, size_t size,
                bool squares, int length, int64_t at, int64_t bytes)
{
#define F32_TERM(k) (f32_lanes) LOAD_TERMS (line + (k)*step + at, bytes)
#define F64_TERM(k) (f64_lanes) LOAD_TERMS (line + (k)*step + at, bytes)
  if (size == sizeof (float))
    {
      f32_lanes run = ADD_RUN (F32_TERM, length);
      add_vector (s, at >> 2, widen_half (run, 0), size);
      add_vector (s, (at >> 2) + F64_LANES, widen_half (run, 1), size);
    }
  else
    add_vector (s, at >> 3, ADD_RUN (F64_TERM, length), size);
}

INLINE void
add_across (const struct fold *f, size_t size, bool squares)
{
  int parts = f->option;
  struct sums s = open_sums (f, size, parts);
  int64_t step = f->stride * parts * (int64_t)size, count = f->count, i = 0;
  int64_t width = f->rows * parts * (int64_t)size;
  const char *tile = f->tile;

  for (; i + 8 <= count; i += 8)
    EACH_VECTOR (width, add_run_across, s, tile + i * step, step, size, squares,
                 8);
  UNROLLED
  for (int log_length = 2; log_length >= 0; log_length--)
    if (count & (1 << log_length))
      {
        EACH_VECTOR (width, add_run_across, s, tile + i * step, step, size,
                     squares, 1 << log_length);
        i += 1 << log_length;
      }
}

static void
add_f32_across (const struct fold *f)
{
  add_across (f, sizeof (float), false);
}

static void
add_f64_across (const struct fold *f)
{
  add_across (f, sizeof (double), false);
}

#define PLUS(a, b) ((a) + (b))

/* Add RUN, a vector of elements of SIZE, to the lanes of SUM and ERROR.  */
INLINE void
carry_run (f64_lanes *sum, f64_lanes *error, s32_lanes run, size_t size,
           bool first)
{
  f64_lanes terms
      = size == sizeof (float)
            ? widen_half ((f32_lanes)run, 0) + widen_half ((f32_lanes)run, 1)
            : (f64_lanes)run;

  if (first)
    *sum = terms;
  else if (size == sizeof (float))
    *sum += terms;
  else
    CARRY (*sum, *error, terms);
}

/* Sum each of GROUP rows of BYTES, which are STEP apart from X, into the lanes
   of its SUMS and ERRORS.  If BRIEF, they are shorter than a run.  */
INLINE void
add_lanes_of_rows (f64_lanes *sums, f64_lanes *errors, const char *x,
                   int64_t step, int64_t bytes, int group, size_t size,
                   bool squares, bool brief)
{
#define EACH_ROW UNROLLED for (int k = 0; k < group; k++)
#define VECTOR(i)                                                              \
  LOAD_TERMS (x + k * step + at + (i)*VECTOR_BYTES, VECTOR_BYTES)
#define F32_VECTOR(i) (f32_lanes) VECTOR (i)
#define F64_VECTOR(i) (f64_lanes) VECTOR (i)
  int64_t at = 0, whole = bytes & -VECTOR_BYTES;
  s32_lanes runs[F64_LANES];

  EACH_ROW sums[k] = errors[k] = (f64_lanes){ 0 };
  for (; !brief && at + RUN_BYTES <= bytes; at += RUN_BYTES)
    EACH_ROW carry_run (&sums[k], &errors[k],
                        size == sizeof (float)
                            ? (s32_lanes)ADD_8 (F32_VECTOR, 0)
                            : (s32_lanes)ADD_8 (F64_VECTOR, 0),
                        size, false);

  EACH_ROW runs[k] = LOAD_TERMS (x + k * step + whole, bytes - whole);
  for (; at < whole; at += VECTOR_BYTES)
    EACH_ROW runs[k] = size == sizeof (float)
                           ? (s32_lanes)((f32_lanes)runs[k] + F32_VECTOR (0))
                           : (s32_lanes)((f64_lanes)runs[k] + F64_VECTOR (0));
  EACH_ROW carry_run (&sums[k], &errors[k], runs[k], size, brief);
}

/* Add F's rows, side by side if they are short.  */
INLINE void
add_rows (const struct fold *f, size_t size, int parts, bool squares,
          bool brief)
{
  struct sums s = open_sums (f, size, parts);
  int64_t step = f->stride * parts * (int64_t)size, rows = f->rows, r = 0;
  int64_t bytes = f->count * parts * (int64_t)size;
  const int group = F64_LANES / parts;
  const char *tile = f->tile;
  f64_lanes sums[F64_LANES], errors[F64_LANES];

  for (; r + group <= rows && bytes < 4 * RUN_BYTES; r += group)
    {
      add_lanes_of_rows (sums, errors, tile + r * step, step, bytes, group,
                         size, squares, brief);
      if (size == sizeof (double) && !brief)
        {
          FOLD_VECTORS (errors, F64_LANES, parts, PLUS);
          f64_lanes error = errors[0] + load_f64 (s.error + r * parts);
          memcpy (s.error + r * parts, &error, sizeof error);
        }
      FOLD_VECTORS (sums, F64_LANES, parts, PLUS);
      add_vector (s, r * parts, sums[0], size);
    }
  for (; r < rows; r++)
    {
      f64_lanes sum, error;

      add_lanes_of_rows (&sum, &error, tile + r * step, 0, bytes, 1, size,
                         squares, brief);
      FOLD_LANES (sum, F64_LANES, parts, PLUS);
      FOLD_LANES (error, F64_LANES, parts, PLUS);
      for (int k = 0; k < parts; k++)
        if (size == sizeof (float))
          s.sum[r * parts + k] += sum[k];
        else
          {
            s.error[r * parts + k] += error[k];
            CARRY (s.sum[r * parts + k], s.error[r * parts + k], sum[k]);
          }
    }
}

/* Add F's rows of f32, each of which fits in a vector and so is one run.  */
INLINE void
add_f32_vectors (const struct fold *f, int parts, bool squares)
{
  const size_t size = sizeof (float);
  struct sums s = open_sums (f, size, parts);
  int64_t step = f->stride * parts * 4, bytes = f->count * parts * 4, r = 0;
  const int group = F32_LANES / parts;
  const char *tile = f->tile;

  for (int64_t rows = f->rows; r + group <= rows; r += group)
    {
      f32_lanes runs[F32_LANES];

      EACH_ROW runs[k] = (f32_lanes)LOAD_TERMS (tile + (r + k) * step, bytes);
      FOLD_VECTORS (runs, F32_LANES, parts, PLUS);
      add_vector (s, r * parts, widen_half (runs[0], 0), sizeof (float));
      add_vector (s, r * parts + F64_LANES, widen_half (runs[0], 1),
                  sizeof (float));
    }
  for (; r < f->rows; r++)
    {
      f32_lanes run = (f32_lanes)LOAD_TERMS (tile + r * step, bytes);

      FOLD_LANES (run, F32_LANES, parts, PLUS);
      for (int k = 0; k < parts; k++)
        s.sum[r * parts + k] += run[k];
    }
}

INLINE void
add_along (const struct fold *f, size_t size, int parts, bool squares)
{
  int64_t bytes = f->count * parts * (int64_t)size;

  if (size == sizeof (float) && bytes <= VECTOR_BYTES)
    add_f32_vectors (f, parts, squares);
  else if (bytes < RUN_BYTES)
    add_rows (f, size, parts, squares, true);
  else
    add_rows (f, size, parts, squares, false);
}

INLINE void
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

INLINE void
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
    add_along (f, size, parts, false);                                         \
  }                                                                            \
  DEFINE_FOLDS_FROM (RAGGED_ROW, dtype, (size) * (parts), add_##dtype##_along, \
                     add_##real##_across, parts)                               \
  DEFINE_MERGE (dtype##_merge, merge_sums, size, parts)                        \
  DEFINE_FINISH (dtype##_finish, finish_sums, size, parts)

DEFINE_SUM (f32, f32, 4, 1)
DEFINE_SUM (c32, f32, 4, 2)
DEFINE_SUM (f64, f64, 8, 1)
DEFINE_SUM (c64, f64, 8, 2)

#define DEFINE_SQUARES(dtype, size)                                            \
  static void square_##dtype##_along (const struct fold *f)                    \
  {                                                                            \
    add_along (f, size, 1, true);                                              \
  }                                                                            \
  static void square_##dtype##_across (const struct fold *f)                   \
  {                                                                            \
    add_across (f, size, true);                                                \
  }                                                                            \
  DEFINE_FOLDS_FROM (RAGGED_ROW, squares_##dtype, size,                        \
                     square_##dtype##_along, square_##dtype##_across, 1)

DEFINE_SQUARES (f32, 4)
DEFINE_SQUARES (f64, 8)

const struct reducer_table VARIANT (tile_squares) = { {
    [MORPH_f32]
    = { 8, squares_f32_along, squares_f32_across, f32_merge, f32_finish, NULL },
    [MORPH_f64] = { 16, squares_f64_along, squares_f64_across, f64_merge,
                    f64_finish, NULL },
} };

/* Integers wrap, so one reducer serves both signs.  */
#define OPERATOR +
#define IDENTITY 0
#include "cpu/reduce/integer.template.h"

#define NARROW_SUM(name)                                                       \
  {                                                                            \
    8, name##_along, name##_across, integer_merge, integer_finish, NULL        \
  }

const struct reducer_table VARIANT (tile_sums) = { {
    [MORPH_bool] = NARROW_SUM (truths),
    [MORPH_s8] = NARROW_SUM (s8),
    [MORPH_u8] = NARROW_SUM (u8),
    [MORPH_s16] = NARROW_SUM (s16),
    [MORPH_u16] = NARROW_SUM (u16),
    [MORPH_s32] = NARROW_SUM (s32),
    [MORPH_u32] = NARROW_SUM (u32),
    [MORPH_s64] = REDUCER (integer, 8),
    [MORPH_u64] = REDUCER (integer, 8),
    [MORPH_f32] = REDUCER (f32, 8),
    [MORPH_f64] = REDUCER (f64, 16),
    [MORPH_c32] = REDUCER (c32, 16),
    [MORPH_c64] = REDUCER (c64, 32),
} };
