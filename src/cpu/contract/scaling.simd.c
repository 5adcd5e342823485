/* Multiplying a line of numbers by their blocks' scales.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/contract/scaling.h"

#include "core/layout.h"

enum
{
  /* The usual blocks are multiples of this, and need no loop over a tail.  */
  UNIT = 16
};

#define DEFINE_SCALER(name, number)                                            \
  static void name (void *data, int64_t length, const void *factors,           \
                    int64_t phase, int64_t block)                              \
  {                                                                            \
    number *restrict line = data;                                              \
    const number *restrict scales = factors;                                   \
                                                                               \
    if (block == 1)                                                            \
      for (int64_t i = 0; i < length; i++)                                     \
        line[i] *= scales[i];                                                  \
    else if ((length | phase | block) % UNIT == 0)                             \
      for (int64_t i = 0, end = block - phase; i < length; end += block)       \
        {                                                                      \
          typedef number lanes __attribute__ ((vector_size (VECTOR_BYTES),     \
                                               aligned (1), may_alias));       \
          number scale = *scales++;                                            \
          for (int64_t stop = min64 (end, length); i < stop;                   \
               i += sizeof (lanes) / sizeof (number))                          \
            *(lanes *)(line + i) *= scale;                                     \
        }                                                                      \
    else                                                                       \
      for (int64_t start = -phase; start < length; start += block, scales++)   \
        for (int64_t i = max64 (start, 0); i < min64 (start + block, length);  \
             i++)                                                              \
          line[i] *= *scales;                                                  \
  }

DEFINE_SCALER (scale_f32, float)
DEFINE_SCALER (scale_f64, double)
DEFINE_SCALER (scale_u32, uint32_t)
DEFINE_SCALER (scale_u64, uint64_t)

const struct scalers VARIANT (scalers) = { { [MORPH_f32] = scale_f32,
                                             [MORPH_f64] = scale_f64,
                                             [MORPH_u32] = scale_u32,
                                             [MORPH_u64] = scale_u64 } };
