/* Means, root mean squares, variances and standard deviations, which overflow
   or vanish only if their results do.

   A quick reducer does the work.  If a tile takes a row's total out of the
   range in which that is exact enough, the row is done again in long double,
   from a copy of the state before.  A total that a double cannot hold is kept
   aside, and NaN in the quick state says so.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/reduce/fold.h"

#include <math.h>

/* What a total is the sum of.  */
enum terms
{
  ELEMENTS,
  SQUARES,
  DEVIATIONS
};

/* The state is the quick reducer's, then its copy, then the wide totals.  Each
   of the PARTS of a row is an entry of their fields.  */
struct form
{
  enum terms terms;
  enum morph_dtype dtype;
  size_t size; /* Of a part.  */
  int parts;
};

/* Only deviations have a MEAN, which is measured from their ORIGIN.  */
struct wide
{
  long double total, origin, mean;
};

#define QUICK_SIZE(terms, size, parts)                                         \
  ((terms) == DEVIATIONS ? 24 : 2 * (size) * (parts))

INLINE size_t
quick_size (struct form form)
{
  return QUICK_SIZE (form.terms, form.size, form.parts);
}

INLINE const struct reducer *
quick (struct form form)
{
  return &(form.terms == ELEMENTS  ? &VARIANT (tile_sums)
           : form.terms == SQUARES ? &VARIANT (tile_squares)
                                   : &VARIANT (tile_deviations))
              ->of[form.dtype];
}

/* Deviations of f32 are computed in f64 throughout.  */
INLINE bool
is_safe (struct form form)
{
  return form.terms == DEVIATIONS && form.size == sizeof (float);
}

/* Field NUMBER of a quick state: sums and errors; or origins, means and
   squares.  */
INLINE double *
field (struct form form, const void *state, int64_t rows, int number)
{
  return state_field (state, rows, number * form.parts * sizeof (double));
}

INLINE struct wide *
wides (struct form form, const void *state, int64_t rows)
{
  return state_field (state, rows, 2 * quick_size (form));
}

INLINE double
total_at (struct form form, const void *state, int64_t rows, int64_t entry)
{
  if (form.terms == DEVIATIONS)
    return field (form, state, rows, 2)[entry];
  if (form.size == sizeof (float))
    return field (form, state, rows, 0)[entry];
  return field (form, state, rows, 0)[entry]
         + field (form, state, rows, 1)[entry];
}

/* Whether ENTRY, of COUNT elements, has neither overflowed nor lost digits to
   subnormal squares.  Elements that differ from a sizable origin have none.  */
INLINE bool
is_in_range (struct form form, const void *state, int64_t rows, int64_t entry,
             int64_t count)
{
  double total = total_at (form, state, rows, entry);
  double least = count * (form.size == sizeof (float) ? 0x1p-124 : 0x1p-1020);
  bool sizable = form.terms == ELEMENTS || total >= least;

  if (form.terms == DEVIATIONS)
    sizable |= fabs (field (form, state, rows, 0)[entry]) >= 0x1p-400;
  return sizable & (fabs (total) <= 0x1p1000);
}

INLINE bool
are_in_range (struct form form, const void *state, int64_t rows, int64_t count)
{
  int64_t outside = 0;

  if (rows * form.parts == 1)
    return is_in_range (form, state, 1, 0, count);
  for (int64_t entry = 0; entry < rows * form.parts; entry++)
    outside |= !is_in_range (form, state, rows, entry, count);
  return !outside;
}

/* ENTRY of STATE, whose quick fields are those of FIELDS.  */
static struct wide
get_wide (struct form form, const void *state, const void *fields, int64_t rows,
          int64_t entry)
{
  double total = total_at (form, fields, rows, entry);

  if (isnan (total))
    return wides (form, state, rows)[entry];
  if (form.terms != DEVIATIONS)
    return (struct wide){ total, 0, 0 };
  return (struct wide){ total, field (form, fields, rows, 0)[entry],
                        field (form, fields, rows, 1)[entry] };
}

static void
set_wide (struct form form, void *state, int64_t rows, int64_t entry,
          int64_t count, struct wide w)
{
  double *total
      = field (form, state, rows, form.terms == DEVIATIONS ? 2 : 0) + entry;

  *total = (double)w.total;
  if (form.terms == DEVIATIONS)
    {
      field (form, state, rows, 0)[entry] = (double)w.origin;
      field (form, state, rows, 1)[entry] = (double)w.mean;
    }
  else if (form.size == sizeof (double))
    field (form, state, rows, 1)[entry] = (double)(w.total - *total);
  if (w.total != 0 && !is_in_range (form, state, rows, entry, count))
    {
      *total = NAN;
      wides (form, state, rows)[entry] = w;
    }
}

/* Join A, of SEEN elements, to B, of COUNT.  */
static struct wide
join (struct form form, struct wide a, int64_t seen, struct wide b,
      int64_t count)
{
  if (seen == 0)
    return b;
  a.total += b.total;
  if (form.terms == DEVIATIONS)
    {
      long double gap = (b.origin - a.origin) + (b.mean - a.mean);
      long double shift = gap * count / (seen + count);

      a.mean += shift;
      a.total += gap * shift * seen;
    }
  return a;
}

/* The total of COUNT parts of elements that are STEP parts apart from X.  */
static struct wide
measure (struct form form, const char *x, int64_t step, int64_t count)
{
  struct wide w = { 0, 0, 0 };
  double unbounded = 0;

  /* Some processors are very slow with long doubles that are not finite.  */
  for (int64_t i = 0; i < count && !isnan (unbounded); i++)
    {
      double each = real_at (x, i * step, form.size);
      if (!isfinite (each))
        unbounded += form.terms == ELEMENTS  ? each
                     : form.terms == SQUARES ? each * each
                                             : NAN;
    }
  if (unbounded != 0)
    return (struct wide){ unbounded, 0, 0 };

  if (form.terms == DEVIATIONS)
    {
      w.origin = real_at (x, 0, form.size);
      for (int64_t i = 0; i < count; i++)
        w.mean += real_at (x, i * step, form.size) - w.origin;
      w.mean /= count;
    }
  for (int64_t i = 0; i < count; i++)
    {
      long double each = real_at (x, i * step, form.size) - w.origin - w.mean;
      w.total += form.terms == ELEMENTS ? each : each * each;
    }
  return w;
}

/* The union of the bits of COUNT runs of BYTES, which are STEP bytes apart.  */
static s32_lanes
any_bits (const char *x, int64_t step, int64_t count, int64_t bytes)
{
  s32_lanes bits = { 0 };

#define ADD_BITS(from, at, length) bits |= load_first ((from) + (at), length)
  for (int64_t i = 0; i < count; i++)
    EACH_VECTOR (bytes, ADD_BITS, x + i * step);
  return bits;
}

/* Whether row R of F's real tile has only zeros.  ACROSS it, a vector of rows
   is read at once, and BITS keeps that from row *FIRST for the next call.  */
static bool
is_zero_row (const struct fold *f, int64_t size, bool across, int64_t r,
             s32_lanes *bits, int64_t *first)
{
  const char *tile = f->tile;
  int64_t lanes = VECTOR_BYTES / size;
  bool zero = true;

  if (!across)
    {
      *bits = any_bits (tile + r * f->stride * size, 0, 1, f->count * size);
      for (int64_t lane = 0; lane < lanes; lane++)
        zero &= real_at (bits, lane, size) == 0;
      return zero;
    }
  if (*first < 0 || r >= *first + lanes)
    {
      *first = r;
      *bits = any_bits (tile + r * size, f->stride * size, f->count,
                        (f->rows - r < lanes ? f->rows - r : lanes) * size);
    }
  return real_at (bits, r - *first, size) == 0;
}

static __attribute__ ((noinline)) void
fold_again (struct form form, const struct fold *f, bool across)
{
  const void *before = state_field (f->state, f->rows, quick_size (form));
  int64_t count = f->seen + f->count, first = -1;
  s32_lanes bits = { 0 };

  for (int64_t entry = 0; entry < f->rows * form.parts; entry++)
    {
      int64_t r = entry / form.parts;

      /* Rows of zeros are common, and have lost nothing.  */
      if (is_in_range (form, f->state, f->rows, entry, count)
          || (form.terms != ELEMENTS
              && total_at (form, f->state, f->rows, entry) == 0
              && field (form, f->state, f->rows, 0)[entry] == 0
              && is_zero_row (f, form.size, across, r, &bits, &first)))
        continue;

      struct wide w = { 0, 0, 0 };
      if (f->seen > 0)
        w = get_wide (form, f->state, before, f->rows, entry);
      if (isnan (w.total))
        continue;

      int64_t start
          = across ? entry : r * f->stride * form.parts + entry % form.parts;
      struct wide piece
          = measure (form, (const char *)f->tile + start * (int64_t)form.size,
                     (across ? f->stride : 1) * form.parts, f->count);
      set_wide (form, f->state, f->rows, entry, count,
                join (form, w, f->seen, piece, f->count));
    }
}

INLINE void *
copy_quick (struct form form, void *state, int64_t rows)
{
  char *copy = state_field (state, rows, quick_size (form));

  return memcpy (copy, state, copy - (char *)state);
}

INLINE void
fold (struct form form, bool across, void *state, const void *tile,
      int64_t stride, int64_t rows, int64_t count, int64_t seen)
{
  if (seen > 0 && !is_safe (form))
    copy_quick (form, state, rows);
  (across ? quick (form)->across : quick (form)->along) (state, tile, stride,
                                                         rows, count, seen);
  if (!is_safe (form) && !are_in_range (form, state, rows, seen + count))
    fold_again (
        form,
        &(struct fold){ state, rows, 0, tile, stride, rows, count, seen, 0 },
        across);
}

INLINE void
merge (struct form form, void *state, const void *later, int64_t rows,
       int64_t count, int64_t seen)
{
  const void *before = copy_quick (form, state, rows);

  quick (form)->merge (state, later, rows, count, seen);
  if (is_safe (form) || are_in_range (form, state, rows, seen + count))
    return;
  for (int64_t entry = 0; entry < rows * form.parts; entry++)
    if (!is_in_range (form, state, rows, entry, seen + count))
      set_wide (form, state, rows, entry, seen + count,
                join (form, get_wide (form, state, before, rows, entry), seen,
                      get_wide (form, later, later, rows, entry), count));
}

INLINE void
divide_by (struct form form, bool root, void *restrict out,
           const void *restrict state, int64_t rows,
           const void *restrict divisors, int64_t step)
{
#define DIVISOR real_at (divisors, entry / form.parts * step, form.size)
  int64_t aside = 0;

  for (int64_t entry = 0; entry < rows * form.parts; entry++)
    {
      double total = total_at (form, state, rows, entry);
      double quotient = total / DIVISOR;

      set_real (out, entry, form.size, root ? sqrt (quotient) : quotient);
      aside |= total != total;
    }
  for (int64_t entry = 0; aside && !is_safe (form) && entry < rows * form.parts;
       entry++)
    if (isnan (total_at (form, state, rows, entry)))
      {
        long double quotient = wides (form, state, rows)[entry].total / DIVISOR;
        set_real (out, entry, form.size,
                  (double)(root ? sqrtl (quotient) : quotient));
      }
}

#define DEFINE_DIVIDE(name, form, root)                                        \
  static void name (void *out, const void *state, int64_t rows,                \
                    const void *divisors, bool uniform)                        \
  {                                                                            \
    if (rows == 1)                                                             \
      divide_by (form, root, out, state, 1, divisors, 0);                      \
    else if (uniform)                                                          \
      divide_by (form, root, out, state, rows, divisors, 0);                   \
    else                                                                       \
      divide_by (form, root, out, state, rows, divisors, 1);                   \
  }

#define DEFINE_FOLD(name, form, across)                                        \
  static void name (void *state, const void *tile, int64_t stride,             \
                    int64_t rows, int64_t count, int64_t seen)                 \
  {                                                                            \
    fold (form, across, state, tile, stride, rows, count, seen);               \
  }

#define DEFINE_TOTAL(name, terms, dtype, size, parts)                          \
  static const struct form name = { terms, MORPH_##dtype, size, parts };       \
  enum                                                                         \
  {                                                                            \
    name##_size                                                                \
    = 2 * QUICK_SIZE (terms, size, parts) + (parts) * sizeof (struct wide)     \
  };                                                                           \
  DEFINE_FOLD (name##_along, name, false)                                      \
  DEFINE_FOLD (name##_across, name, true)                                      \
  static void name##_merge (void *state, const void *later, int64_t rows,      \
                            int64_t count, int64_t seen)                       \
  {                                                                            \
    merge (name, state, later, rows, count, seen);                             \
  }

#define DEFINE_MEAN(dtype, size, parts)                                        \
  DEFINE_TOTAL (sum_##dtype, ELEMENTS, dtype, size, parts)                     \
  DEFINE_DIVIDE (MEAN_##dtype, sum_##dtype, false)

#define DEFINE_MOMENTS(dtype, size)                                            \
  DEFINE_MEAN (dtype, size, 1)                                                 \
  DEFINE_TOTAL (squares_##dtype, SQUARES, dtype, size, 1)                      \
  DEFINE_TOTAL (deviations_##dtype, DEVIATIONS, dtype, size, 1)                \
  DEFINE_DIVIDE (RMS_##dtype, squares_##dtype, true)                           \
  DEFINE_DIVIDE (VARIANCE_##dtype, deviations_##dtype, false)                  \
  DEFINE_DIVIDE (STD_##dtype, deviations_##dtype, true)

DEFINE_MOMENTS (f32, 4)
DEFINE_MOMENTS (f64, 8)
DEFINE_MEAN (c32, 4, 2)
DEFINE_MEAN (c64, 8, 2)

#define ENTRY(reducer, total, dtype)                                           \
  [MORPH_REDUCE_##reducer][MORPH_##dtype]                                      \
      = { .state_size = total##_##dtype##_size,                                \
          .along = total##_##dtype##_along,                                    \
          .across = total##_##dtype##_across,                                  \
          .merge = total##_##dtype##_merge,                                    \
          .divide = reducer##_##dtype }
#define REAL_ENTRIES(reducer, total)                                           \
  ENTRY (reducer, total, f32), ENTRY (reducer, total, f64)

const struct reducer_grid VARIANT (tile_moments) = { {
    REAL_ENTRIES (MEAN, sum),
    ENTRY (MEAN, sum, c32),
    ENTRY (MEAN, sum, c64),
    REAL_ENTRIES (RMS, squares),
    REAL_ENTRIES (VARIANCE, deviations),
    REAL_ENTRIES (STD, deviations),
} };
