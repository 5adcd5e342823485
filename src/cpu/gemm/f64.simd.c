/* The register tiles of matrix products in f64.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

typedef double element;
typedef double wide;

#define ELEMENT_DTYPE MORPH_f64
#define LANES F64_LANES
#define KERNELS gemm_f64

#if defined __AVX512F__
#define FUSED _mm512_fmadd_pd
#elif defined __AVX2__
#define FUSED _mm256_fmadd_pd
#elif defined __aarch64__
#include <arm_neon.h>
#define FUSED(a, b, sum) vfmaq_f64 (sum, a, b)
#endif

#include "cpu/gemm/kernels.template.h"
