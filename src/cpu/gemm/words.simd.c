/* The vector code with which gemm_integers puts several terms in a word.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/gemm/words.h"

#include "cpu/simd/ragged.h"

static void
write_pairs (void *to, const void *from, int64_t count, enum morph_dtype dtype)
{
  int16_t *restrict terms = to;

  memset (terms + ((count - 1) & -VECTOR_BYTES / 2), 0, VECTOR_BYTES);
  if (dtype == MORPH_s16)
    memcpy (to, from, 2 * count);
  else if (dtype == MORPH_s8)
    for (int64_t p = 0; p < count; p++)
      terms[p] = (int16_t)((const int8_t *)from)[p];
  else
    for (int64_t p = 0; p < count; p++)
      terms[p] = ((const uint8_t *)from)[p];
}

#if VECTOR_BYTES > 16
static uint32_t
write_quads (void *to, const void *from, int64_t count, bool is_signed,
             bool flips)
{
  const s32_lanes zero = { 0 }, high_bits = zero + (int32_t)0x80808080;
  s32_lanes flip = flips ? high_bits : zero;
  s32_lanes bias = is_signed ? high_bits : zero;
  s64_lanes sums = { 0 };
  int64_t p = 0, total = 0;

  for (; p < count; p += VECTOR_BYTES)
    {
      const char *next = (const char *)from + p;
      s32_lanes terms = flip
                        ^ (count - p >= VECTOR_BYTES
                               ? (s32_lanes)load_f32 (next)
                               : load_first_over (next, count - p, 1, flip));
      memcpy ((char *)to + p, &terms, sizeof terms);
      sums += (s64_lanes)INTRINSIC (sad_epu8) (
          (__typeof__ (INTRINSIC (set1_epi8) (0)))(terms ^ bias),
          INTRINSIC (set1_epi8) (0));
    }
  for (int i = 0; i < F64_LANES; i++)
    total += sums[i];
  return (uint32_t)(is_signed ? total - 128 * p : total);
}
#else
#define write_quads NULL
#endif

static void
offset (const struct gemm *block, const uint32_t *rows, const uint32_t *columns)
{
  typedef uint32_t any_u32 UNALIGNED;
  int64_t n = block->n;

  for (int64_t i = 0; i < block->m; i++)
    {
      any_u32 *restrict c = (any_u32 *)block->c + i * block->c_row;
      uint32_t row = rows[i];
      for (int64_t j = 0; j < n; j++)
        c[j] += row + columns[j];
    }
}

const struct word_writers VARIANT (word_writers)
    = { write_pairs, write_quads, offset };
