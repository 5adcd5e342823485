/* The arithmetic of a convolution: weighted sums of shifted runs of a patch.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_CONVOLUTION_TAPS_H
#define MORPH_CPU_CONVOLUTION_TAPS_H

#include "cpu/simd/variant.h"

#include <stdbool.h>
#include <stdint.h>

/* For each of FILTERS filters f and LENGTH positions i, set or add to
   SUMS[f * LENGTH + i] the sum over COUNT taps t of

     WEIGHTS[f * FILTER_STRIDE + t] * PATCH[OFFSETS[t] + i].

   LENGTH is a whole number of vectors.  */
struct taps
{
  int64_t filters, length, count;
  const void *weights;
  int64_t filter_stride;
  const void *patch;
  const int64_t *offsets;
  void *sums;
  bool accumulate;
};

struct taps_kernel
{
  int lanes;
  void (*apply) (const struct taps *taps);
};

DECLARE_VARIANTS (const struct taps_kernel, taps_f32);
DECLARE_VARIANTS (const struct taps_kernel, taps_f64);

#endif
