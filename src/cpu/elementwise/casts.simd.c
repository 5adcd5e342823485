/* Loops that convert between dtypes.  The loop to T from S is T_from_S_loop.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/elementwise/define.h"
#include "cpu/elementwise/halves.h"

#include <float.h>

/* This needs the macros of define.h.  */
#include "cpu/elementwise/cast-formulas.h"

/* From the float S to the integer T, whose values are from LEAST below END.
   The float just under END truncates to the greatest, unless T is so wide
   that floats skip it.  */
#define SATURATE(T, S, epsilon, least, end, greatest)                          \
  static inline T T##_from_##S (S x)                                           \
  {                                                                            \
    const S top = (S)(end) * (1 - (epsilon) / 2);                              \
    S inside = x == x ? x : 0;                                                 \
    inside = inside > (S)(least) ? inside : (S)(least);                        \
    inside = inside < top ? inside : top;                                      \
    T skipped = sizeof (T) >= sizeof (S) && x > top ? (greatest) : 0;          \
    return (T)inside | skipped;                                                \
  }                                                                            \
  UNARY (T##_from_##S, T, S, T##_from_##S (a))

#ifdef __AVX512F__
/* The processor converts what is out of range to the least integer, so only NaN
   and large numbers need mending.  FROM and TO prefix the intrinsics for N of S
   and of T, and P is the suffix for S.  */
#define CONVERT(T, bits, S, P, N, FROM, TO)                                    \
  LOOP (T##_from_##S)                                                          \
  {                                                                            \
    for (size_t i = 0; i < count; i += (N))                                    \
      {                                                                        \
        __auto_type x = FROM##_loadu_##P ((const S *)as + i);                  \
        __auto_type whole = _mm512_maskz_cvtt##P##_epi##bits (                 \
            FROM##_cmp_##P##_mask (x, x, _CMP_ORD_Q), x);                      \
        whole = TO##_mask_set1_epi##bits (                                     \
            whole,                                                             \
            FROM##_cmp_##P##_mask (x, FROM##_set1_##P (-(S)INT##bits##_MIN),   \
                                   _CMP_GE_OQ),                                \
            INT##bits##_MAX);                                                  \
        memcpy ((T *)out + i, &whole, sizeof whole);                           \
      }                                                                        \
    return NULL;                                                               \
  }

CONVERT (s32, 32, f32, ps, 16, _mm512, _mm512)
CONVERT (s32, 32, f64, pd, 8, _mm512, _mm256)
CONVERT (s64, 64, f32, ps, 8, _mm256, _mm512)
CONVERT (s64, 64, f64, pd, 8, _mm512, _mm512)
#else
SATURATE (s32, f32, FLT_EPSILON, -0x1p31, 0x1p31, INT32_MAX)
SATURATE (s32, f64, DBL_EPSILON, -0x1p31, 0x1p31, INT32_MAX)
SATURATE (s64, f32, FLT_EPSILON, -0x1p63, 0x1p63, INT64_MAX)
SATURATE (s64, f64, DBL_EPSILON, -0x1p63, 0x1p63, INT64_MAX)
#endif

#define SATURATE_OTHERS(S, epsilon)                                            \
  SATURATE (s8, S, epsilon, -0x1p7, 0x1p7, INT8_MAX)                           \
  SATURATE (s16, S, epsilon, -0x1p15, 0x1p15, INT16_MAX)                       \
  SATURATE (u8, S, epsilon, 0, 0x1p8, UINT8_MAX)                               \
  SATURATE (u16, S, epsilon, 0, 0x1p16, UINT16_MAX)                            \
  SATURATE (u32, S, epsilon, 0, 0x1p32, UINT32_MAX)                            \
  SATURATE (u64, S, epsilon, 0, 0x1p64, UINT64_MAX)

SATURATE_OTHERS (f32, FLT_EPSILON)
SATURATE_OTHERS (f64, DBL_EPSILON)

#if defined __F16C__ && VECTOR_BYTES > 16
/* As many f16 as a vector has f32.  */
typedef long long halves __attribute__ ((vector_size (VECTOR_BYTES / 2)));

LOOP (f32_from_f16)
{
  for (size_t i = 0; i < count; i += sizeof (halves) / sizeof (u16))
    {
      halves narrow;
      memcpy (&narrow, (const u16 *)as + i, sizeof narrow);
      lanes_f32 wide = INTRINSIC (cvtph_ps) (narrow);
      memcpy ((f32 *)out + i, &wide, sizeof wide);
    }
  return NULL;
}

LOOP (f16_from_f32)
{
  for (size_t i = 0; i < count; i += sizeof (halves) / sizeof (u16))
    {
      halves narrow
          = INTRINSIC (cvtps_ph) (INTRINSIC (loadu_ps) ((const f32 *)as + i),
                                  _MM_FROUND_TO_NEAREST_INT);
      memcpy ((u16 *)out + i, &narrow, sizeof narrow);
    }
  return NULL;
}
#else
UNARY (f32_from_f16, f32, u16, widen_f16 (a))
UNARY (f16_from_f32, u16, f32, round_to_f16 (a))
#endif
UNARY (f32_from_bf16, f32, u16, widen_bf16 (a))
UNARY (bf16_from_f32, u16, f32, round_to_bf16 (a))

/* Rounding to odd: steps on the way to a half that cause no second error.  */
UNARY (odd_from_f64, f32, f64, round_f64_to_odd (a))
UNARY (odd_from_s32, f32, s32, round_f64_to_odd (a))
UNARY (odd_from_u32, f32, u32, round_f64_to_odd (a))
UNARY (odd_from_c64, f32, c64, round_f64_to_odd (a.re))
UNARY (odd_from_s64, f32, s64, round_s64_to_odd (a))
UNARY (odd_from_u64, f32, u64, round_u64_to_odd (a))

/* The other casts take two steps, through an f32 or an f64.  */

enum
{
#define DTYPE(name, type, kind) SIZE_##name = sizeof (type),
#include <guile-morph/dtypes.def>
#undef DTYPE
};

static __attribute__ ((noinline)) const char *
two_steps (size_t count, char *out, size_t out_size, loop_function second,
           const char *in, size_t in_size, loop_function first)
{
  enum
  {
    STEP = 4 * LOOP_PADDING
  };
  _Alignas(64) char middle[STEP * sizeof (f64)];

  for (size_t i = 0; i < count; i += STEP)
    {
      size_t part = count - i < STEP ? count - i : STEP;
      first (part, middle, in + i * in_size, NULL, NULL, 0);
      second (part, out + i * out_size, middle, NULL, NULL, 0);
    }
  return NULL;
}

#define TWO_STEPS(T, second, first, S)                                         \
  LOOP (T##_from_##S)                                                          \
  {                                                                            \
    return two_steps (count, out, SIZE_##T, T##_from_##second##_loop, as,      \
                      SIZE_##S, first##_from_##S##_loop);                      \
  }

#define THROUGH(T, middle, S) TWO_STEPS (T, middle, middle, S)

#define TO_HALVES(middle, S)                                                   \
  TWO_STEPS (f16, f32, middle, S) TWO_STEPS (bf16, f32, middle, S)

#define TO_COMPLEX(S) THROUGH (c32, f32, S) THROUGH (c64, f64, S)

#define TO_INTEGERS(middle, S)                                                 \
  THROUGH (s8, middle, S)                                                      \
  THROUGH (s16, middle, S)                                                     \
  THROUGH (s32, middle, S)                                                     \
  THROUGH (s64, middle, S)                                                     \
  THROUGH (u8, middle, S)                                                      \
  THROUGH (u16, middle, S)                                                     \
  THROUGH (u32, middle, S)                                                     \
  THROUGH (u64, middle, S)

#define FROM_HALF(S)                                                           \
  TO_INTEGERS (f32, S)                                                         \
  TO_HALVES (f32, S)                                                           \
  THROUGH (bool, f32, S)                                                       \
  THROUGH (f64, f32, S)                                                        \
  THROUGH (c32, f32, S)                                                        \
  THROUGH (c64, f32, S)

/* clang-format off */
TO_HALVES (f32, bool) TO_COMPLEX (bool)
TO_HALVES (f32, s8)   TO_COMPLEX (s8)
TO_HALVES (f32, s16)  TO_COMPLEX (s16)
TO_HALVES (odd, s32)  TO_COMPLEX (s32)
TO_HALVES (odd, s64)  TO_COMPLEX (s64)
TO_HALVES (f32, u8)   TO_COMPLEX (u8)
TO_HALVES (f32, u16)  TO_COMPLEX (u16)
TO_HALVES (odd, u32)  TO_COMPLEX (u32)
TO_HALVES (odd, u64)  TO_COMPLEX (u64)
TO_HALVES (odd, f64)
TO_HALVES (f32, c32)  TO_INTEGERS (f32, c32)
TO_HALVES (odd, c64)  TO_INTEGERS (f64, c64)
FROM_HALF (f16)
FROM_HALF (bf16)

#define CAST_AS(T, same, S) [MORPH_##T][MORPH_##S] = same##_from_##S##_loop
#define CAST(T, S) CAST_AS (T, T, S)

/* SIGN is s where S has loops of its own to signed integers, else u.  */
#define CASTS_FROM(S, sign)                                                   \
  CAST (bool, S), CAST (u8, S), CAST (u16, S), CAST (u32, S), CAST (u64, S),  \
  CAST_AS (s8, sign##8, S), CAST_AS (s16, sign##16, S),                       \
  CAST_AS (s32, sign##32, S), CAST_AS (s64, sign##64, S),                     \
  CAST (f16, S), CAST (bf16, S), CAST (f32, S), CAST (f64, S),                \
  CAST (c32, S), CAST (c64, S)

const struct cast_loops VARIANT (cast_loops) = { {
  CASTS_FROM (bool, u),
  CASTS_FROM (s8, u), CASTS_FROM (s16, u), CASTS_FROM (s32, u),
  CASTS_FROM (s64, u),
  CASTS_FROM (u8, u), CASTS_FROM (u16, u), CASTS_FROM (u32, u),
  CASTS_FROM (u64, u),
  CASTS_FROM (f16, s), CASTS_FROM (bf16, s), CASTS_FROM (f32, s),
  CASTS_FROM (f64, s), CASTS_FROM (c32, s), CASTS_FROM (c64, s),
} };
/* clang-format on */
