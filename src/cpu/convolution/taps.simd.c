/* The vector code of convolution.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/convolution/taps.h"
#include "cpu/maths/lanes.h"
#include "cpu/simd/lanes.h"

enum
{
  /* The sums of a tile take three quarters of the registers.  */
  TILE_FILTERS = 6,
  TILE_VECTORS = VECTOR_BYTES == 64 ? 4 : 2,
  /* A single filter needs more positions to hide the latency of its sums.  */
  LONE_VECTORS = 8
};

#define TEMPLATE "cpu/convolution/taps.template.h"
#include "cpu/maths/each-float.h"
