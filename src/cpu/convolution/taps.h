/* The arithmetic of a convolution: weighted sums of shifted runs of a patch.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_CONVOLUTION_TAPS_H
#define MORPH_CPU_CONVOLUTION_TAPS_H

#include "cpu/simd/variant.h"

#include <guile-morph/kernel-set.h>
#include <stdbool.h>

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

enum
{
  GATHER_STRIP = 9
};

/* For each of COUNT sums i, rounded up to a multiple of GATHER_STRIP, set or
   add to the vector SUMS[i] the sum over TERMS terms t of

     the vector FACTORS[t] * that at PATCH[SUM_OFFSETS[i] + TERM_OFFSETS[t]]. */
struct gathering
{
  int64_t count, terms;
  const void *factors, *patch;
  const int32_t *sum_offsets, *term_offsets;
  void *sums;
  bool accumulate;
};

struct taps_kernel
{
  int lanes;
  void (*apply) (const struct taps *taps);
  void (*gather) (const struct gathering *gathering);
};

DECLARE_VARIANTS (const struct taps_kernel, taps_f32);
DECLARE_VARIANTS (const struct taps_kernel, taps_f64);

static inline const struct taps_kernel *
taps_kernel_for (enum morph_dtype dtype)
{
  return dtype == MORPH_f64 ? SELECT_VARIANT (taps_f64)
                            : SELECT_VARIANT (taps_f32);
}

#endif
