/* A template for each-float.h: logarithms.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

/* Return F and set the integer *K, so that the positive, normal X is
   (1 + F) 2^K, with 1 + F between the roots of 1/2 and of 2.  */
INLINE LANES
F (log_split_normal) (LANES x, LANES *k)
{
  const WORDS root = (WORDS)SPLAT (M_SQRT1_2), one = (WORDS)SPLAT (1);
  WORDS biased = ((WORDS)x + (one - root)) >> FRACTION_BITS;

  *k = (LANES)(biased + (WORDS)SPLAT (F (lanes_shifter)))
       - (F (lanes_shifter) + EXPONENT_BIAS);
  return (LANES)((WORDS)x - (biased << FRACTION_BITS) + one) - 1;
}

/* Likewise for any X.  Where the logarithm is not finite, F + *K is it.  */
INLINE LANES
F (log_split) (LANES x, LANES *k)
{
#ifdef __AVX512F__
  LANES m = LANES_X86 (getmant) (x, _MM_MANT_NORM_1_2, _MM_MANT_SIGN_nan);
  MASK high = m > (REAL)M_SQRT2;

  *k = LANES_X86 (getexp) (x);
  *k = F (lanes_select) (high, *k + 1, *k);
  return F (lanes_select) (high, m * 0.5f, m) - 1;
#else
  MASK tiny = x < PICK (0x1p-126f, 0x1p-1022);
  LANES f = F (log_split_normal) (F (lanes_select) (tiny, x * 0x1p60f, x), k);

  *k = F (lanes_select) (tiny, *k - 60, *k);
  *k = F (lanes_select) (x < INFINITY, *k, x);
  *k = F (lanes_select) (x == 0, SPLAT (-INFINITY), *k);
  *k = F (lanes_select) (x < 0, SPLAT (NAN), *k);
  return f;
#endif
}

/* log (1 + F), which is 2 atanh (S); and 2 S is F - S F.  */
INLINE LANES
F (log_near_one) (LANES f)
{
  LANES s = f / (f + 2), z = s * s;
  return F (lanes_fma) (s, F (lanes_fma) (z, POLYNOMIAL (log, z), -f), f);
}

/* log (1 + F), for F from 0 to 1.  */
INLINE LANES
F (log_to_two) (LANES f)
{
  LANES s = f / (f + 2), z = s * s;
  return F (lanes_fma) (s, F (lanes_fma) (z, POLYNOMIAL (log_to_two, z), -f),
                        f);
}

/* K log 2 + X.  */
INLINE LANES
F (add_ln2s) (LANES k, LANES x)
{
#if LANES_HAVE_FMA
  return F (lanes_fma) (k, SPLAT (M_LN2), x);
#else
  return k * F (ln2_high) + (k * F (ln2_low) + x);
#endif
}

INLINE LANES
F (lanes_log) (LANES x)
{
  LANES k, f = F (log_split) (x, &k);
  return F (add_ln2s) (k, F (log_near_one) (f));
}

INLINE LANES
F (lanes_log2) (LANES x)
{
  LANES k, f = F (log_split) (x, &k);
  return F (lanes_fma) (F (log_near_one) (f), SPLAT (M_LOG2E), k);
}

INLINE LANES
F (lanes_log10) (LANES x)
{
  /* The common logarithm of 2, split as ln2_high and ln2_low are.  */
  const REAL high = PICK (0x1.344p-2f, 0x1.34413509f7p-2);
  const REAL low = PICK (0x1.3509f8p-18f, 0x1.3fde623e2566bp-43);
  LANES k, f = F (log_split) (x, &k);
  LANES rest = F (lanes_fma) (F (log_near_one) (f), SPLAT (M_LOG10E), k * low);
  return F (lanes_fma) (k, SPLAT (high), rest);
}

/* log (1 + X), except that a zero may have either sign.  */
INLINE LANES
F (log1p_unsigned) (LANES x)
{
#ifdef __AVX512F__
  /* The answers of fixupimm to each class of 1 + X, from the low digit up: NaN
     to two kinds of NaN, -inf to 0, none to 1, NaN to -inf, inf to inf, NaN to
     a negative number, and none to a positive one.  */
  const WORDS limits = (WORDS){ 0 } + 0x03530422;
  LANES sum = F (lanes_fma) (x, SPLAT (M_SQRT2 / 2), SPLAT (M_SQRT2 / 2));
  LANES k = LANES_X86 (getexp) (sum) + 1;
  LANES unit = F (lanes_scale) (SPLAT (1), -k);
  LANES y
      = F (add_ln2s) (k, F (log_near_one) (F (lanes_fma) (x, unit, unit - 1)));
  return LANES_X86 (fixupimm) (y, sum, (__m512i)limits, 0);
#else
  LANES sum = 1 + x, lost = x - (sum - 1);
  LANES k, f = F (log_split_normal) (sum, &k);
  LANES unit = F (lanes_power_of_2) (-F (lanes_min) (SPLAT (60), k));
  LANES y = F (add_ln2s) (k, F (log_near_one) (F (lanes_fma) (lost, unit, f)));

  y = F (lanes_select) (x < INFINITY, y, x);
  y = F (lanes_select) (x == -1, SPLAT (-INFINITY), y);
  return F (lanes_select) (x < -1, SPLAT (NAN), y);
#endif
}

INLINE LANES
F (lanes_log1p) (LANES x)
{
  return F (lanes_copysign) (F (log1p_unsigned) (x), x);
}
