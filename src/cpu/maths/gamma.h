/* A template for each-float.h: the logarithm of the gamma function.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

/* lgamma (X), for X below 8, where log (X) is K log 2 + REST.  */
INLINE LANES
F (lgamma_near) (LANES x, LANES k, LANES rest)
{
  /* lgamma (x) is lgamma (x + 1) - log (x).  */
  MASK small = x < 0.5f;
  LANES y = F (lanes_select) (small, x + 1, x);
  LANES less = F (lanes_select) (small, -F (add_ln2s) (k, rest), SPLAT (0));

  /* With its zeros taken out, the function is smooth in each quarter octave. */
  const int shift = FRACTION_BITS - 2;
  WORDS index = (WORDS)y >> shift;
  LANES centre = (LANES)((2 * index + 1) << (shift - 1));
  LANES zeros = (x - 1) * F (lanes_select) (small, x, x - 2);
  return F (lanes_fma) (zeros, PIECE (lgamma, index, y - centre), less);
}

/* Likewise from 8 up, by Stirling's series.  */
INLINE LANES
F (lgamma_far) (LANES x, LANES k, LANES rest)
{
  /* (log (2 pi) - 1) / 2.  */
  const REAL constant = 0.41893853320467274178;
  LANES inverse = 1 / x;
  LANES log_less_one = F (lanes_fma) (k, SPLAT (F (ln2_high)), SPLAT (-1))
                       + F (lanes_fma) (k, SPLAT (F (ln2_low)), rest);
  return F (lanes_fma) (x - 0.5f, log_less_one,
                        F (lanes_fma) (inverse,
                                       POLYNOMIAL (stirling, inverse * inverse),
                                       SPLAT (constant)));
}

/* lgamma (X), for an X that is not negative.  */
INLINE LANES
F (lanes_lgamma) (LANES x)
{
  LANES k, rest = F (log_near_one) (F (log_split) (x, &k));
  LANES y = F (lgamma_far) (x, k, rest);
  MASK near = x < 8;
  return F (lanes_any) (near)
             ? F (lanes_select) (near, F (lgamma_near) (x, k, rest), y)
             : y;
}
