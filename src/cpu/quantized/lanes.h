/* The vector operations that quantized blocks are decoded with.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_QUANTIZED_LANES_H
#define MORPH_CPU_QUANTIZED_LANES_H

#include "cpu/elementwise/halves.h"
#include "cpu/maths/lanes.h"
#include "cpu/simd/lanes.h"

INLINE f32_lanes
to_floats (s32_lanes x)
{
  return __builtin_convertvector(x, f32_lanes);
}

INLINE float
sum_of_lanes (f32_lanes x)
{
  typedef float quarter __attribute__ ((vector_size (16)));
  quarter parts[F32_LANES / 4], sum;

  memcpy (parts, &x, sizeof x);
  sum = parts[0];
  for (int i = 1; i < F32_LANES / 4; i++)
    sum += parts[i];
  return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

/* The little-endian f16 at FROM, in every lane.  */
INLINE f32_lanes
splat_half (const uint8_t *from)
{
#ifdef __AVX2__
  int16_t bits;
  memcpy (&bits, from, sizeof bits);
#endif
#if defined __AVX512F__
  return _mm512_cvtph_ps (_mm256_set1_epi16 (bits));
#elif defined __AVX2__
  return _mm256_cvtph_ps (_mm_set1_epi16 (bits));
#else
  return lanes_splat_f32 (widen_f16 (from[0] | (uint32_t)from[1] << 8));
#endif
}

#if defined __SSE2__ && !defined __AVX2__
/* Four bytes, each repeated to fill a lane.  */
INLINE __m128i
repeated_bytes (const uint8_t *from)
{
  __m128i x = _mm_loadu_si32 (from);
  x = _mm_unpacklo_epi8 (x, x);
  return _mm_unpacklo_epi16 (x, x);
}
#endif

/* A byte in each lane.  */
INLINE s32_lanes
load_unsigned (const uint8_t *from)
{
#if defined __AVX512F__
  return (s32_lanes)_mm512_cvtepu8_epi32 (_mm_loadu_si128 ((const void *)from));
#elif defined __AVX2__
  return (s32_lanes)_mm256_cvtepu8_epi32 (_mm_loadl_epi64 ((const void *)from));
#elif defined __SSE2__
  return (s32_lanes)_mm_srli_epi32 (repeated_bytes (from), 24);
#else
  return (s32_lanes){ from[0], from[1], from[2], from[3] };
#endif
}

INLINE s32_lanes
load_signed (const uint8_t *from)
{
#if defined __AVX512F__
  return (s32_lanes)_mm512_cvtepi8_epi32 (_mm_loadu_si128 ((const void *)from));
#elif defined __AVX2__
  return (s32_lanes)_mm256_cvtepi8_epi32 (_mm_loadl_epi64 ((const void *)from));
#elif defined __SSE2__
  return (s32_lanes)_mm_srai_epi32 (repeated_bytes (from), 24);
#else
  return (load_unsigned (from) ^ 128) - 128;
#endif
}

/* The nibbles of F32_LANES / 2 bytes, each byte's high one first, in the low
   bits of the lanes.  */
INLINE s32_lanes
load_nibble_pairs (const uint8_t *from)
{
#if defined __AVX2__
  __m128i x = F32_LANES == 16 ? _mm_loadl_epi64 ((const void *)from)
                              : _mm_loadu_si32 (from);
  x = _mm_unpacklo_epi8 (_mm_srli_epi16 (x, 4), x);
  return load_unsigned ((const uint8_t *)&x);
#else
  return (s32_lanes){ from[0] >> 4, from[0], from[1] >> 4, from[1] };
#endif
}

/* CODES, plus 16 in each lane whose bit is set in the bytes at FROM, counting
   from bit FIRST.  */
INLINE s32_lanes
with_fifth_bits (s32_lanes codes, const uint8_t *from, int first)
{
#if defined __AVX512F__
  uint16_t bits;
  memcpy (&bits, from + first / 8, sizeof bits);
  return (s32_lanes)_mm512_mask_or_epi32 ((__m512i)codes, bits, (__m512i)codes,
                                          _mm512_set1_epi32 (16));
#else
  s32_lanes masks;
  UNROLLED
  for (int i = 0; i < F32_LANES; i++)
    masks[i] = 1 << (first % 8 + i);
  return codes | (((masks & from[first / 8]) == masks) & 16);
#endif
}

/* SCALE times those of the 16 LEVELS that the low four bits of CODES number. */
INLINE f32_lanes
scaled_levels (const float *levels, f32_lanes scale, s32_lanes codes)
{
#if defined __AVX512F__
  return _mm512_permutexvar_ps ((__m512i)codes,
                                scale * lanes_load_f32 (levels));
#elif defined __AVX2__
  return scale * lanes_lookup_f32 (levels, (lanes_u32)codes);
#else
  codes &= 15;
  return scale
         * (f32_lanes){ levels[codes[0]], levels[codes[1]], levels[codes[2]],
                        levels[codes[3]] };
#endif
}

#endif
