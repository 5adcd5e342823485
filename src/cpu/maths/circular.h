/* A template for each-float.h: circular functions and their inverses.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

/* The sine, cosine and tangent here need LANES_HAVE_FMA, and an angle no larger
   than this.  */
static const REAL F (greatest_angle) = PICK (0x1p17f, 0x1p40);

/* The odd function x + x^3 P (x^2), where Z is the square of X.  */
#define ODD(name, x, z) F (lanes_fma) ((x) * (z), POLYNOMIAL (name, z), x)

/* Return R, so that |X| is R + N pi / 2.  Set *TURNS to N's low bits.  */
INLINE LANES
F (reduce_angle) (LANES x, WORDS *turns)
{
  static const REAL half_pi[]
      = { PICK (0x1.921fb6p+0f, 0x1.921fb54442d18p+0),
          PICK (-0x1.777a5cp-25f, 0x1.1a62633145c07p-54),
          PICK (-0x1.ee59dap-50f, -0x1.f1976b7ed8fbcp-110) };
  LANES r = F (lanes_abs) (x);
  LANES shifted = F (lanes_fma) (r, SPLAT (M_2_PI), SPLAT (F (lanes_shifter)));
  LANES n = shifted - F (lanes_shifter);

  *turns = (WORDS)shifted;
  r = F (lanes_fma) (n, SPLAT (-half_pi[0]), r);
  r = F (lanes_fma) (n, SPLAT (-half_pi[1]), r);
  return F (lanes_fma) (n, SPLAT (-half_pi[2]), r);
}

/* The sine of R + TURNS pi / 2.  */
INLINE LANES
F (turned_sine) (LANES r, WORDS turns)
{
  LANES z = r * r, cosine = F (lanes_fma) (z, POLYNOMIAL (cos, z), SPLAT (1));
  return F (lanes_flip) (
      F (lanes_select) ((turns & 1) != 0, cosine, ODD (sin, r, z)),
      turns << PICK (30, 62));
}

INLINE LANES
F (lanes_sin) (LANES x)
{
  WORDS turns;
  LANES r = F (reduce_angle) (x, &turns);
  return F (lanes_flip) (F (turned_sine) (r, turns), (WORDS)x);
}

INLINE LANES
F (lanes_cos) (LANES x)
{
  WORDS turns;
  LANES r = F (reduce_angle) (x, &turns);
  return F (turned_sine) (r, turns + 1);
}

INLINE LANES
F (lanes_tan) (LANES x)
{
  WORDS turns;
  LANES r = F (reduce_angle) (x, &turns), z = r * r, t = ODD (tan, r, z);
  return F (lanes_flip) (F (lanes_select) ((turns & 1) != 0, -1 / t, t),
                         (WORDS)x);
}

/* asin |X|; or, where that is STEEP, half of acos |X|.  */
INLINE LANES
F (small_arc) (LANES x, MASK *steep)
{
  LANES a = F (lanes_abs) (x);
  *steep = a > 0.5f;
  LANES z
      = F (lanes_min) (a * a, F (lanes_fma) (a, SPLAT (-0.5f), SPLAT (0.5f)));
  LANES r = F (lanes_select) (*steep, F (lanes_sqrt) (z), a);
  return ODD (asin, r, z);
}

INLINE LANES
F (lanes_asin) (LANES x)
{
  MASK steep;
  LANES arc = F (small_arc) (x, &steep);
  LANES rest = F (lanes_fma) (arc, SPLAT (-2), SPLAT (M_PI_2));
  return F (lanes_copysign) (F (lanes_select) (steep, rest, arc), x);
}

INLINE LANES
F (lanes_acos) (LANES x)
{
  MASK steep;
  LANES arc = F (lanes_copysign) (F (small_arc) (x, &steep), x);
  LANES twice = arc + arc;
  twice = F (lanes_select) (x < 0, twice + (REAL)M_PI, twice);
  return F (lanes_select) (steep, twice, (REAL)M_PI_2 - arc);
}

/* atan (RISE / RUN), for positive operands that differ.  */
INLINE LANES
F (slope_angle) (LANES rise, LANES run)
{
  /* In this order, a NaN in either operand comes through.  */
  LANES t = F (lanes_min) (run, rise) / F (lanes_max) (rise, run), z = t * t;
  LANES angle = ODD (atan, t, z);
  return F (lanes_select) (rise > run, (REAL)M_PI_2 - angle, angle);
}

INLINE LANES
F (lanes_atan) (LANES x)
{
  LANES a = F (lanes_abs) (x);
  return F (lanes_copysign) (
      F (lanes_select) (a == 1, SPLAT (M_PI_4), F (slope_angle) (a, SPLAT (1))),
      x);
}

INLINE LANES
F (lanes_atan2) (LANES y, LANES x)
{
  LANES rise = F (lanes_abs) (y), run = F (lanes_abs) (x);
  LANES diagonal = F (lanes_select) (run == 0, run, SPLAT (M_PI_4));
  LANES angle
      = F (lanes_select) (rise == run, diagonal, F (slope_angle) (rise, run));
  return F (lanes_copysign) (
      F (lanes_select) ((MASK)x < 0, (REAL)M_PI - angle, angle), y);
}

#undef ODD
