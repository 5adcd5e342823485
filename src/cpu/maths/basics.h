/* A template for each-float.h: the elementary operations on vectors.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

INLINE LANES
F (lanes_load) (const REAL *address)
{
  LANES x;
  memcpy (&x, address, sizeof x);
  return x;
}

INLINE void
F (lanes_store) (REAL *address, LANES x)
{
  memcpy (address, &x, sizeof x);
}

INLINE LANES
F (lanes_splat) (REAL x)
{
  return x - (LANES){ 0 };
}

/* Each bit from YES where MASK has it set, else from NO.  */
INLINE LANES
F (lanes_merge_bits) (MASK mask, LANES yes, LANES no)
{
#ifdef __AVX512F__
  return (LANES)_mm512_ternarylogic_epi32 ((__m512i)no, (__m512i)yes,
                                           (__m512i)mask, 0xd8);
#else
  return (LANES)((mask & (MASK)yes) | (~mask & (MASK)no));
#endif
}

/* Each lane of MASK is all ones, or none.  */
INLINE LANES
F (lanes_select) (MASK mask, LANES yes, LANES no)
{
#ifdef __AVX512F__
  /* Only of this form does GCC make a masked instruction.  */
  LANES chosen;
#pragma GCC unroll 1
  for (int i = 0; i < LANE_COUNT; i++)
    chosen[i] = mask[i] ? yes[i] : no[i];
  return chosen;
#else
  return F (lanes_merge_bits) (mask, yes, no);
#endif
}

/* The entry of a TABLE of 16 that the low four bits of INDEX give.  */
INLINE LANES
F (lanes_lookup) (const REAL *table, WORDS index)
{
#if defined __AVX512F__ && FRACTION_BITS > 23
  return _mm512_permutex2var_pd (F (lanes_load) (table), (__m512i)index,
                                 F (lanes_load) (table + 8));
#elif defined __AVX512F__
  return _mm512_permutexvar_ps ((__m512i)index, F (lanes_load) (table));
#elif defined __AVX2__ && FRACTION_BITS == 23
  return _mm256_blendv_ps (
      _mm256_permutevar8x32_ps (F (lanes_load) (table), (__m256i)index),
      _mm256_permutevar8x32_ps (F (lanes_load) (table + 8), (__m256i)index),
      (LANES)(index << 28));
#else
  LANES entries = { 0 };
  for (int i = 0; i < LANE_COUNT; i++)
    entries[i] = table[index[i] % 16];
  return entries;
#endif
}

INLINE int
F (lanes_any) (MASK mask)
{
#if defined __AVX512F__
  return _mm512_test_epi32_mask ((__m512i)mask, (__m512i)mask) != 0;
#elif defined LANES_X86
  return LANES_X86 (movemask) ((LANES)mask) != 0;
#else
  int any = 0;
  for (int i = 0; i < LANE_COUNT; i++)
    any |= mask[i] != 0;
  return any;
#endif
}

INLINE MASK
F (lanes_isnan) (LANES x)
{
  return x != x; /* NOLINT(misc-redundant-expression) */
}

/* The minimum and the maximum are B where either operand is NaN.  */

INLINE LANES
F (lanes_min) (LANES a, LANES b)
{
#ifdef LANES_X86
  return LANES_X86 (min) (a, b);
#else
  return F (lanes_select) (a < b, a, b);
#endif
}

INLINE LANES
F (lanes_max) (LANES a, LANES b)
{
#ifdef LANES_X86
  return LANES_X86 (max) (a, b);
#else
  return F (lanes_select) (a > b, a, b);
#endif
}

/* NaN stays NaN.  */
INLINE LANES
F (lanes_clamp) (LANES x, REAL low, REAL high)
{
  return F (lanes_min) (SPLAT (high), F (lanes_max) (SPLAT (low), x));
}

INLINE LANES
F (lanes_abs) (LANES x)
{
  return (LANES)((MASK)x & ~(MASK)SPLAT (-0.0f));
}

INLINE LANES
F (lanes_copysign) (LANES size, LANES sign)
{
  return F (lanes_merge_bits) ((MASK)SPLAT (-0.0f), sign, size);
}

/* X, negated where the top bit of SIGNS is set.  */
INLINE LANES
F (lanes_flip) (LANES x, WORDS signs)
{
  return (LANES)((WORDS)x ^ (signs & (WORDS)SPLAT (-0.0f)));
}

INLINE LANES
F (lanes_sqrt) (LANES x)
{
#ifdef LANES_X86
  return LANES_X86 (sqrt) (x);
#else
  for (int i = 0; i < LANE_COUNT; i++)
    x[i] = PICK (sqrtf, sqrt) (x[i]);
  return x;
#endif
}

INLINE LANES
F (lanes_truncate) (LANES x)
{
#if defined __AVX512F__
  return LANES_X86 (roundscale) (x, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
#elif defined __AVX2__
  return LANES_X86 (round) (x, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
#else
  for (int i = 0; i < LANE_COUNT; i++)
    x[i] = PICK (truncf, trunc) (x[i]);
  return x;
#endif
}

/* A B + C, rounded only once if LANES_HAVE_FMA.  */
INLINE LANES
F (lanes_fma) (LANES a, LANES b, LANES c)
{
#if !LANES_HAVE_FMA
  return a * b + c;
#elif defined LANES_X86
  return LANES_X86 (fmadd) (a, b, c);
#elif defined __aarch64__
  return PICK (vfmaq_f32, vfmaq_f64) (c, a, b);
#else
  for (int i = 0; i < LANE_COUNT; i++)
    c[i] = PICK (fmaf, fma) (a[i], b[i], c[i]);
  return c;
#endif
}

/* A B - C, where C is so near the product that its rounding would matter.  */
INLINE LANES
F (lanes_residual) (LANES a, LANES b, LANES c)
{
#if LANES_HAVE_FMA
  return F (lanes_fma) (a, b, -c);
#else
  /* The product of the upper halves of the digits is exact.  */
  LANES a_high = (LANES)((MASK)a & -(1 << PICK (12, 27))), a_low = a - a_high;
  LANES b_high = (LANES)((MASK)b & -(1 << PICK (12, 27))), b_low = b - b_high;
  return (a_high * b_high - c) + (a_high * b_low + a_low * b);
#endif
}

/* The polynomial of COUNT TERMS, lowest first.  The odd and even terms of a
   long one are summed side by side, to halve the latency.  */
INLINE LANES
F (lanes_polynomial) (const REAL *terms, int count, LANES x)
{
  if (count <= 6)
    {
      LANES sum = SPLAT (terms[count - 1]);
#pragma GCC unroll 8
      for (int i = count - 2; i >= 0; i--)
        sum = F (lanes_fma) (sum, x, SPLAT (terms[i]));
      return sum;
    }

  LANES square = x * x;
  LANES sums[2] = { SPLAT (terms[count - 1]), SPLAT (terms[count - 2]) };

#pragma GCC unroll 32
  for (int i = 2; i < count - 1; i++)
    sums[i % 2]
        = F (lanes_fma) (sums[i % 2], square, SPLAT (terms[count - 1 - i]));
  LANES rest = F (lanes_fma) (sums[(count - 1) % 2], x, sums[count % 2]);
  return F (lanes_fma) (rest, x, SPLAT (terms[0]));
}

/* Likewise, where each lane's INDEX picks one of 16 polynomials.  */
INLINE LANES
F (lanes_piece) (const REAL (*terms)[16], int count, WORDS index, LANES x)
{
  LANES sum = F (lanes_lookup) (terms[count - 1], index);
#pragma GCC unroll 16
  for (int i = count - 2; i >= 0; i--)
    sum = F (lanes_fma) (sum, x, F (lanes_lookup) (terms[i], index));
  return sum;
}

/* Adding this to a small number rounds it to an integer, which the sum's low
   bits then hold.  */
static const REAL F (lanes_shifter) = PICK (0x1.8p23f, 0x1.8p52);

/* Two to the integer N, which must be a normal number.  */
INLINE LANES
F (lanes_power_of_2) (LANES n)
{
  return (LANES)((WORDS)(n + (F (lanes_shifter) + EXPONENT_BIAS))
                 << FRACTION_BITS);
}

/* X times two to the integer N, where |N| is under twice the EXPONENT_BIAS.  */
INLINE LANES
F (lanes_scale) (LANES x, LANES n)
{
#ifdef __AVX512F__
  return LANES_X86 (scalef) (x, n);
#else
  WORDS biased = (WORDS)(n + (F (lanes_shifter) + 2 * EXPONENT_BIAS));
  WORDS half = biased >> 1;
  return x * (LANES)(half << FRACTION_BITS)
         * (LANES)((biased - half) << FRACTION_BITS);
#endif
}
