/* The register tiles of matrix products whose elements hold four terms: of u8
   in A, and of s8 in B.  They need VNNI, which the baseline never has.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/gemm/gemm.h"
#include "cpu/simd/multiply-add.h"

#ifdef VNNI
typedef uint32_t element;
typedef uint32_t wide;

#define ELEMENT_DTYPE MORPH_u32
#define LANES F32_LANES
#define KERNELS gemm_quads
#define FUSED vnni_quad_products

#include "cpu/gemm/kernels.template.h"
#else
const struct gemm_kernels VARIANT (gemm_quads);
#endif
