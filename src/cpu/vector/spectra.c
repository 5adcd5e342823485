/* Vector passes over a spectrum.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/spectra.h"

#include "cpu/vector/maths/lanes.h"
#include "cpu/vector/tile-lanes.h"

/* The vector X of complex numbers: with the numbers in reverse, and with the
   two parts of each exchanged.  */
#define REVERSED(x) SWAP_LANES (x, PICK (F32_LANES, F64_LANES), LANE_COUNT - 2)
#define EXCHANGED(x) SWAP_LANES (x, PICK (F32_LANES, F64_LANES), 1)

#define TEMPLATE "cpu/vector/spectra-template.h"
#include "cpu/vector/maths/each-float.h"
