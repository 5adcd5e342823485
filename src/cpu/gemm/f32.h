/* The parameters of kernels.template.h for sums in f32.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_GEMM_F32_H
#define MORPH_CPU_GEMM_F32_H

typedef float element;
typedef double wide;

#define ELEMENT_DTYPE MORPH_f32
#define LANES F32_LANES

#if defined __AVX512F__
#define FUSED _mm512_fmadd_ps
#elif defined __AVX2__
#define FUSED _mm256_fmadd_ps
#elif defined __aarch64__
#include <arm_neon.h>
#define FUSED(a, b, sum) vfmaq_f32 (sum, a, b)
#endif

#endif
