/* A template for each-float.h: the exponential, and the hyperbolic tangent.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

/* The logarithm of 2, split so that an exponent times the first is exact.  */
static const REAL F (ln2_high) = PICK (0x1.62e4p-1f, 0x1.62e42fefa3p-1);
static const REAL F (ln2_low) = PICK (0x1.7f7d1cp-20f, 0x1.3de6af278ece6p-42);

/* The integer N that brings X - N log 2 nearest to zero.  */
INLINE LANES
F (exp_exponent) (LANES x)
{
  return F (lanes_fma) (x, SPLAT (M_LOG2E), SPLAT (F (lanes_shifter)))
         - F (lanes_shifter);
}

/* exp (R) - 1, for |R| up to half of log 2.  */
INLINE LANES
F (expm1_near_zero) (LANES r)
{
  return F (lanes_fma) (r * r, POLYNOMIAL (exp, r), r);
}

/* Return R and set *N, so that exp (X) is exp (R) 2^N.  */
INLINE LANES
F (exp_reduce) (LANES x, LANES *n)
{
  *n = F (exp_exponent) (x);
  LANES r = F (lanes_fma) (*n, SPLAT (-F (ln2_high)), x);
  return F (lanes_fma) (*n, SPLAT (-F (ln2_low)), r);
}

/* Return Q and set *N, so that exp (X) is (1 + Q) 2^N.  */
INLINE LANES
F (exp_split) (LANES x, LANES *n)
{
  return F (expm1_near_zero) (F (exp_reduce) (x, n));
}

/* Likewise for exp (HIGH + LOW), without the error of rounding the sum.  N is
   given, as the exp_exponent of about that sum.  */
INLINE LANES
F (exp_split_sum) (LANES high, LANES low, LANES n)
{
  return F (expm1_near_zero) (F (lanes_fma) (n, SPLAT (-F (ln2_high)), high)
                              + F (lanes_fma) (n, SPLAT (-F (ln2_low)), low));
}

INLINE LANES
F (lanes_exp) (LANES x)
{
  /* Results that vanish are computed as exp (0) and then cleared, because an
     underflow is slow on many processors.  */
  MASK vanishes = x < PICK (-104.0f, -746.0);
  LANES n, zero = { 0 };
  x = F (lanes_select) (vanishes, zero,
                        F (lanes_min) (SPLAT (PICK (89, 710)), x));
  LANES r = F (exp_reduce) (x, &n);
#if FRACTION_BITS > 23
  /* Three more additions save a rounding, so that exp (1) is e.  */
  LANES sum = 1 + r;
  sum += F (lanes_fma) (r * r, POLYNOMIAL (exp, r), (1 - sum) + r);
#else
  LANES sum = 1 + F (expm1_near_zero) (r);
#endif
  return F (lanes_select) (vanishes, zero, F (lanes_scale) (sum, n));
}

/* exp (X) - 1, where exp (X) is far from overflow and from underflow.  */
INLINE LANES
F (expm1_moderate) (LANES x)
{
  LANES n, q = F (exp_split) (x, &n);
  LANES power = F (lanes_power_of_2) (n);
  return F (lanes_fma) (power, q, power - 1);
}

INLINE LANES
F (lanes_expm1) (LANES x)
{
  LANES n, q = F (exp_split) (F (lanes_clamp) (x, -40, PICK (89, 710)), &n);
  /* 2^N may overflow where the result does not.  */
  LANES capped = F (lanes_min) (SPLAT (60), n);
  LANES power = F (lanes_power_of_2) (capped);
  return F (lanes_copysign) (F (lanes_fma) (power, q, power - 1)
                                 * F (lanes_power_of_2) (n - capped),
                             x);
}

INLINE LANES
F (lanes_tanh) (LANES x)
{
  LANES a = F (lanes_min) (SPLAT (20), F (lanes_abs) (x));
  LANES e = F (expm1_moderate) (a + a);
  return F (lanes_copysign) (e / (e + 2), x);
}
