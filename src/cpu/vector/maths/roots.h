/* A template for each-float.h: functions made of square roots.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

INLINE LANES
F (lanes_rsqrt) (LANES x)
{
  return 1 / F (lanes_sqrt) (x);
}

INLINE LANES
F (lanes_hypot) (LANES a, LANES b)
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
