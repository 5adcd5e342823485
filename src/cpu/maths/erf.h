/* A template for each-float.h: functions of the normal distribution.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

INLINE LANES
F (lanes_erf) (LANES x)
{
  LANES a = F (lanes_min) (SPLAT (PICK (4, 6)), F (lanes_abs) (x));
#ifdef __AVX512F__
  /* Each lane picks one of 16 short polynomials.  That is half the work of the
     single long one.  */
  const REAL erf_piece_width = PICK (17.0f, 25.0) / 64;
  LANES shifted = F (lanes_fma) (a, SPLAT (1 / erf_piece_width),
                                 SPLAT (F (lanes_shifter)));
  LANES d = F (lanes_fma) (shifted - F (lanes_shifter),
                           SPLAT (-erf_piece_width), a);
  return F (lanes_copysign) (PIECE (erf, (WORDS)shifted, d), x);
#else
  LANES exponent = F (lanes_fma) (-a, POLYNOMIAL (erf, a), -a);
  return F (lanes_copysign) (F (expm1_moderate) (exponent), x);
#endif
}

/* FACTOR exp (-SQUARE A^2) (1 + CORRECTION) / (1 + SLOPE A), where SQUARE is a
   power of two.  The exponential is scaled last, in case it is subnormal.  */
INLINE LANES
F (gaussian_tail) (LANES factor, LANES correction, REAL square, REAL slope,
                   LANES a)
{
  LANES b = a * -square, high = a * b;
  LANES n = F (exp_exponent) (high);
  LANES q = F (exp_split_sum) (high, F (lanes_residual) (a, b, high), n);
  q += F (lanes_fma) (q, correction, correction);
  return F (lanes_scale) (F (lanes_fma) (factor, q, factor)
                              / F (lanes_fma) (a, SPLAT (slope), SPLAT (1)),
                          n);
}

INLINE LANES
F (lanes_erfc) (LANES x)
{
  LANES a = F (lanes_min) (SPLAT (PICK (10.5f, 27.5)), F (lanes_abs) (x));
  LANES t = a / (a + 3);
  LANES tail = F (gaussian_tail) (SPLAT (1), t * POLYNOMIAL (erfc, t - 0.5f), 1,
                                  1.75f, a);
  return F (lanes_select) (x < 0, 2 - tail, tail);
}

/* X times the probability that a standard normal variable is below it.  */
INLINE LANES
F (lanes_gelu) (LANES x)
{
  LANES a = F (lanes_min) (SPLAT (PICK (15, 39)), F (lanes_abs) (x));
  LANES t = a / (a + 3);
  LANES tail = F (gaussian_tail) (a * 0.5f, t * POLYNOMIAL (normal, t - 0.5f),
                                  0.5f, 1.25f, a);
  return F (lanes_select) (x < 0, -tail, x - tail);
}
