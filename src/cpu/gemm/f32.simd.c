/* The register tiles of matrix products in f32.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/gemm/f32.h"

#define KERNELS gemm_f32

#include "cpu/gemm/kernels.template.h"
