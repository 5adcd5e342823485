/* A template: the reducer "integer", which folds 64-bit integers of either sign
   by the includer's OPERATOR, from its IDENTITY.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

typedef uint64_t u64_lanes __attribute__ ((vector_size (VECTOR_BYTES)));

#define JOIN(a, b) ((a)OPERATOR (b))

/* The BYTES at FROM, and then identities.  */
INLINE u64_lanes
load_integers (const void *from, int64_t bytes)
{
  return (u64_lanes)load_first_over (from, bytes, sizeof (uint64_t),
                                     (s32_lanes)(IDENTITY + (u64_lanes){ 0 }));
}

/* Return F's totals, started if nothing has been seen.  */
static inline uint64_t *
open_integers (const struct fold *f)
{
  uint64_t *total = fold_field (f, 0, sizeof *total);

  for (int64_t r = 0, end = f->seen == 0 ? padded_rows (f) : 0; r < end; r++)
    total[r] = IDENTITY;
  return total;
}

static inline void
join_integers (uint64_t *total, u64_lanes terms)
{
  terms = JOIN (terms, load_integers (total, VECTOR_BYTES));
  memcpy (total, &terms, sizeof terms);
}

/* Fold the BYTES of a row from X into one vector.  */
static inline u64_lanes
fold_integer_row (const char *x, int64_t bytes)
{
#define TERM(k) load_integers (x + at + (k)*VECTOR_BYTES, VECTOR_BYTES)
  u64_lanes total = IDENTITY + (u64_lanes){ 0 };
  int64_t at = 0;

  for (; at + 4 * VECTOR_BYTES <= bytes; at += 4 * VECTOR_BYTES)
    total = JOIN (total,
                  JOIN (JOIN (TERM (0), TERM (1)), JOIN (TERM (2), TERM (3))));
  for (; at + VECTOR_BYTES < bytes; at += VECTOR_BYTES)
    total = JOIN (total, TERM (0));
  return JOIN (total, load_integers (x + at, bytes - at));
#undef TERM
}

static void
fold_integers_along (const struct fold *f)
{
  uint64_t *total = open_integers (f);
  int64_t rows = f->rows, step = f->stride * 8, bytes = f->count * 8, r = 0;
  const char *tile = f->tile;

  for (; r + F64_LANES <= rows; r += F64_LANES)
    {
      u64_lanes v[F64_LANES];

      for (int k = 0; k < F64_LANES; k++)
        v[k] = fold_integer_row (tile + (r + k) * step, bytes);
      FOLD_VECTORS (v, F64_LANES, 1, JOIN);
      join_integers (total + r, v[0]);
    }
  for (; r < rows; r++)
    {
      u64_lanes v = fold_integer_row (tile + r * step, bytes);

      FOLD_LANES (v, F64_LANES, 1, JOIN);
      total[r] = JOIN (total[r], v[0]);
    }
}

/* Fold BYTES from AT of LENGTH lines that are STEP bytes apart.  */
INLINE void
fold_integer_run (uint64_t *total, const char *line, int64_t step, int length,
                  int64_t at, int64_t bytes)
{
  u64_lanes run = load_integers (line + at, bytes);

  UNROLLED
  for (int k = 1; k < length; k++)
    run = JOIN (run, load_integers (line + k * step + at, bytes));
  join_integers (total + (at >> 3), run);
}

static void
fold_integers_across (const struct fold *f)
{
  uint64_t *total = open_integers (f);
  int64_t width = f->rows * 8, step = f->stride * 8, count = f->count, i = 0;
  const char *tile = f->tile;

  for (; i + 8 <= count; i += 8)
    EACH_VECTOR (width, fold_integer_run, total, tile + i * step, step, 8);
  for (; i < count; i++)
    EACH_VECTOR (width, fold_integer_run, total, tile + i * step, step, 1);
}

DEFINE_FOLDS_FROM (RAGGED_ROW, integer, 8, fold_integers_along,
                   fold_integers_across, 0)

static void
integer_merge (void *state, const void *later, int64_t rows, int64_t count,
               int64_t seen)
{
  (void)count;
  integer_across (state, later, 0, rows, 1, seen);
}

#define integer_finish finish_words
