/* The greatest and least complex elements of tiles, and their places.  The
   order is by real part and then by imaginary part; a number with a part that
   is NaN beats all others, and of equals the first wins.  The least is the
   greatest of the negated numbers.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/reduce/fold.h"

#include <math.h>

enum
{
  /* The separate searches in a long row.  */
  STRANDS = 16,
  /* A fold's option is the size of a part, plus this to seek the least.  */
  LEAST = 1
};

struct leaders
{
  int64_t *place;
  double *real, *imag;
};

static inline struct leaders
leaders_of (const void *state, int64_t rows, int64_t first)
{
  return (struct leaders){ (int64_t *)state + first,
                           (double *)state_field (state, rows, 8) + first,
                           (double *)state_field (state, rows, 16) + first };
}

/* Whether A + Bi displaces an earlier C + Di.  */
static inline bool
beats (double a, double b, double c, double d)
{
  return (bool)!isunordered (c, d)
         & (isunordered (a, b) | (a > c) | ((a == c) & (b > d)));
}

INLINE void
lead_sized_across (const struct fold *f, size_t size)
{
  const struct fold t = *f;
  struct leaders s = leaders_of (t.state, t.state_rows, t.first);
  double sign = t.option & LEAST ? -1 : 1;

  if (t.seen == 0)
    for (int64_t r = 0; r < t.rows; r++)
      {
        s.place[r] = 0;
        s.real[r] = s.imag[r] = -INFINITY;
      }
  for (int64_t i = 0; i < t.count; i++)
    {
      INDEPENDENT
      for (int64_t r = 0; r < t.rows; r++)
        {
          double a = sign * real_at (t.tile, 2 * (i * t.stride + r), size);
          double b = sign * real_at (t.tile, 2 * (i * t.stride + r) + 1, size);
          double c = s.real[r], d = s.imag[r];
          int64_t place = s.place[r];
          bool wins = beats (a, b, c, d);

          s.real[r] = wins ? a : c;
          s.imag[r] = wins ? b : d;
          s.place[r] = wins ? t.seen + i : place;
        }
    }
}

static void
lead_across (const struct fold *f)
{
  if (f->option & sizeof (float))
    lead_sized_across (f, sizeof (float));
  else
    lead_sized_across (f, sizeof (double));
}

/* Let entry K of LATER, which stands for PLACE, challenge entry R of S.  */
static inline void
challenge (struct leaders s, int64_t r, struct leaders later, int64_t k,
           int64_t place)
{
  double a = later.real[k], b = later.imag[k], c = s.real[r], d = s.imag[r];

  if (place < s.place[r] ? !beats (c, d, a, b) : beats (a, b, c, d))
    {
      s.real[r] = a;
      s.imag[r] = b;
      s.place[r] = place;
    }
}

static void
lead_along (const struct fold *f)
{
  struct leaders s = leaders_of (f->state, f->state_rows, 0);
  int64_t size = 2 * (f->option & ~LEAST), whole = f->count / STRANDS;

  for (int64_t r = 0; r < f->rows; r++)
    {
      const char *x = (const char *)f->tile + r * f->stride * size;
      struct
      {
        int64_t place[STRANDS];
        double real[STRANDS], imag[STRANDS];
      } state;
      struct leaders strands = { state.place, state.real, state.imag };
      struct fold part
          = { &state, STRANDS, 0, x, STRANDS, STRANDS, whole, 0, f->option };

      lead_across (&part);
      part.tile = x + whole * STRANDS * size;
      part.rows = f->count % STRANDS;
      part.count = 1;
      part.seen = whole;
      lead_across (&part);
      if (f->seen == 0)
        {
          s.place[r] = 0;
          s.real[r] = s.imag[r] = -INFINITY;
        }
      for (int k = 0; k < STRANDS; k++)
        challenge (s, r, strands, k, f->seen + state.place[k] * STRANDS + k);
    }
}

static void
merge (void *state, const void *later, int64_t rows, int64_t count,
       int64_t seen)
{
  struct leaders next = leaders_of (later, rows, 0);

  (void)count;
  for (int64_t r = 0; r < rows; r++)
    challenge (leaders_of (state, rows, 0), r, next, r, seen + next.place[r]);
}

static void
finish (void *out, const void *state, int64_t rows, size_t size, double sign)
{
  struct leaders s = leaders_of (state, rows, 0);

  for (int64_t r = 0; r < rows; r++)
    {
      set_real (out, 2 * r, size, sign * s.real[r]);
      set_real (out, 2 * r + 1, size, sign * s.imag[r]);
    }
}

#define DEFINE_EXTREME(name, size, least)                                      \
  DEFINE_FOLDS (name, 2 * size, lead_along, lead_across, size + least)         \
  DEFINE_FINISH (name##_finish, finish, size, least ? -1 : 1)

DEFINE_EXTREME (max_c32, 4, 0)
DEFINE_EXTREME (min_c32, 4, LEAST)
DEFINE_EXTREME (max_c64, 8, 0)
DEFINE_EXTREME (min_c64, 8, LEAST)

#define ENTRY(name, finish)                                                    \
  {                                                                            \
    24, name##_along, name##_across, merge, finish, NULL                       \
  }

const struct reducer_grid VARIANT (tile_complex_extremes) = { {
    [MORPH_REDUCE_MAX][MORPH_c32] = ENTRY (max_c32, max_c32_finish),
    [MORPH_REDUCE_MAX][MORPH_c64] = ENTRY (max_c64, max_c64_finish),
    [MORPH_REDUCE_MIN][MORPH_c32] = ENTRY (min_c32, min_c32_finish),
    [MORPH_REDUCE_MIN][MORPH_c64] = ENTRY (min_c64, min_c64_finish),
    [MORPH_REDUCE_ARGMAX][MORPH_c32] = ENTRY (max_c32, finish_words),
    [MORPH_REDUCE_ARGMAX][MORPH_c64] = ENTRY (max_c64, finish_words),
    [MORPH_REDUCE_ARGMIN][MORPH_c32] = ENTRY (min_c32, finish_words),
    [MORPH_REDUCE_ARGMIN][MORPH_c64] = ENTRY (min_c64, finish_words),
} };
