/* The transforms of Winograd's F(2x2, 3x3), in f32 (Lavin and Gray, "Fast
   algorithms for convolutional neural networks", 2016).  A tile of 2 by 2
   results comes from 4 by 4 inputs by 16 multiplications in place of 36, one
   for each of its `points'.  The only factors are 1, -1 and 1/2, and no result
   depends on an input outside its own window.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_CONVOLUTION_WINOGRAD_H
#define MORPH_CPU_CONVOLUTION_WINOGRAD_H

#include "cpu/simd/variant.h"

#include <stdbool.h>
#include <stdint.h>

enum
{
  WINOGRAD_POINTS = 16,
  WINOGRAD_TAPS = 9,
  /* Every WIDTH is a multiple of this.  */
  WINOGRAD_UNIT = 16
};

/* A matrix for each point, STEP elements apart, with rows PITCH apart.  */
struct points
{
  float *data;
  int64_t step, pitch;
};

/* COUNT tiles of a patch that has WIDTH channels last, and rows PITCH apart. */
struct tiles
{
  float *patch;
  const int32_t *corners;
  int64_t count, width, pitch;
};

struct winograd_transforms
{
  /* These have a row of POINTS for each tile.  */
  void (*from_images) (const struct points *points, const struct tiles *tiles);
  void (*to_results) (const struct points *points, const struct tiles *tiles,
                      bool accumulate);
  void (*from_cotangent) (const struct points *points,
                          const struct tiles *tiles);
  /* These have one for each of CHANNELS.  FILTERS has a row of WIDTH for each
     tap of each channel.  */
  void (*from_filters) (const struct points *points, const float *filters,
                        int64_t channels, int64_t width);
  void (*to_gradient) (const struct points *points, float *filters,
                       int64_t channels, int64_t width);

  bool (*is_finite) (const float *values, int64_t count);
};

DECLARE_VARIANTS (const struct winograd_transforms, winograd);

#endif
