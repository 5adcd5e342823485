/* Sums of squared distances from the mean, in f64.  Each piece of a row is
   measured from its own mean, and pieces join by the formula of Chan, Golub and
   LeVeque.  Means are kept relative to the row's first element, its origin, so
   an offset that all elements share costs no digits.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/reduce/fold.h"

#include <float.h>

enum
{
  /* Shorter rows are measured several at a time.  */
  LONE_ROW = 256
};

struct spreads
{
  double *origin, *mean, *squares;
};

static inline struct spreads
spreads_of (const void *state, int64_t rows, int64_t first)
{
  return (struct spreads){ (double *)state_field (state, rows, 0) + first,
                           (double *)state_field (state, rows, 8) + first,
                           (double *)state_field (state, rows, 16) + first };
}

/* Return F's fields, started if nothing has been seen.  The rows' first
   elements are STEP apart.  */
INLINE struct spreads
open_spreads (const struct fold *f, int64_t step, size_t size)
{
  const struct fold t = *f;
  struct spreads s = spreads_of (t.state, t.state_rows, t.first);

  if (t.seen == 0)
    {
      INDEPENDENT
      for (int64_t r = 0; r < t.rows; r++)
        {
          s.origin[r] = real_at (t.tile, r * step, size);
          s.mean[r] = s.squares[r] = 0;
        }
      for (int64_t r = t.rows; r % F64_LANES != 0; r++)
        s.origin[r] = s.mean[r] = s.squares[r] = 0;
    }
  return s;
}

/* Join to the MEAN and SQUARES of SEEN elements those of a piece that makes up
   SHARE of the two together.  */
#define JOIN(mean, squares, piece_mean, piece_squares, share, seen)            \
  do                                                                           \
    {                                                                          \
      __typeof__ (mean) distance = (piece_mean) - (mean);                      \
      (mean) += distance * (share);                                            \
      (squares)                                                                \
          += (piece_squares) + distance * (distance * ((share) * (seen)));     \
    }                                                                          \
  while (0)

static inline void
join (struct spreads s, int64_t r, double mean, double squares, double share,
      double seen)
{
  JOIN (s.mean[r], s.squares[r], mean, squares, share, seen);
}

static inline void
join_lanes (struct spreads s, int64_t r, f64_lanes mean, f64_lanes squares,
            double share, double seen)
{
  f64_lanes all_mean = load_f64 (s.mean + r);
  f64_lanes all_squares = load_f64 (s.squares + r);

  JOIN (all_mean, all_squares, mean, squares, share, seen);
  memcpy (s.mean + r, &all_mean, sizeof mean);
  memcpy (s.squares + r, &all_squares, sizeof squares);
}

/* The elements at X that fill BYTES as doubles.  */
INLINE f64_lanes
load_reals (const char *x, int64_t bytes, size_t size)
{
  if (size == sizeof (double))
    return (f64_lanes)load_first (x, bytes);
  if (__builtin_constant_p (bytes))
    return load_widened (x);
  return widen_half ((f32_lanes)load_first (x, bytes / 2), 0);
}

/* Join LENGTH lines, STEP bytes apart, to the BYTES from AT of each field.  */
INLINE void
join_run (struct spreads s, const char *line, int64_t step, size_t size,
          int length, double share, double seen, int64_t at, int64_t bytes)
{
  int64_t r = at >> 3;
  f64_lanes origin = load_f64 (s.origin + r), x[8];
  f64_lanes mean = { 0 }, squares = { 0 };

  UNROLLED
  for (int k = 0; k < length; k++)
    {
      x[k] = load_reals (line + k * step + r * size, bytes, size) - origin;
      mean = k == 0 ? x[0] : mean + x[k];
    }
  mean /= (double)length;
  UNROLLED
  for (int k = 0; k < length; k++)
    squares += (x[k] - mean) * (x[k] - mean);
  join_lanes (s, r, mean, squares, share, seen);
}

INLINE void
join_run_across (struct spreads s, const struct fold *f, int64_t start,
                 size_t size, int length)
{
  double seen = f->seen + start, share = length / (seen + length);
  int64_t step = f->stride * (int64_t)size;
  const char *line = (const char *)f->tile + start * step;

  EACH_VECTOR (f->rows * 8, join_run, s, line, step, size, length, share, seen);
}

INLINE void
join_across (const struct fold *f, size_t size)
{
  struct spreads s = open_spreads (f, 1, size);
  int64_t i = 0;

  for (; i + 8 <= f->count; i += 8)
    join_run_across (s, f, i, size, 8);
  for (; i + 2 <= f->count; i += 2)
    join_run_across (s, f, i, size, 2);
  if (i < f->count)
    join_run_across (s, f, i, size, 1);
}

struct distances
{
  double sum, squares;
};

/* Sum the distances of COUNT elements from CENTRE, and their squares.  */
INLINE struct distances
measure (const char *x, int64_t count, double centre, size_t size)
{
#define DISTANCES(i)                                                           \
  ((size == sizeof (float) ? load_widened : load_f64) (x + (i)*size) - centre)
  f64_lanes end = (f64_lanes)keep_last (
      (s32_lanes)DISTANCES (count - F64_LANES), count % F64_LANES * 8);
  f64_lanes sum[4] = { end }, squares[4] = { end * end };
  int64_t i = 0;

  for (; i + 4 * F64_LANES <= count; i += 4 * F64_LANES)
    {
      UNROLLED
      for (int k = 0; k < 4; k++)
        {
          f64_lanes d = DISTANCES (i + k * F64_LANES);
          sum[k] += d;
          squares[k] += d * d;
        }
    }
  for (; i + F64_LANES <= count; i += F64_LANES)
    {
      f64_lanes d = DISTANCES (i);
      sum[0] += d;
      squares[0] += d * d;
    }
  return (struct distances){ add_lanes ((sum[0] + sum[1]) + (sum[2] + sum[3])),
                             add_lanes ((squares[0] + squares[1])
                                        + (squares[2] + squares[3])) };
}

#define PLUS(a, b) ((a) + (b))
#define EACH_ROW UNROLLED for (int k = 0; k < F64_LANES; k++)

/* Like measure, with a lane of the results for each of ROWS and CENTRES.  */
INLINE void
measure_rows (f64_lanes *sum, f64_lanes *squares, const char *const *rows,
              int64_t count, const double *centres, size_t size)
{
#define ROW_DISTANCES(i)                                                       \
  (load_reals (rows[k] + (i)*size, VECTOR_BYTES, size) - centres[k])
  f64_lanes sums[F64_LANES], each[F64_LANES];

  EACH_ROW
  {
    sums[k] = (f64_lanes)keep_last (
        (s32_lanes)ROW_DISTANCES (count - F64_LANES), count % F64_LANES * 8);
    each[k] = sums[k] * sums[k];
  }
  for (int64_t i = 0; i + F64_LANES <= count; i += F64_LANES)
    EACH_ROW
    {
      f64_lanes d = ROW_DISTANCES (i);
      sums[k] += d;
      each[k] += d * d;
    }
  FOLD_VECTORS (sums, F64_LANES, 1, PLUS);
  FOLD_VECTORS (each, F64_LANES, 1, PLUS);
  *sum = sums[0];
  *squares = each[0];
}

/* Like join_along, for a vector of rows at a time.  */
INLINE void
join_rows_together (const struct fold *given, size_t size)
{
  const struct fold f = *given;
  struct spreads s = open_spreads (&f, f.stride, size);
  double seen = f.seen, share = f.count / (seen + f.count);
  double weight = 1.0 / f.count;

  for (int64_t r = 0; r < f.rows; r += F64_LANES)
    {
      const char *rows[F64_LANES];
      double centres[F64_LANES];
      f64_lanes sum, squares;

      /* The last row fills the lanes that are left over.  */
      EACH_ROW
      {
        rows[k] = (const char *)f.tile
                  + (r + k < f.rows ? r + k : f.rows - 1) * f.stride
                        * (int64_t)size;
        centres[k] = real_at (rows[k], 0, size);
      }
      if (size == sizeof (double))
        {
          measure_rows (&sum, &squares, rows, f.count, centres, size);
          EACH_ROW centres[k] += sum[k] * weight;
        }
      measure_rows (&sum, &squares, rows, f.count, centres, size);

      f64_lanes offset = sum * weight, excess = sum * offset;
      if (size == sizeof (double))
        excess = (f64_lanes)((s64_lanes)excess & ~(excess > DBL_MAX));
      squares -= excess;
      squares = (f64_lanes)((s64_lanes)squares & ~(squares < 0));
      join_lanes (s, r, (load_f64 (centres) - load_f64 (s.origin + r)) + offset,
                  squares, share, seen);
    }
}

INLINE void
join_along (const struct fold *f, size_t size)
{
  struct spreads s = open_spreads (f, f->stride, size);
  double seen = f->seen, share = f->count / (seen + f->count);
  double weight = 1.0 / f->count;

  for (int64_t r = 0; r < f->rows; r++)
    {
      const char *x = (const char *)f->tile + r * f->stride * (int64_t)size;
      double centre = real_at (x, 0, size);

      /* Measuring from an element, not the mean, loses at most a factor of
         TILE_MAX_COUNT in precision, which f32 data has to spare in f64.  */
      if (size == sizeof (double))
        centre += measure (x, f->count, centre, size).sum * weight;

      struct distances d = measure (x, f->count, centre, size);
      double offset = d.sum * weight, excess = d.sum * offset;

      /* Squares that overflow give infinity, not NaN.  */
      if (size == sizeof (double) && excess > DBL_MAX)
        excess = 0;
      d.squares -= excess;
      join (s, r, (centre - s.origin[r]) + offset,
            d.squares < 0 ? 0 : d.squares, share, seen);
    }
}

static void
merge (void *state, const void *later, int64_t rows, int64_t count,
       int64_t seen)
{
  struct spreads s = spreads_of (state, rows, 0);
  struct spreads next = spreads_of (later, rows, 0);
  double share = (double)count / (seen + count);

  INDEPENDENT
  for (int64_t r = 0; r < rows; r++)
    join (s, r, (next.origin[r] - s.origin[r]) + next.mean[r], next.squares[r],
          share, seen);
}

INLINE void
finish (void *restrict out, const void *state, int64_t rows, size_t size)
{
  const double *squares = spreads_of (state, rows, 0).squares;

  for (int64_t r = 0; r < rows; r++)
    set_real (out, r, size, squares[r]);
}

#define DEFINE_DEVIATION(dtype, size)                                          \
  static void join_##dtype##_along (const struct fold *f)                      \
  {                                                                            \
    if (f->count < LONE_ROW)                                                   \
      join_rows_together (f, size);                                            \
    else                                                                       \
      join_along (f, size);                                                    \
  }                                                                            \
  static void join_##dtype##_across (const struct fold *f)                     \
  {                                                                            \
    join_across (f, size);                                                     \
  }                                                                            \
  DEFINE_FOLDS (dtype, size, join_##dtype##_along, join_##dtype##_across, 0)   \
  DEFINE_FINISH (dtype##_finish, finish, size)

DEFINE_DEVIATION (f32, 4)
DEFINE_DEVIATION (f64, 8)

const struct reducer_table VARIANT (tile_deviations) = { {
    [MORPH_f32] = { 24, f32_along, f32_across, merge, f32_finish, NULL },
    [MORPH_f64] = { 24, f64_along, f64_across, merge, f64_finish, NULL },
} };
