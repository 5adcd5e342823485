/* A template for each-float.h: hyperbolic functions and their inverses.
   The tangent is in logistic.h.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

/* Return Q and set *POWER, so that exp (|X|) / 2 is POWER (1 + Q).  */
INLINE LANES
F (half_exp) (LANES x, LANES *power)
{
  const LANES overflow = SPLAT (F (exp_overflow) + (REAL)M_LN2);
  LANES lead, n;
  LANES q
      = F (exp_parts) (F (lanes_min) (overflow, F (lanes_abs) (x)), &lead, &n);
  *power = F (exp_finite_power) (lead, n - 1);
  return q;
}

INLINE LANES
F (lanes_sinh) (LANES x)
{
  LANES power, q = F (half_exp) (x, &power);
  LANES h = F (lanes_fma) (power, q, power - 0.5f);
  /* The minimum replaces infinity over infinity.  */
  LANES y = F (lanes_fma) (F (lanes_min) (h / (h + 0.5f), SPLAT (1)),
                           SPLAT (0.5f), h);
  /* Half of a subnormal number has lost a digit.  */
  return F (lanes_select) (h < 0x1p-60f, x, F (lanes_copysign) (y, x));
}

INLINE LANES
F (lanes_cosh) (LANES x)
{
  LANES power, q = F (half_exp) (x, &power);
  LANES h = F (lanes_fma) (power, q, power);
  return h + 0.25f / h;
}

/* log (1 + A + B), where B tends to A, and may overflow on the way.  */
INLINE LANES
F (log1p_of_pair) (LANES a, LANES b)
{
  MASK huge = a > 0x1p60f;
  LANES y = F (log1p_unsigned) (F (lanes_select) (huge, a, a + b));
  return F (lanes_select) (huge, y + (REAL)M_LN2, y);
}

INLINE LANES
F (lanes_asinh) (LANES x)
{
  LANES square = x * x, root = F (lanes_sqrt) (F (lanes_fma) (x, x, SPLAT (1)));
  return F (lanes_copysign) (
      F (log1p_of_pair) (F (lanes_abs) (x), square / (1 + root)), x);
}

INLINE LANES
F (lanes_acosh) (LANES x)
{
  /* Below -1, the root would be real again.  */
  LANES t = F (lanes_max) (SPLAT (-1), x - 1);
  return F (log1p_of_pair) (t, F (lanes_sqrt) (F (lanes_fma) (t, t, t + t)));
}

INLINE LANES
F (lanes_atanh) (LANES x)
{
  LANES a = F (lanes_abs) (x);
  return F (lanes_copysign) (0.5f * F (log1p_unsigned) ((a + a) / (1 - a)), x);
}
