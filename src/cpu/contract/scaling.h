/* The vector code that multiplies a line of numbers by their blocks' scales.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_CONTRACT_SCALING_H
#define MORPH_CPU_CONTRACT_SCALING_H

#include "cpu/simd/variant.h"

#include <guile-morph/kernel-set.h>

/* Multiply LINE[i] by SCALES[(PHASE + i) / BLOCK], for 0 <= i < LENGTH.  PHASE
   is less than BLOCK.  */
typedef void (*scale_function) (void *line, int64_t length, const void *scales,
                                int64_t phase, int64_t block);

/* For the dtypes of gemm_kernels.  */
struct scalers
{
  scale_function of[MORPH_DTYPE_COUNT];
};

DECLARE_VARIANTS (const struct scalers, scalers);

#endif
