/* A template for each-float.h: powers.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

/* log (X) as the result plus *LOW, with a dozen more bits than a float has, for
   a positive and finite X.  */
INLINE LANES
F (long_log) (LANES x, LANES *low)
{
  /* X is (C + D) 2^K, where C is a multiple of 1/16.  */
  const REAL shifter = F (lanes_shifter) / 16;
  LANES k, f = F (log_split) (x, &k), shifted = f + shifter;
  LANES c = shifted - (shifter - 1), d = f - (shifted - shifter);
  WORDS index = (WORDS)shifted;

  /* log (1 + D / C) is 2 atanh (S / 2), where S is D / (C + D / 2).  */
  LANES half = d * 0.5f, inverse = 1 / (c + half), s = d * inverse, z = s * s;
  LANES excess = F (lanes_fma) (s, half, F (lanes_residual) (s, c, d));

  /* This sum is exact.  */
  LANES coarse = F (lanes_fma) (k, SPLAT (F (ln2_high)),
                                F (lanes_lookup) (F (log_steps)[0], index));
  LANES fine = F (lanes_fma) (k, SPLAT (F (ln2_low)),
                              F (lanes_lookup) (F (log_steps)[1], index));
  LANES high = coarse + s;
  fine += F (lanes_fma) (-excess, inverse, (coarse - high) + s);
  *low = F (lanes_fma) (s * z, POLYNOMIAL (log_step, z), fine);
  return high;
}

/* A to the B, where A is positive and both are finite.  */
INLINE LANES
F (usual_power) (LANES a, LANES b)
{
  WORDS index;
  LANES low, high = F (long_log) (a, &low), product = b * (high + low);
  LANES n = F (exp_step) (product, &index);
  LANES r = F (lanes_residual) (b, high, n * F (ln2_short))
            + F (lanes_fma) (n, SPLAT (-F (ln2_rest)), b * low);
  LANES lead, q = F (exp_from_step) (r, index, &lead);
#ifndef __AVX512F__
  /* Only AVX-512 rounds an exponent down by itself.  */
  n = ((n - 15.0f / 32) + F (lanes_shifter)) - F (lanes_shifter);
#endif
  return F (lanes_select) (
      product > F (exp_overflow), SPLAT (INFINITY),
      F (exp_finish) (product, F (lanes_fma) (lead, q, lead), n));
}

/* A to the B, given the usual_power of |A|.  */
INLINE LANES
F (any_power) (LANES a, LANES b, LANES power)
{
  LANES size = F (lanes_abs) (a);
  MASK finite = (size > 0) & (size < INFINITY) & (F (lanes_abs) (b) < INFINITY);
  LANES limit
      = F (lanes_select) ((size > 1) ^ (b < 0), SPLAT (INFINITY), SPLAT (0));
  power = F (lanes_select) (finite, power, limit);
  power = F (lanes_select) (size == 1, size, power);

  MASK whole = F (lanes_truncate) (b) == b;
  MASK odd = whole & (F (lanes_truncate) (b * 0.5f) != b * 0.5f);
  MASK undefined
      = F (lanes_isnan) (a) | F (lanes_isnan) (b) | (finite & (a < 0) & ~whole);
  power = F (lanes_select) (odd, F (lanes_copysign) (power, a), power);
  power = F (lanes_select) (undefined, SPLAT (NAN), power);
  return F (lanes_select) ((b == 0) | (a == 1), SPLAT (1), power);
}

INLINE LANES
F (lanes_pow) (LANES a, LANES b)
{
  LANES power = F (usual_power) (F (lanes_abs) (a), b);
  /* On the usual lanes, any_power changes nothing.  */
  MASK usual = (a > 0) & (a + F (lanes_abs) (b) < INFINITY);
  return __builtin_expect (F (lanes_any) (~usual), 0)
             ? F (any_power) (a, b, power)
             : power;
}
