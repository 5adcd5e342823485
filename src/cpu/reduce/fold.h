/* The frame that the reducers share.

   A state is a few arrays, its fields, with an entry for each row.  A reducer
   folds a tile into it in two ways: ACROSS, with a row in each vector lane, and
   ALONG rows that are long enough to repay it.  Short rows are transposed and
   folded across.  No bit of a row's result depends on the other rows.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_REDUCE_FOLD_H
#define MORPH_CPU_REDUCE_FOLD_H

#include "cpu/simd/ragged.h"
#include "cpu/tiles/tables.h"

enum
{
  /* The least count that is folded along; and the same for a reducer that reads
     parts of vectors and finishes several rows together.  */
  LONG_ROW = 32,
  RAGGED_ROW = HAS_PARTIAL_LOADS ? 5 : 16
};

/* The arguments of a reduce_function.  The tile's rows are those from FIRST of
   the state's STATE_ROWS.  OPTION is the reducer's own.  */
struct fold
{
  void *state;
  int64_t state_rows, first;
  const void *tile;
  int64_t stride, rows, count, seen;
  uint64_t option;
};

typedef void (*fold_function) (const struct fold *);

/* The field of a STATE of ROWS rows that follows BEFORE bytes of each row.  */
static inline void *
state_field (const void *state, int64_t rows, size_t before)
{
  return (char *)state + ((rows + 15) & -16) * before;
}

/* Likewise, from the entry of F's first row, where an entry has SIZE bytes.  */
static inline void *
fold_field (const struct fold *f, size_t before, size_t size)
{
  return (char *)state_field (f->state, f->state_rows, before)
         + f->first * size;
}

/* F's rows and the padding after them, which whole vectors may work on.  */
static inline int64_t
padded_rows (const struct fold *f)
{
  return (f->rows + 15) & -16;
}

/* Element I of floats or doubles, as SIZE says.  */
INLINE double
real_at (const void *reals, int64_t i, size_t size)
{
  return size == sizeof (float) ? ((const any_f32 *)reals)[i]
                                : ((const any_f64 *)reals)[i];
}

INLINE void
set_real (void *reals, int64_t i, size_t size, double value)
{
  if (size == sizeof (float))
    ((any_f32 *)reals)[i] = (float)value;
  else
    ((any_f64 *)reals)[i] = value;
}

/* Fold F's short rows, of elements of SIZE bytes, by ACROSS.  */
static __attribute__ ((noinline, unused)) void
fold_short_rows (const struct fold *f, int64_t size, fold_function across)
{
  _Alignas(64) char block[LONG_ROW * 512];
  struct fold part = *f;

  part.tile = block;
  part.stride = (f->count <= LONG_ROW / 4 ? 2048 : 512) >> __builtin_ctz (size);
  for (; part.first < f->rows; part.first += part.stride)
    {
      int64_t left = f->rows - part.first;

      part.rows = left < part.stride ? left : part.stride;
      tile_copy_for (size) (block, 1, part.stride,
                            (const char *)f->tile
                                + part.first * f->stride * size,
                            f->stride, 1, part.rows, f->count);
      across (&part);
    }
}

/* The finish of a reducer whose first field, of 64 bits, is its result.  */
static inline void
finish_words (void *out, const void *state, int64_t rows, int64_t seen)
{
  (void)seen;
  memcpy (out, state, rows * sizeof (uint64_t));
}

/* Define the reduce_functions NAME_along and NAME_across, for elements of SIZE
   bytes, from the fold_functions ALONG and ACROSS.  ALONG is given rows of
   LONG_ROW elements or more, or of LEAST.  */
#define DEFINE_FOLDS(name, size, along, across, option)                        \
  DEFINE_FOLDS_FROM (LONG_ROW, name, size, along, across, option)
#define DEFINE_FOLDS_FROM(least, name, size, along, across, option)            \
  static void name##_along (void *state, const void *tile, int64_t stride,     \
                            int64_t rows, int64_t count, int64_t seen)         \
  {                                                                            \
    struct fold f                                                              \
        = { state, rows, 0, tile, stride, rows, count, seen, option };         \
    if (count < (least))                                                       \
      fold_short_rows (&f, size, across);                                      \
    else                                                                       \
      along (&f);                                                              \
  }                                                                            \
  static void name##_across (void *state, const void *tile, int64_t stride,    \
                             int64_t rows, int64_t count, int64_t seen)        \
  {                                                                            \
    struct fold f                                                              \
        = { state, rows, 0, tile, stride, rows, count, seen, option };         \
    across (&f);                                                               \
  }

/* Define NAME, a reducer's merge or finish, as a call of a more general BODY
   with further arguments.  */
#define DEFINE_MERGE(name, body, ...)                                          \
  static void name (void *state, const void *later, int64_t rows,              \
                    int64_t count, int64_t seen)                               \
  {                                                                            \
    (void)count, (void)seen;                                                   \
    body (state, later, rows, __VA_ARGS__);                                    \
  }
#define DEFINE_FINISH(name, body, ...)                                         \
  static void name (void *out, const void *state, int64_t rows, int64_t seen)  \
  {                                                                            \
    (void)seen;                                                                \
    body (out, state, rows, __VA_ARGS__);                                      \
  }

/* The struct reducer of the four functions whose names begin with NAME.  */
#define REDUCER(name, state_size)                                              \
  {                                                                            \
    state_size, name##_along, name##_across, name##_merge, name##_finish, NULL \
  }

#endif
