/* The register tiles of matrix products in u64.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include <stdint.h>

typedef uint64_t element;
typedef uint64_t wide;

#define ELEMENT_DTYPE MORPH_u64
#define LANES F64_LANES
#define KERNELS gemm_u64

#include "cpu/gemm/kernels.template.h"
