/* A template: the reducer "integer", which folds 64-bit integers of either sign
   by the includer's OPERATOR, from its IDENTITY.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

static void
fold_integers_along (const struct fold *f)
{
  uint64_t *total = f->state;

  for (int64_t r = 0; r < f->rows; r++)
    {
      const any_u64 *x = (const any_u64 *)f->tile + r * f->stride;
      uint64_t value = f->seen > 0 ? total[r] : IDENTITY;

      for (int64_t i = 0; i < f->count; i++)
        value = value OPERATOR x[i];
      total[r] = value;
    }
}

static void
fold_integers_across (const struct fold *f)
{
  uint64_t *total = fold_field (f, 0, sizeof *total);
  int64_t rows = f->rows, stride = f->stride, i = 0;
  const any_u64 *x = f->tile;

  if (f->seen == 0)
    {
      memcpy (total, x, rows * sizeof *total);
      i = 1;
    }
  for (; i + 4 <= f->count; i += 4)
    {
      const any_u64 *y = x + i * stride;

      INDEPENDENT
      for (int64_t r = 0; r < rows; r++)
        total[r] = total[r] OPERATOR y[r] OPERATOR y[stride + r] OPERATOR
            y[2 * stride + r] OPERATOR y[3 * stride + r];
    }
  for (; i < f->count; i++)
    {
      INDEPENDENT
      for (int64_t r = 0; r < rows; r++)
        total[r] = total[r] OPERATOR x[i * stride + r];
    }
}

DEFINE_FOLDS (integer, 8, fold_integers_along, fold_integers_across, 0)

static void
integer_merge (void *state, const void *later, int64_t rows, int64_t count,
               int64_t seen)
{
  (void)count;
  integer_across (state, later, 0, rows, 1, seen);
}

#define integer_finish finish_words
