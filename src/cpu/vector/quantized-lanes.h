/* The vector operations that quantized blocks are decoded with.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_VECTOR_QUANTIZED_LANES_H
#define MORPH_CPU_VECTOR_QUANTIZED_LANES_H

#include "cpu/variant.h"
#include "cpu/vector/loops/halves.h"

#include <stdint.h>
#include <string.h>
#ifdef __SSE2__
#include <immintrin.h>
#endif

#define ALWAYS_INLINE static inline __attribute__ ((always_inline))
#define UNROLLED _Pragma ("GCC unroll 8")

enum
{
  LANES = VECTOR_BYTES / 4
};

typedef float floats __attribute__ ((vector_size (VECTOR_BYTES)));
typedef int32_t ints __attribute__ ((vector_size (VECTOR_BYTES)));

ALWAYS_INLINE floats
load_floats (const float *from)
{
  floats x;
  memcpy (&x, from, sizeof x);
  return x;
}

ALWAYS_INLINE void
store_floats (float *to, floats x)
{
  memcpy (to, &x, sizeof x);
}

ALWAYS_INLINE floats
splat (float x)
{
  /* Unlike an addition, this keeps -0.  */
  return x - (floats){ 0 };
}

ALWAYS_INLINE floats
to_floats (ints x)
{
  return __builtin_convertvector(x, floats);
}

/* A B + C, with one rounding or with two.  */
ALWAYS_INLINE floats
multiply_add (floats a, floats b, floats c)
{
#if defined __AVX512F__
  return _mm512_fmadd_ps (a, b, c);
#elif defined __AVX2__
  return _mm256_fmadd_ps (a, b, c);
#else
  return a * b + c;
#endif
}

ALWAYS_INLINE float
sum_of_lanes (floats x)
{
  typedef float quarter __attribute__ ((vector_size (16)));
  quarter parts[LANES / 4], sum;

  memcpy (parts, &x, sizeof x);
  sum = parts[0];
  for (int i = 1; i < LANES / 4; i++)
    sum += parts[i];
  return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

/* The little-endian f16 at FROM, in every lane.  */
ALWAYS_INLINE floats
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
  return splat (widen_f16 (from[0] | (uint32_t)from[1] << 8));
#endif
}

#if defined __SSE2__ && !defined __AVX2__
/* Four bytes, each repeated to fill a lane.  */
ALWAYS_INLINE __m128i
repeated_bytes (const uint8_t *from)
{
  __m128i x = _mm_loadu_si32 (from);
  x = _mm_unpacklo_epi8 (x, x);
  return _mm_unpacklo_epi16 (x, x);
}
#endif

/* A byte in each lane.  */
ALWAYS_INLINE ints
load_unsigned (const uint8_t *from)
{
#if defined __AVX512F__
  return (ints)_mm512_cvtepu8_epi32 (_mm_loadu_si128 ((const void *)from));
#elif defined __AVX2__
  return (ints)_mm256_cvtepu8_epi32 (_mm_loadl_epi64 ((const void *)from));
#elif defined __SSE2__
  return (ints)_mm_srli_epi32 (repeated_bytes (from), 24);
#else
  return (ints){ from[0], from[1], from[2], from[3] };
#endif
}

ALWAYS_INLINE ints
load_signed (const uint8_t *from)
{
#if defined __AVX512F__
  return (ints)_mm512_cvtepi8_epi32 (_mm_loadu_si128 ((const void *)from));
#elif defined __AVX2__
  return (ints)_mm256_cvtepi8_epi32 (_mm_loadl_epi64 ((const void *)from));
#elif defined __SSE2__
  return (ints)_mm_srai_epi32 (repeated_bytes (from), 24);
#else
  return (load_unsigned (from) ^ 128) - 128;
#endif
}

/* The nibbles of LANES / 2 bytes, each byte's high one first, in the low bits
   of the lanes.  */
ALWAYS_INLINE ints
load_nibble_pairs (const uint8_t *from)
{
#if defined __AVX2__
  __m128i x = LANES == 16 ? _mm_loadl_epi64 ((const void *)from)
                          : _mm_loadu_si32 (from);
  x = _mm_unpacklo_epi8 (_mm_srli_epi16 (x, 4), x);
  return load_unsigned ((const uint8_t *)&x);
#else
  return (ints){ from[0] >> 4, from[0], from[1] >> 4, from[1] };
#endif
}

/* CODES, plus 16 in each lane whose bit is set in the bytes at FROM, counting
   from bit FIRST.  */
ALWAYS_INLINE ints
with_fifth_bits (ints codes, const uint8_t *from, int first)
{
#if defined __AVX512F__
  uint16_t bits;
  memcpy (&bits, from + first / 8, sizeof bits);
  return (ints)_mm512_mask_or_epi32 ((__m512i)codes, bits, (__m512i)codes,
                                     _mm512_set1_epi32 (16));
#else
  ints masks;
  UNROLLED
  for (int i = 0; i < LANES; i++)
    masks[i] = 1 << (first % 8 + i);
  return codes | (((masks & from[first / 8]) == masks) & 16);
#endif
}

/* SCALE times those of the 16 LEVELS that the low four bits of CODES number. */
ALWAYS_INLINE floats
scaled_levels (const float *levels, floats scale, ints codes)
{
#if defined __AVX512F__
  return _mm512_permutexvar_ps ((__m512i)codes, scale * load_floats (levels));
#elif defined __AVX2__
  return scale
         * _mm256_blendv_ps (
             _mm256_permutevar8x32_ps (load_floats (levels), (__m256i)codes),
             _mm256_permutevar8x32_ps (load_floats (levels + 8),
                                       (__m256i)codes),
             (__m256)(codes << 28));
#else
  codes &= 15;
  return scale
         * (floats){ levels[codes[0]], levels[codes[1]], levels[codes[2]],
                     levels[codes[3]] };
#endif
}

#endif
