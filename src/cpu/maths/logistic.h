/* A template for each-float.h: the logistic function and its relatives.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

/* FACTOR / (1 + exp (-U)), where exp (-|U|) is (1 + Q) 2^N.  Where U is
   NEGATIVE the result is scaled last, in case the exponential is subnormal.  */
INLINE LANES
F (times_sigmoid) (LANES factor, MASK negative, LANES q, LANES n)
{
  LANES power = F (lanes_power_of_2) (F (lanes_max) (SPLAT (-60), n));
  LANES above
      = F (lanes_select) (negative, F (lanes_fma) (factor, q, factor), factor);
  LANES below = F (lanes_fma) (q, power, 1 + power);
  return F (lanes_scale) (above / below,
                          F (lanes_select) (negative, n, SPLAT (0)));
}

INLINE LANES
F (lanes_sigmoid) (LANES x)
{
  LANES e = F (exp_bounded) (-F (lanes_abs) (x));
  return F (lanes_select) (x < 0, e, SPLAT (1)) / (1 + e);
}

INLINE LANES
F (lanes_tanh) (LANES x)
{
  LANES a = F (lanes_min) (SPLAT (20), F (lanes_abs) (x));
  LANES e = F (expm1_moderate) (a + a);
  return F (lanes_copysign) (e / (e + 2), x);
}

INLINE LANES
F (lanes_silu) (LANES x)
{
  const LANES least = SPLAT (PICK (-110, -760));
  LANES n, q = F (exp_split) (F (lanes_max) (least, -F (lanes_abs) (x)), &n);
  return F (times_sigmoid) (F (lanes_max) (least, x), x < 0, q, n);
}

/* X (1 + tanh (sqrt (2/pi) (X + 0.044715 X^3))) / 2, as X sigmoid (U), where
   U is B X (X^2 + C).  The exponential would multiply U's rounding error by U,
   so each step keeps its own.  C_HIGH is short, so that T - C_HIGH is exact. */
INLINE LANES
F (lanes_gelu_tanh) (LANES x)
{
  const REAL b_high = PICK (0x1.2444f2p-4f, 0x1.2444f2a4d8b4bp-4);
  const REAL b_low = PICK (0x1.49b16ap-29f, -0x1.6c843a29d1c7p-61);
  const REAL c_high = PICK (0x1.65d28p+4f, 0x1.65d25edd9ed8p+4);
  const REAL c_low = PICK (-0x1.09130ap-15f, 0x1.fd4f2671c239cp-48);
  const LANES least = SPLAT (PICK (-11, -22));

  LANES a = F (lanes_max) (least, -F (lanes_abs) (x));
  LANES t = F (lanes_fma) (a, a, SPLAT (c_high));
  LANES t_low = F (lanes_residual) (a, a, t - c_high) + c_low;
  LANES w = a * b_high;
  LANES w_low = F (lanes_fma) (a, SPLAT (b_low),
                               F (lanes_residual) (a, SPLAT (b_high), w));
  LANES u = w * t;
  LANES u_low = F (lanes_fma) (
      w, t_low, F (lanes_fma) (w_low, t, F (lanes_residual) (w, t, u)));

  LANES n = F (exp_exponent) (u);
  return F (times_sigmoid) (F (lanes_max) (least, x), x < 0,
                            F (exp_split_sum) (u, u_low, n), n);
}

INLINE LANES
F (lanes_softplus) (LANES x)
{
  return F (lanes_max) (SPLAT (0), x)
         + F (log_to_two) (F (exp_bounded) (-F (lanes_abs) (x)));
}

INLINE LANES
F (lanes_logaddexp) (LANES a, LANES b)
{
  /* Equal infinities have no difference.  */
  LANES gap = F (lanes_select) (a == b, SPLAT (0), F (lanes_abs) (a - b));
  return F (lanes_max) (a, b) + F (log_to_two) (F (exp_bounded) (-gap));
}
