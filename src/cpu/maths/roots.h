/* A template for each-float.h: roots.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

/* An estimate and a correction would be quicker, but this has the same bits on
   every variant and device.  */
INLINE LANES
F (lanes_rsqrt) (LANES x)
{
  return 1 / F (lanes_sqrt) (x);
}

INLINE LANES
F (lanes_cbrt) (LANES x)
{
  /* |X| is M 8^J, where M is (1 + F) 2^I and I is -1, 0 or 1.  */
  LANES k, f = F (log_split) (F (lanes_abs) (x), &k);
  LANES j = F (lanes_fma) (k, SPLAT (1.0 / 3), SPLAT (F (lanes_shifter)))
            - F (lanes_shifter);
  LANES i = F (lanes_fma) (j, SPLAT (-3), k);
  LANES m = F (lanes_scale) (1 + f, i);

  /* The parabola through the three cube roots of 2^I.  */
  static const REAL roots[] = { 1, 0.2331102619553867, 0.0268107879394865 };
  LANES t = POLYNOMIAL (cbrt, f) * F (lanes_polynomial) (roots, 3, i);

  /* A step of Halley's method, after which the root of a cube is exact.  */
  LANES square = t * t, excess = F (lanes_residual) (square, t, m);
  if (!LANES_HAVE_FMA)
    excess += t * F (lanes_residual) (t, t, square);
  t = F (lanes_fma) (-t, excess / F (lanes_fma) (square + square, t, m), t);
  return F (lanes_copysign) (
      F (lanes_select) (F (lanes_isnan) (i), x, F (lanes_scale) (t, j)), x);
}

/* The hypotenuse where the squares may be out of range.  */
INLINE LANES
F (hypot_scaled) (LANES a, LANES b)
{
  a = F (lanes_abs) (a);
  b = F (lanes_abs) (b);

  /* Scaling by a power of two keeps the squares in range, and loses nothing. */
  const REAL limit = PICK (0x1p40f, 0x1p400), step = PICK (0x1p90f, 0x1p700);
  LANES larger = F (lanes_max) (a, b);
  MASK huge = larger > limit, tiny = larger < 1 / limit;
  LANES scale = F (lanes_select) (
      huge, SPLAT (1 / step), F (lanes_select) (tiny, SPLAT (step), SPLAT (1)));
  LANES inverse = F (lanes_select) (
      huge, SPLAT (step), F (lanes_select) (tiny, SPLAT (1 / step), SPLAT (1)));
  LANES x = a * scale, y = b * scale;
  return F (lanes_select) ((a == INFINITY) | (b == INFINITY), SPLAT (INFINITY),
                           F (lanes_sqrt) (x * x + y * y) * inverse);
}

/* Where a SUM of squares has neither overflowed nor lost digits.  */
INLINE MASK
F (is_sound_sum) (LANES sum)
{
  return (sum > PICK (0x1p-90f, 0x1p-900)) & (sum < PICK (0x1p90f, 0x1p900));
}

INLINE LANES
F (lanes_hypot) (LANES a, LANES b)
{
  LANES sum = a * a + b * b, root = F (lanes_sqrt) (sum);
  MASK sound = F (is_sound_sum) (sum);
  return F (lanes_any) (~sound)
             ? F (lanes_select) (sound, root, F (hypot_scaled) (a, b))
             : root;
}
