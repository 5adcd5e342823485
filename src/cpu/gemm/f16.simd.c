/* The register tiles of matrix products in f32 with a factor of f16.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/elementwise/halves.h"
#include "cpu/gemm/f32.h"
#include "cpu/gemm/lanes.h"
#include "cpu/simd/lanes.h"

INLINE f32_lanes
widen (halves x)
{
#if VECTOR_BYTES == 64
  return _mm512_cvtph_ps ((__m256i)x);
#elif VECTOR_BYTES == 32
  return _mm256_cvtph_ps ((__m128i)x);
#else
  f32_lanes widened;
  for (int i = 0; i < F32_LANES; i++)
    widened[i] = widen_f16 (x[i]);
  return widened;
#endif
}

#define WIDEN widen
#define KERNELS gemm_f16

#include "cpu/gemm/kernels.template.h"
