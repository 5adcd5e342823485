/* The register tiles of matrix products in f32 with a factor of bf16.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/gemm/f32.h"
#include "cpu/gemm/lanes.h"
#include "cpu/simd/lanes.h"

INLINE f32_lanes
widen (halves x)
{
#if VECTOR_BYTES == 64
  return (f32_lanes)_mm512_slli_epi32 (_mm512_cvtepu16_epi32 ((__m256i)x), 16);
#elif VECTOR_BYTES == 32
  return (f32_lanes)_mm256_slli_epi32 (_mm256_cvtepu16_epi32 ((__m128i)x), 16);
#else
  typedef uint32_t bits __attribute__ ((vector_size (VECTOR_BYTES)));
  return (f32_lanes)(__builtin_convertvector(x, bits) << 16);
#endif
}

#define WIDEN widen
#define KERNELS gemm_bf16

#include "cpu/gemm/kernels.template.h"
