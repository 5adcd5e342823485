/* Vector passes over a spectrum.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/fft/spectra.h"

#include "cpu/maths/lanes.h"
#include "cpu/simd/lanes.h"

/* The vector X of complex numbers: with the numbers in reverse, and with the
   two parts of each exchanged.  */
#define REVERSED(x) SWAP_LANES (x, PICK (F32_LANES, F64_LANES), LANE_COUNT - 2)
#define EXCHANGED(x) SWAP_LANES (x, PICK (F32_LANES, F64_LANES), 1)

#define TEMPLATE "cpu/fft/spectra.template.h"
#include "cpu/maths/each-float.h"
