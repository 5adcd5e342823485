/* A template for each-float.h: quotients and remainders of floats.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

/* The exact remainder, with the sign of A.  */
INLINE LANES
F (lanes_remainder) (LANES a, LANES b)
{
  LANES size = F (lanes_abs) (a), divisor = F (lanes_abs) (b);
  LANES quotient = F (lanes_truncate) (size / divisor);
  /* Rounding can make the quotient too large by one.  */
  LANES rest = F (lanes_fma) (-quotient, divisor, size);
  rest = F (lanes_select) (rest < 0, rest + divisor, rest);
  rest = F (lanes_copysign) (rest, a);

  MASK exact = (quotient < PICK (0x1p23f, 0x1p52)) & ~F (lanes_isnan) (rest);
  if (!LANES_HAVE_FMA || F (lanes_any) (~exact))
    for (int i = 0; i < LANE_COUNT; i++)
      if (!LANES_HAVE_FMA || !exact[i])
        rest[i] = PICK (fmodf, fmod) (a[i], b[i]);
  return rest;
}

/* Where REST is not zero, and its sign is not B's.  */
INLINE MASK
F (lanes_opposed) (LANES rest, LANES b)
{
  return (rest != 0) & ((rest < 0) ^ (b < 0));
}

INLINE LANES
F (lanes_modulo) (LANES a, LANES b)
{
  LANES rest = F (lanes_remainder) (a, b);
  rest = F (lanes_select) (F (lanes_opposed) (rest, b), rest + b, rest);
  return F (lanes_copysign) (rest, b);
}

/* The quotient that goes with the modulo: that of 1 by 0.1 is 9, not 10.  */
INLINE LANES
F (lanes_floor_quotient) (LANES a, LANES b)
{
  LANES rest = F (lanes_remainder) (a, b), plain = a / b;
  LANES near = (a - rest) / b;
  near = F (lanes_select) (F (lanes_opposed) (rest, b), near - 1, near);

  /* Round to the nearest integer, and a tie downward.  */
  LANES whole = F (lanes_truncate) (near);
  whole = F (lanes_select) (whole > near, whole - 1, whole);
  whole = F (lanes_select) (near - whole > 0.5f, whole + 1, whole);
  return F (lanes_select) (b == 0, plain, F (lanes_copysign) (whole, plain));
}
