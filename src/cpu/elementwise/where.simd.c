/* Loops that select.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/elementwise/operations.h"

#define WHERE_LOOP(T)                                                          \
  LOOP (where_##T)                                                             \
  {                                                                            \
    for (size_t i = 0; i < count; i += LOOP_PADDING)                           \
      {                                                                        \
        const u8 *mask = OPERAND (u8, as, 0, i);                               \
        const T *b_part = OPERAND (T, bs, 1, i);                               \
        const T *c_part = OPERAND (T, cs, 2, i);                               \
        INDEPENDENT for (size_t j = 0; j < LOOP_PADDING; j++)                  \
        {                                                                      \
          T b = b_part[j], c = c_part[j];                                      \
          ((T *)out + i)[j] = mask[j] ? b : c;                                 \
        }                                                                      \
      }                                                                        \
    return NULL;                                                               \
  }

WHERE_LOOP (u8)
WHERE_LOOP (u16)
WHERE_LOOP (u32)
WHERE_LOOP (u64)
SAME_LOOP (where_s8, where_u8)
SAME_LOOP (where_s16, where_u16)
SAME_LOOP (where_s32, where_u32)
SAME_LOOP (where_s64, where_u64)
SAME_LOOP (where_f32, where_u32)
SAME_LOOP (where_f64, where_u64)
SAME_LOOP (where_c32, where_u64)

#ifdef __AVX512F__
LOOP (where_c64)
{
  for (size_t i = 0; i < count; i += 16)
    {
      __m128i truths = _mm_loadu_epi8 (OPERAND (u8, as, 0, i));
      /* Each truth serves two parts.  */
      u32 mask
          = 3 * _pdep_u32 (_mm_test_epi8_mask (truths, truths), 0x55555555);
      const c64 *b = OPERAND (c64, bs, 1, i), *c = OPERAND (c64, cs, 2, i);
      for (size_t j = 0; j < 16; j += 4, mask >>= 8)
        _mm512_storeu_pd ((c64 *)out + i + j,
                          _mm512_mask_blend_pd ((__mmask8)mask,
                                                _mm512_loadu_pd (c + j),
                                                _mm512_loadu_pd (b + j)));
    }
  return NULL;
}
#else
WHERE_LOOP (c64)
#endif

LOOP (where_bool)
{
  where_u8_loop (count, out, as, bs, cs, uniform);
  for (size_t i = 0; i < count; i++)
    ((u8 *)out)[i] = ((u8 *)out)[i] != 0;
  return NULL;
}
