/* A template for each-float.h: wrappers of glibc's vector functions.  Those
   take each unusual lane to scalar code, 30 times slower, so the common
   ones are kept from them: NaN, and zero or negative bases.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

LANES F (mvec_cbrt) (LANES) __asm__(F (ABI) "v_cbrt" PICK ("f", ""));
LANES F (mvec_pow) (LANES, LANES) __asm__(F (ABI) "vv_pow" PICK ("f", ""));
LANES F (mvec_atan2) (LANES, LANES) __asm__(F (ABI) "vv_atan2" PICK ("f", ""));

/* FUNCTION of X from LOW to HIGH, its domain, and NaN elsewhere.  */
INLINE LANES
F (within) (LANES (*function) (LANES), LANES x, REAL low, REAL high)
{
  MASK inside = (x >= low) & (x <= high);
  LANES harmless = SPLAT (low > 0 ? 2 : 0.5f);
  return F (lanes_select) (
      inside, function (F (lanes_select) (inside, x, harmless)), SPLAT (NAN));
}

INLINE LANES
F (lanes_cbrt) (LANES x)
{
  MASK usual = (x != 0) & (F (lanes_abs) (x) < INFINITY);
  LANES root = F (mvec_cbrt) (F (lanes_select) (usual, x, SPLAT (1)));
  /* A step of Newton's method makes the root of a cube exact.  */
  LANES square = root * root, quotient = x / square;
  LANES gap
      = (quotient - root) - F (lanes_residual) (root, root, square) / root;
  return F (lanes_select) (usual, root + gap * (REAL)(1.0 / 3), x);
}

INLINE LANES
F (lanes_atan2) (LANES y, LANES x)
{
  MASK usual = ~(F (lanes_isnan) (x) | F (lanes_isnan) (y));
  LANES angle = F (mvec_atan2) (F (lanes_select) (usual, y, SPLAT (1)),
                                F (lanes_select) (usual, x, SPLAT (1)));
  return F (lanes_select) (usual, angle, SPLAT (NAN));
}

INLINE LANES
F (lanes_pow) (LANES a, LANES b)
{
  const LANES one = SPLAT (1);
  LANES size = F (lanes_abs) (a);
  MASK usual = (size > 0) & (size < INFINITY) & (F (lanes_abs) (b) < INFINITY);
  LANES power = F (mvec_pow) (F (lanes_select) (usual, size, one),
                              F (lanes_select) (usual, b, one));

  LANES limit
      = F (lanes_select) ((size > 1) ^ (b < 0), SPLAT (INFINITY), SPLAT (0));
  power = F (lanes_select) (usual | (size == 1), power, limit);

  MASK whole = F (lanes_truncate) (b) == b;
  MASK odd = whole & (F (lanes_truncate) (b * 0.5f) != b * 0.5f);
  MASK undefined
      = F (lanes_isnan) (a) | F (lanes_isnan) (b) | (usual & (a < 0) & ~whole);
  power = F (lanes_select) (odd, F (lanes_copysign) (power, a), power);
  power = F (lanes_select) (undefined, SPLAT (NAN), power);
  return F (lanes_select) ((b == 0) | (a == 1), one, power);
}
