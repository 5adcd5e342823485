/* The greatest and least real elements of tiles, and their places.

   All are searches for the greatest key: an element with some bits flipped.
   Flipping a float's sign or all of an integer's bits reverses the order, and
   flipping the top bit orders unsigned integers as signed ones.  NaN beats
   every number, and of equals the first wins.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/reduce/fold.h"

#include <math.h>

enum
{
  /* The lines searched between updates of the places.  */
  PLACE_RUN = 16
};

/* The number of the first byte of MASK, a comparison's result, that is set; or
   VECTOR_BYTES.  */
static inline int
first_set_byte (s32_lanes mask)
{
#if VECTOR_BYTES == 64
  uint64_t bits = _mm512_movepi8_mask ((__m512i)mask);
  return bits ? __builtin_ctzll (bits) : 64;
#elif VECTOR_BYTES == 32
  return __builtin_ctzll ((uint32_t)_mm256_movemask_epi8 ((__m256i)mask)
                          | UINT64_C (1) << 32);
#elif defined __SSE2__
  return __builtin_ctz (_mm_movemask_epi8 ((__m128i)mask) | 1 << 16);
#else
  int i = 0;
  while (i < VECTOR_BYTES && !((const char *)&mask)[i])
    i++;
  return i;
#endif
}

#define KIND s8
#define KEY int8_t
#define BITS int8_t
#include "cpu/reduce/extreme.template.h"

#define KIND s16
#define KEY int16_t
#define BITS int16_t
#include "cpu/reduce/extreme.template.h"

#define KIND s32
#define KEY int32_t
#define BITS int32_t
#define LANES F32_LANES
#include "cpu/reduce/extreme.template.h"

#define KIND s64
#define KEY int64_t
#define BITS int64_t
#define LANES F64_LANES
#include "cpu/reduce/extreme.template.h"

#define KIND f32
#define KEY float
#define BITS int32_t
#define LANES F32_LANES
#define SUFFIX ps
#include "cpu/reduce/extreme.template.h"

#define KIND f64
#define KEY double
#define BITS int64_t
#define LANES F64_LANES
#define SUFFIX pd
#include "cpu/reduce/extreme.template.h"

/* X (dtype, kind of key, size, flip for the greatest, flip for the least).  */
#define EACH_DTYPE(X)                                                          \
  X (s8, s8, 1, 0, -1)                                                         \
  X (s16, s16, 2, 0, -1)                                                       \
  X (s32, s32, 4, 0, -1)                                                       \
  X (s64, s64, 8, 0, -1)                                                       \
  X (u8, s8, 1, INT8_MIN, INT8_MAX)                                            \
  X (u16, s16, 2, INT16_MIN, INT16_MAX)                                        \
  X (u32, s32, 4, INT32_MIN, INT32_MAX)                                        \
  X (u64, s64, 8, INT64_MIN, INT64_MAX)                                        \
  X (f32, f32, 4, 0, INT32_MIN)                                                \
  X (f64, f64, 8, 0, INT64_MIN)

#define DEFINE_DIRECTION(name, kind, size, flip)                               \
  DEFINE_FOLDS_FROM (size < 4 ? LONG_ROW : RAGGED_ROW, name, size,             \
                     best_along_##kind, best_across_##kind, flip)              \
  DEFINE_FINISH (name##_finish, flip_all_##kind, flip)                         \
  DEFINE_FOLDS_FROM (size < 4 ? LONG_ROW : 2 * RAGGED_ROW - 1, arg##name,      \
                     size, place_along_##kind, place_across_##kind, flip)

#define DEFINE_EXTREMES(dtype, kind, size, greatest, least)                    \
  DEFINE_DIRECTION (max_##dtype, kind, size, greatest)                         \
  DEFINE_DIRECTION (min_##dtype, kind, size, least)

EACH_DTYPE (DEFINE_EXTREMES)

/* Booleans are folded as bytes, of which any but zero is true.  */
static void
finish_booleans (uint8_t *restrict out, const int8_t *restrict best,
                 int64_t rows, int8_t key_of_zero)
{
  for (int64_t r = 0; r < rows; r++)
    out[r] = best[r] != key_of_zero;
}

DEFINE_FINISH (finish_any, finish_booleans, INT8_MIN)
DEFINE_FINISH (finish_all, finish_booleans, INT8_MAX)

/* The state of 16 rows has room for a whole vector of keys.  */
#define KEY_ROOM(size) ((size) < 4 ? 4 : (size))
#define BEST(name, kind, size, finish)                                         \
  {                                                                            \
    KEY_ROOM (size), name##_along, name##_across, merge_best_##kind, finish,   \
        NULL                                                                   \
  }
#define PLACE(name, kind, size)                                                \
  {                                                                            \
    8 + KEY_ROOM (size), name##_along, name##_across, merge_place_##kind,      \
        finish_words, NULL                                                     \
  }
#define ENTRIES(dtype, kind, size, greatest, least)                            \
  [MORPH_REDUCE_MAX][MORPH_##dtype] = BEST (max_##dtype, kind, size,           \
                                            max_##dtype##_finish),             \
  [MORPH_REDUCE_MIN][MORPH_##dtype]                                            \
      = BEST (min_##dtype, kind, size, min_##dtype##_finish),                  \
  [MORPH_REDUCE_ARGMAX][MORPH_##dtype] = PLACE (argmax_##dtype, kind, size),   \
  [MORPH_REDUCE_ARGMIN][MORPH_##dtype] = PLACE (argmin_##dtype, kind, size),

const struct reducer_grid VARIANT (tile_extremes)
    = { { [MORPH_REDUCE_MAX][MORPH_bool] = BEST (max_u8, s8, 1, finish_any),
          [MORPH_REDUCE_MIN][MORPH_bool] = BEST (min_u8, s8, 1, finish_all),
          EACH_DTYPE (ENTRIES) } };
