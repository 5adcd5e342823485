/* The register tiles of matrix products in u32.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include <stdint.h>

typedef uint32_t element;
typedef uint32_t wide;

#define ELEMENT_DTYPE MORPH_u32
#define LANES F32_LANES
#define KERNELS gemm_u32

#include "cpu/gemm/kernels.template.h"
