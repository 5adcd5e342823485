/* Sums of booleans and of integers narrower than the 64 bits of their totals.
   The compiler vectorizes these loops.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_REDUCE_NARROW_SUMS_H
#define MORPH_CPU_REDUCE_NARROW_SUMS_H

#include "cpu/reduce/fold.h"

/* Define NAME_along and NAME_across for elements of TYPE, whose values TERM
   gives.  A RUN_TYPE holds the sum of TILE_MAX_COUNT of those.  */
#define DEFINE_NARROW_SUM(name, type, run_type, term)                          \
  typedef type name##_element UNALIGNED;                                       \
  static void add_##name##_along (const struct fold *f)                        \
  {                                                                            \
    uint64_t *total = f->state;                                                \
    for (int64_t r = 0; r < f->rows; r++)                                      \
      {                                                                        \
        const name##_element *x                                                \
            = (const name##_element *)f->tile + r * f->stride;                 \
        run_type run = 0;                                                      \
        for (int64_t i = 0; i < f->count; i++)                                 \
          run += term (x[i]);                                                  \
        total[r] = (f->seen > 0 ? total[r] : 0) + run;                         \
      }                                                                        \
  }                                                                            \
  static void add_##name##_across (const struct fold *given)                   \
  {                                                                            \
    const struct fold f = *given;                                              \
    uint64_t *total = fold_field (&f, 0, sizeof *total);                       \
    const name##_element *x = f.tile;                                          \
    int64_t i = 0;                                                             \
    if (f.seen == 0)                                                           \
      memset (total, 0, f.rows * sizeof *total);                               \
    for (; i + 4 <= f.count; i += 4, x += 4 * f.stride)                        \
      INDEPENDENT for (int64_t r = 0; r < f.rows; r++) total[r]                \
          += (run_type)((run_type)term (x[r]) + term (x[f.stride + r])         \
                        + term (x[2 * f.stride + r])                           \
                        + term (x[3 * f.stride + r]));                         \
    for (; i < f.count; i++, x += f.stride)                                    \
      INDEPENDENT for (int64_t r = 0; r < f.rows; r++) total[r]                \
          += (run_type)term (x[r]);                                            \
  }                                                                            \
  DEFINE_FOLDS (name, sizeof (type), add_##name##_along, add_##name##_across, 0)

#define ITSELF(x) (x)
#define TRUTH(x) ((x) != 0)

DEFINE_NARROW_SUM (truths, uint8_t, uint16_t, TRUTH)
DEFINE_NARROW_SUM (s8, int8_t, int32_t, ITSELF)
DEFINE_NARROW_SUM (u8, uint8_t, int32_t, ITSELF)
DEFINE_NARROW_SUM (s16, int16_t, int32_t, ITSELF)
DEFINE_NARROW_SUM (u16, uint16_t, int32_t, ITSELF)
DEFINE_NARROW_SUM (s32, int32_t, int64_t, ITSELF)
DEFINE_NARROW_SUM (u32, uint32_t, int64_t, ITSELF)

#endif
