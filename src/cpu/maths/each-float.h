/* Include the file that TEMPLATE names twice: for f32 and for f64.  In it,

     F (name)     is name_f32 or name_f64, and PICK (a, b) is a or b;
     REAL         is float or double, with FRACTION_BITS and EXPONENT_BIAS;
     LANES        is a vector of LANE_COUNT of them;
     MASK, WORDS  are vectors of signed and unsigned integers as wide.

   SPDX-License-Identifier: LGPL-3.0-or-later  */

#define REAL PICK (float, double)
#define FRACTION_BITS PICK (23, 52)
#define EXPONENT_BIAS PICK (127, 1023)
#define LANES F (lanes)
#define LANE_COUNT (VECTOR_BYTES / PICK (4, 8))
#define MASK PICK (lanes_s32, lanes_s64)
#define WORDS PICK (lanes_u32, lanes_u64)
#define SPLAT(x) F (lanes_splat) (x)

#define F(name) name##_f32
#define PICK(for_f32, for_f64) for_f32
#include TEMPLATE
#undef F
#undef PICK

#define F(name) name##_f64
#define PICK(for_f32, for_f64) for_f64
/* NOLINTNEXTLINE(readability-duplicate-include) */
#include TEMPLATE
#undef F
#undef PICK

#undef REAL
#undef FRACTION_BITS
#undef EXPONENT_BIAS
#undef LANES
#undef LANE_COUNT
#undef MASK
#undef WORDS
#undef SPLAT
#undef TEMPLATE
