/* A template for each-float.h: uniform and normal numbers from random bits.
   Nothing here may use lanes_fma, whose rounding differs between variants.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#define WORD_BITS PICK (32, 64)

/* The top FRACTION_BITS of BITS, as a number in [1, 2).  */
INLINE LANES
F (one_to_two) (WORDS bits)
{
  return (LANES)(bits >> (WORD_BITS - FRACTION_BITS) | (WORDS)SPLAT (1));
}

/* Each number is its word's top 24 or 53 bits, as a fraction.  */
static void
F (shape_uniform) (void *words, int64_t count)
{
  const WORDS last_place = (WORDS)SPLAT (PICK (0x1p-24f, 0x1p-53));
  REAL *numbers = words;

  for (int64_t i = 0; i < count; i += LANE_COUNT)
    {
      WORDS bits = (WORDS)F (lanes_load) (numbers + i);
      WORDS last_bit = bits >> (WORD_BITS - FRACTION_BITS - 1) & 1;
      F (lanes_store)
      (numbers + i,
       (F (one_to_two) (bits) - 1) + (LANES)(-last_bit & last_place));
    }
}

/* The root of -2 log U, for a U in (0, 1] made of BITS.  */
INLINE LANES
F (normal_radius) (WORDS bits)
{
  /* With only 24 bits, f32 would never pass 5.8 deviations.  */
  LANES u = PICK ((__builtin_convertvector((MASK)(bits >> 1), LANES) + 0.5f)
                      * 0x1p-31f,
                  F (one_to_two) (bits) - (1 - 0x1p-53));
  LANES k, f = F (log_split_normal) (u, &k);
  LANES s = f / (f + 2), z = s * s, sum = SPLAT (0);

  /* This is log_near_one.  */
#pragma GCC unroll 16
  for (int i = sizeof F (log_terms) / sizeof (REAL) - 1; i >= 0; i--)
    sum = (sum + F (log_terms)[i]) * z;
  return F (lanes_sqrt) (-2 * (k * (REAL)M_LN2 + (s * (sum - f) + f)));
}

/* For |T| up to pi/4, by Taylor's series: cos T if FIRST is 1, and (sin T) / T
   if it is 2.  */
INLINE LANES
F (circular_series) (LANES t, int first)
{
  LANES z = t * t, sum = SPLAT (1);

#pragma GCC unroll 16
  for (int n = first + PICK (8, 14); n > 0; n -= 2)
    sum = 1 - sum * (z * (1 / (REAL)(n * (n + 1))));
  return sum;
}

/* Box and Muller's method.  The first half of a group gives the radii, and the
   second the directions: a point on a quarter of the circle from a word's top
   bits, and a reflection and a half turn from its lowest two.  */
static void
F (shape_normal) (void *words, int64_t count)
{
  const int half = SAMPLE_GROUP / 2;

  for (REAL *group = words; group < (REAL *)words + count;
       group += SAMPLE_GROUP)
    for (int i = 0; i < half; i += LANE_COUNT)
      {
        WORDS bits = (WORDS)F (lanes_load) (group + half + i);
        LANES radius = F (normal_radius) ((WORDS)F (lanes_load) (group + i));
        LANES t = (F (one_to_two) (bits) - (REAL)1.5) * (REAL)M_PI_2;

        radius = (LANES)((WORDS)radius ^ bits << (WORD_BITS - 1));
        LANES x = radius * F (circular_series) (t, 1);
        LANES y = radius * (t * F (circular_series) (t, 2));
        MASK reflected = (MASK)(-(bits >> 1 & 1));
        F (lanes_store) (group + i, F (lanes_select) (reflected, y, x));
        F (lanes_store) (group + half + i, F (lanes_select) (reflected, x, y));
      }
}

#undef WORD_BITS
