/* Multiplying the small integers within each 32-bit lane, and adding their
   products to a sum, which wraps.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_SIMD_MULTIPLY_ADD_H
#define MORPH_CPU_SIMD_MULTIPLY_ADD_H

#include "cpu/simd/lanes.h"

typedef uint32_t word_lanes __attribute__ ((vector_size (VECTOR_BYTES)));

/* Have the compiler finish a vector X here.  */
#ifdef __SSE2__
#define IN_REGISTER(x) __asm__("" : "+v"(x))
#else
#define IN_REGISTER(x) (void)(x)
#endif

/* A and B hold two s16 in each lane.  */
INLINE word_lanes
add_pair_products (word_lanes a, word_lanes b, word_lanes sum)
{
#if VECTOR_BYTES == 64
  return sum + (word_lanes)_mm512_madd_epi16 ((__m512i)a, (__m512i)b);
#elif VECTOR_BYTES == 32
  return sum + (word_lanes)_mm256_madd_epi16 ((__m256i)a, (__m256i)b);
#elif defined __SSE2__
  return sum + (word_lanes)_mm_madd_epi16 ((__m128i)a, (__m128i)b);
#else
  s32_lanes low = ((s32_lanes)(a << 16) >> 16) * ((s32_lanes)(b << 16) >> 16);
  s32_lanes high = ((s32_lanes)a >> 16) * ((s32_lanes)b >> 16);
  return sum + (word_lanes)low + (word_lanes)high;
#endif
}

/* VNNI is for callers that have checked cpu_has_vnni.  It is in assembly, so
   that they need no variant of their own.  */
#if VECTOR_BYTES > 16
#if VECTOR_BYTES == 64
#define VNNI(name) #name " %2, %1, %0"
#else
#define VNNI(name) "%{vex%} " #name " %2, %1, %0"
#endif

/* A holds four u8 in each lane, and B four s8.  */
INLINE word_lanes
vnni_quad_products (word_lanes a, word_lanes b, word_lanes sum)
{
  __asm__(VNNI (vpdpbusd) : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}
#endif

#endif
