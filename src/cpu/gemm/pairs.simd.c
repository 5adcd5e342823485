/* The register tiles of matrix products whose elements hold two terms of s16.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/simd/multiply-add.h"

typedef uint32_t element;
typedef uint32_t wide;

#define ELEMENT_DTYPE MORPH_u32
#define LANES F32_LANES
#define KERNELS gemm_pairs
#define FUSED add_pair_products

#include "cpu/gemm/kernels.template.h"
