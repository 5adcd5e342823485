/* The vector operations that quantized blocks are decoded with.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_QUANTIZED_LANES_H
#define MORPH_CPU_QUANTIZED_LANES_H

#include "cpu/elementwise/halves.h"
#include "cpu/maths/lanes.h"
#include "cpu/simd/ragged.h"

INLINE f32_lanes
to_floats (s32_lanes x)
{
  return __builtin_convertvector(x, f32_lanes);
}

/* The sum of the lanes of each of the four vectors X, which are overwritten, in
   a quarter of the result.  */
INLINE f32_lanes
sums_of_lanes (f32_lanes *x)
{
#define PLUS(a, b) ((a) + (b))
  FOLD_VECTORS_AT (F32_LANES / 2, x, F32_LANES, F32_LANES / 4, PLUS)
  FOLD_VECTORS_AT (F32_LANES / 4, x, F32_LANES, F32_LANES / 4, PLUS)
  if (F32_LANES > 8)
    x[0] += SWAP_LANES (x[0], F32_LANES, 2);
  if (F32_LANES > 4)
    x[0] += SWAP_LANES (x[0], F32_LANES, 1);
#undef PLUS
  return x[0];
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
load_signed (const void *from)
{
#if defined __AVX512F__
  return (s32_lanes)_mm512_cvtepi8_epi32 (_mm_loadu_si128 (from));
#elif defined __AVX2__
  return (s32_lanes)_mm256_cvtepi8_epi32 (_mm_loadl_epi64 (from));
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

/* The codes of a group of 32 elements, in bytes, and the same four at a time.
 */
typedef int8_t group_bytes __attribute__ ((vector_size (32)));
typedef uint32_t group_words __attribute__ ((vector_size (32)));

/* The COUNT bits from bit FIRST of each of 32 bytes at FROM, moved to bit TO.
 */
INLINE group_bytes
bit_fields (const uint8_t *from, int first, int count, int to)
{
  group_words x;

  memcpy (&x, from, sizeof x);
  x = first > to ? x >> (first - to) : x << (to - first);
  return (group_bytes)(x & 0x01010101U * (((1U << count) - 1) << to));
}

/* The low nibbles of 16 bytes at FROM, and then the high ones.  */
INLINE group_bytes
split_nibbles (const uint8_t *from)
{
  group_words x;

#ifdef __AVX2__
  x = (group_words)_mm256_broadcastsi128_si256 (
      _mm_loadu_si128 ((const void *)from));
#else
  memcpy (&x, from, 16);
  memcpy ((char *)&x + 16, from, 16);
#endif
  return (group_bytes)(x >> (group_words){ 0, 0, 0, 0, 4, 4, 4, 4 }
                       & 0x0f0f0f0f);
}

/* CODES, plus 16 in each whose bit is set in the four bytes at FROM.  */
INLINE group_bytes
with_fifth_bits (group_bytes codes, const uint8_t *from)
{
#ifdef __AVX512F__
  uint32_t bits;
  memcpy (&bits, from, sizeof bits);
  return (group_bytes)_mm256_mask_add_epi8 (
      (__m256i)codes, bits, (__m256i)codes, _mm256_set1_epi8 (16));
#else
  typedef uint64_t octets __attribute__ ((vector_size (32)));
  const uint64_t ones = 0x0101010101010101;
  group_bytes masks = (group_bytes)((octets){ 0 } + 0x8040201008040201);
#ifdef __AVX2__
  group_bytes bits = (group_bytes)_mm256_shuffle_epi8 (
      _mm256_broadcastd_epi32 (_mm_loadu_si32 (from)),
      (__m256i)((octets){ 0, 1, 2, 3 } * ones));
#else
  group_bytes bits = (group_bytes)(octets){ from[0] * ones, from[1] * ones,
                                            from[2] * ones, from[3] * ones };
#endif
  return codes | (((bits & masks) == masks) & 16);
#endif
}

/* Those of the 16 LEVELS that CODES number.  */
INLINE group_bytes
look_up_bytes (const int8_t *levels, group_bytes codes)
{
#ifdef __AVX2__
  return (group_bytes)_mm256_shuffle_epi8 (
      _mm256_broadcastsi128_si256 (_mm_loadu_si128 ((const void *)levels)),
      (__m256i)codes);
#else
  for (int i = 0; i < 32; i++)
    codes[i] = levels[codes[i]];
  return codes;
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
