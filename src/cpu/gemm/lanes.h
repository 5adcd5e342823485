/* Vectors as plain bits, and moving only their first few bytes.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_GEMM_LANES_H
#define MORPH_CPU_GEMM_LANES_H

#include "cpu/simd/variant.h"

#include <stdint.h>
#include <string.h>

#if VECTOR_BYTES > 16
#include <immintrin.h>
#endif

typedef int32_t words __attribute__ ((vector_size (VECTOR_BYTES)));

INLINE words
load_whole (const void *from)
{
  words value;
  memcpy (&value, from, sizeof value);
  return value;
}

INLINE void
store_whole (void *to, words value)
{
  memcpy (to, &value, sizeof value);
}

/* A `prefix' stands for a vector's first BYTES, a multiple of 4.  A load gives
   zeros after them.  */

#if VECTOR_BYTES == 64

typedef __mmask16 prefix;

INLINE prefix
make_prefix (int64_t bytes)
{
  return (prefix)((1U << (bytes / 4)) - 1);
}

INLINE words
load_prefix (const void *from, prefix part)
{
  return (words)_mm512_maskz_loadu_epi32 (part, from);
}

INLINE void
store_prefix (void *to, words value, prefix part)
{
  _mm512_mask_storeu_epi32 (to, part, (__m512i)value);
}

#elif VECTOR_BYTES == 32

typedef __m256i prefix;

INLINE prefix
make_prefix (int64_t bytes)
{
  return (prefix)((words){ 0, 4, 8, 12, 16, 20, 24, 28 } < (int32_t)bytes);
}

INLINE words
load_prefix (const void *from, prefix part)
{
  return (words)_mm256_maskload_epi32 (from, part);
}

INLINE void
store_prefix (void *to, words value, prefix part)
{
  _mm256_maskstore_epi32 (to, part, (__m256i)value);
}

#else

typedef int64_t prefix;

INLINE prefix
make_prefix (int64_t bytes)
{
  return bytes / 4;
}

INLINE words
load_prefix (const void *from, prefix part)
{
  int32_t word[4] = { 0 };
  for (int i = 0; i < 4; i++)
    if (i < part)
      memcpy (&word[i], (const char *)from + 4 * i, 4);
  return (words){ word[0], word[1], word[2], word[3] };
}

INLINE void
store_prefix (void *to, words value, prefix part)
{
  for (int i = 0; i < 4; i++)
    if (i < part)
      memcpy ((char *)to + 4 * i, &(int32_t){ value[i] }, 4);
}

#endif

/* The 16-bit floats that widen to one vector of f32.  */
typedef uint16_t halves __attribute__ ((vector_size (VECTOR_BYTES / 2)));

INLINE halves
load_halves (const void *from)
{
  halves value;
  memcpy (&value, from, sizeof value);
  return value;
}

/* Those that widen to PART, and then zeros.  */
INLINE halves
load_halves_prefix (const uint16_t *from, prefix part)
{
#if VECTOR_BYTES == 64
  return (halves)_mm256_maskz_loadu_epi16 (part, from);
#else
#if VECTOR_BYTES == 32
  int64_t count = __builtin_popcount (_mm256_movemask_ps ((__m256)part));
#else
  int64_t count = part;
#endif
  halves value = { 0 };
  for (int i = 0; i < VECTOR_BYTES / 4; i++)
    if (i < count)
      value[i] = from[i];
  return value;
#endif
}

#endif
