/* The register tiles of matrix products in f32.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

typedef float element;
typedef double wide;

#define ELEMENT_DTYPE MORPH_f32
#define LANES F32_LANES
#define KERNELS gemm_f32

#if defined __AVX512F__
#define FUSED _mm512_fmadd_ps
#elif defined __AVX2__
#define FUSED _mm256_fmadd_ps
#endif

#include "cpu/gemm/kernels.template.h"
