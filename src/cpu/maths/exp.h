/* A template for each-float.h: the exponential.  The OpenCL kernels include it
   too, with vectors of one lane.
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

/* Return Q and set *LEAD and *N, so that exp (X) is LEAD (1 + Q) 2^floor (N),
   in the variant's quickest way.  */
INLINE LANES
F (exp_parts) (LANES x, LANES *lead, LANES *n)
{
#if defined __AVX512F__ && FRACTION_BITS > 23
  WORDS index;
  *n = F (exp_step) (x, &index);
  LANES r = F (lanes_fma) (*n, SPLAT (-F (ln2_short)), x);
  return F (exp_from_step) (F (lanes_fma) (*n, SPLAT (-F (ln2_rest)), r), index,
                            lead);
#else
  *lead = SPLAT (1);
  return F (exp_split) (x, n);
#endif
}

/* LEAD 2^floor (N), for those parts.  It must not be subnormal.  */
INLINE LANES
F (exp_power) (LANES lead, LANES n)
{
#ifdef __AVX512F__
  return F (lanes_scale) (lead, n);
#else
  (void)lead;
  return F (lanes_power_of_2) (n);
#endif
}

/* Likewise, but the greatest float in place of the power of two above it: with
   a negative Q, the result may yet be finite.  */
INLINE LANES
F (exp_finite_power) (LANES lead, LANES n)
{
  return F (lanes_min) (SPLAT (PICK (FLT_MAX, DBL_MAX)),
                        F (exp_power) (lead, n));
}

/* Y 2^N, which is exp (X), or zero if that vanishes.  Those lanes are not
   scaled, because an underflow is slow on many processors.  */
INLINE LANES
F (exp_finish) (LANES x, LANES y, LANES n)
{
  const LANES least = SPLAT (PICK (-104, -746));
#ifdef __AVX512F__
  return LANES_X86 (maskz_scalef) (
      PICK (_mm512_cmp_ps_mask, _mm512_cmp_pd_mask) (x, least, _CMP_NLT_UQ), y,
      n);
#else
  LANES zero = SPLAT (0);
  return F (lanes_scale) (F (lanes_select) (x < least, zero, y),
                          F (lanes_select) (x < least, zero, n));
#endif
}

/* exp (X), for an X that is not far past overflow.  */
INLINE LANES
F (exp_bounded) (LANES x)
{
  LANES n;
#if FRACTION_BITS == 23
  LANES r = F (exp_reduce) (x, &n), one = SPLAT (1);
  LANES y = F (lanes_fma) (F (lanes_fma) (POLYNOMIAL (exp, r), r, one), r, one);
#elif defined __AVX512F__
  LANES lead, q = F (exp_parts) (x, &lead, &n);
  LANES y = F (lanes_fma) (lead, q, lead);
#else
  /* Three more additions save a rounding, so that exp (1) is e.  */
  LANES r = F (exp_reduce) (x, &n), y = 1 + r;
  y += F (lanes_fma) (r * r, POLYNOMIAL (exp, r), (1 - y) + r);
#endif
  return F (exp_finish) (x, y, n);
}

/* Just past the logarithm of the greatest float.  */
static const REAL F (exp_overflow) = PICK (88.73f, 709.79);

INLINE LANES
F (lanes_exp) (LANES x)
{
  return F (exp_bounded) (F (lanes_min) (SPLAT (F (exp_overflow)), x));
}

/* exp (X) - 1, where exp (X) is far from overflow and from underflow.  */
INLINE LANES
F (expm1_moderate) (LANES x)
{
  LANES lead, n, q = F (exp_parts) (x, &lead, &n);
  LANES power = F (exp_power) (lead, n);
  return F (lanes_fma) (power, q, power - 1);
}

INLINE LANES
F (lanes_expm1) (LANES x)
{
  LANES lead, n;
  LANES q
      = F (exp_parts) (F (lanes_clamp) (x, -40, F (exp_overflow)), &lead, &n);
  LANES power = F (exp_finite_power) (lead, n);
  return F (lanes_copysign) (F (lanes_fma) (power, q, power - 1), x);
}
