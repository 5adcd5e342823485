/* Loops that convert to and from the narrow dtypes, whose codes they keep one
   to a byte.  The loop to T from S is T_from_S_loop.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/narrow.h"

#include "cpu/elementwise/define.h"
#include "cpu/elementwise/halves.h"

/* The f16 with the same fields as CODE.  Only its bias is another.  */
static inline u16
half_of_code (struct narrow_format format, u16 code)
{
  u16 size = code & ((1 << (format.bits - 1)) - 1);
  u16 half = size << (10 - format.fraction_bits)
             | (code << (16 - format.bits) & 0x8000);
  bool has_own_nan = format.nan && !format.infinity;

  return has_own_nan && size == format.nan ? half | 0x7c00 : half;
}

INLINE void
decode (struct narrow_format format, size_t count, f32 *out, const u8 *codes)
{
  const f32 rebias = (f32)(1 << (15 - format.bias));

  for (size_t i = 0; i < count; i += LOOP_PADDING)
    {
      _Alignas(64) u16 halves[LOOP_PADDING];
      for (size_t j = 0; j < LOOP_PADDING; j++)
        halves[j] = half_of_code (format, codes[i + j]);
#if defined __AVX512F__
      for (size_t j = 0; j < LOOP_PADDING; j += 16)
        _mm512_storeu_ps (out + i + j,
                          _mm512_cvtph_ps (*(__m256i *)(halves + j)) * rebias);
#elif defined __F16C__
      for (size_t j = 0; j < LOOP_PADDING; j += 8)
        _mm256_storeu_ps (out + i + j,
                          _mm256_cvtph_ps (*(__m128i *)(halves + j)) * rebias);
#else
      for (size_t j = 0; j < LOOP_PADDING; j++)
        out[i + j] = widen_f16 (halves[j]) * rebias;
#endif
    }
}

static inline s32
encode (struct narrow_format format, f32 x)
{
  const int dropped = 23 - format.fraction_bits;
  /* Beside this, an f32 is spaced as the format's subnormals are.  */
  const f32 anchor = float_of_bits ((128 - format.bias + dropped) << 23);
  s32 size = bits_of_float (fabsf (x));
  s32 rebiased = size - ((127 - format.bias) << 23);
  s32 code = (rebiased + (1 << (dropped - 1)) - 1 + (size >> dropped & 1))
             >> dropped;
  s32 subnormal = bits_of_float (fabsf (x) + anchor) - bits_of_float (anchor);
  s32 sign = bits_of_float (x) >> 31 << (format.bits - 1);

  code = code < format.overflow ? code : format.overflow;
  code = rebiased < 1 << 23 ? subnormal : code;
  return x != x ? (format.nan ? sign | format.nan : 0) : sign | code;
}

#define SIGNED_FLOAT(N)                                                        \
  LOOP (f32_from_##N)                                                          \
  {                                                                            \
    decode (narrow_format (MORPH_##N), count, out, as);                        \
    return NULL;                                                               \
  }                                                                            \
  UNARY (N##_from_f32, u8, f32, encode (narrow_format (MORPH_##N), a))

SIGNED_FLOAT (f8e4m3fn)
SIGNED_FLOAT (f8e5m2)
SIGNED_FLOAT (f6e2m3)
SIGNED_FLOAT (f6e3m2)
SIGNED_FLOAT (f4e2m1)

/* The least f8e8m0 is a subnormal f32.  Its NaN needs a bit of fraction too. */
static inline f32
decode_power (u32 code)
{
  return float_of_bits (code << 23 | (code == 0 || code == 255 ? 1 << 22 : 0));
}

static inline u32
encode_power (f32 x)
{
  u32 bits = bits_of_float (x), code = (bits + (1 << 22)) >> 23;

  code = bits < 3 << 21 ? 0 : code;
  return x > 0 ? code : 255;
}

UNARY (f32_from_f8e8m0, f32, u8, decode_power (a))
UNARY (f8e8m0_from_f32, u8, f32, encode_power (a))

static inline s32
saturate (f32 x, f32 least, f32 greatest)
{
  x = x == x ? x : 0;
  x = x > least ? x : least;
  return (s32)(x < greatest ? x : greatest);
}

UNARY (f32_from_s4, f32, u8, (a ^ 8) - 8)
UNARY (s32_from_s4, s32, u8, (a ^ 8) - 8)
UNARY (s4_from_f32, u8, f32, saturate (a, -8, 7) & 15)
UNARY (f32_from_u4, f32, u8, a)
UNARY (s32_from_u4, s32, u8, a)
UNARY (u4_from_f32, u8, f32, saturate (a, 0, 15))
UNARY (nibble_from_u8, u8, u8, a & 15)

/* The other casts take two steps.  The middle dtype holds every narrow value,
   and what it rounds, it rounds to odd.  */

UNARY (odd_from_f64, f32, f64, round_f64_to_odd (a))
UNARY (odd_from_s32, f32, s32, round_f64_to_odd (a))
UNARY (odd_from_u32, f32, u32, round_f64_to_odd (a))
UNARY (odd_from_c64, f32, c64, round_f64_to_odd (a.re))
UNARY (odd_from_s64, f32, s64, round_s64_to_odd (a))
UNARY (odd_from_u64, f32, u64, round_u64_to_odd (a))

static const loop_function to_odd_f32[MORPH_DTYPE_COUNT] = {
  [MORPH_s32] = odd_from_s32_loop, [MORPH_u32] = odd_from_u32_loop,
  [MORPH_s64] = odd_from_s64_loop, [MORPH_u64] = odd_from_u64_loop,
  [MORPH_f64] = odd_from_f64_loop, [MORPH_c64] = odd_from_c64_loop,
};

static inline bool
is_integer (enum morph_dtype dtype)
{
  return dtype <= MORPH_u64 || dtype == MORPH_s4 || dtype == MORPH_u4;
}

static __attribute__ ((noinline)) const char *
two_steps (size_t count, char *out, enum morph_dtype to, const char *in,
           enum morph_dtype from)
{
  enum
  {
    STEP = 8 * LOOP_PADDING
  };
  _Alignas(64) char middle[STEP * sizeof (f32)];
  loop_function first, second;

  if (!is_integer (to) || !is_integer (from))
    {
      first = to_odd_f32[from] ? to_odd_f32[from]
                               : loop_for_cast (MORPH_f32, from);
      second = loop_for_cast (to, MORPH_f32);
    }
  else if (dtype_is_narrow (to))
    {
      /* Integers wrap.  */
      first = from == MORPH_u8 || dtype_is_narrow (from)
                  ? nibble_from_u8_loop
                  : loop_for_cast (MORPH_u8, from);
      second = nibble_from_u8_loop;
    }
  else
    {
      first = loop_for_cast (MORPH_s32, from);
      second = loop_for_cast (to, MORPH_s32);
    }

  for (size_t i = 0; i < count; i += STEP)
    {
      size_t part = count - i < STEP ? count - i : STEP;
      first (part, middle, in + i * dtype_size (from), NULL, NULL, 0);
      second (part, out + i * dtype_size (to), middle, NULL, NULL, 0);
    }
  return NULL;
}

#define THROUGH(T, S)                                                          \
  LOOP (T##_through_##S)                                                       \
  {                                                                            \
    return two_steps (count, out, MORPH_##T, as, MORPH_##S);                   \
  }
#define ENTRY(T, S) [MORPH_##T][MORPH_##S] = T##_through_##S##_loop,
#define DIRECT(T, S) [MORPH_##T][MORPH_##S] = T##_from_##S##_loop,

/* clang-format off */
#define BOTH_WAYS(X, N, W) X (N, W) X (W, N)

/* The casts of the narrow N that take two steps, but for that to s32.  The
   macro `bool' must not be passed on, which would expand it.  */
#define PAIRS(X, N)                                                            \
  X (N, bool) X (bool, N) BOTH_WAYS (X, N, s8) BOTH_WAYS (X, N, s16)           \
  BOTH_WAYS (X, N, s64) BOTH_WAYS (X, N, u8) BOTH_WAYS (X, N, u16)             \
  BOTH_WAYS (X, N, u32) BOTH_WAYS (X, N, u64) BOTH_WAYS (X, N, f16)            \
  BOTH_WAYS (X, N, bf16) BOTH_WAYS (X, N, f64) BOTH_WAYS (X, N, c32)           \
  BOTH_WAYS (X, N, c64) X (N, s32)                                             \
  X (N, f8e4m3fn) X (N, f8e5m2) X (N, f8e8m0) X (N, f6e2m3) X (N, f6e3m2)      \
  X (N, f4e2m1) X (N, s4) X (N, u4)
#define FLOAT_PAIRS(X, N) PAIRS (X, N) X (s32, N)
#define ALL_PAIRS(X)                                                           \
  FLOAT_PAIRS (X, f8e4m3fn) FLOAT_PAIRS (X, f8e5m2) FLOAT_PAIRS (X, f8e8m0)    \
  FLOAT_PAIRS (X, f6e2m3) FLOAT_PAIRS (X, f6e3m2) FLOAT_PAIRS (X, f4e2m1)      \
  PAIRS (X, s4) PAIRS (X, u4)

ALL_PAIRS (THROUGH)

const struct cast_loops VARIANT (narrow_loops) = { {
  ALL_PAIRS (ENTRY)
  BOTH_WAYS (DIRECT, f8e4m3fn, f32) BOTH_WAYS (DIRECT, f8e5m2, f32)
  BOTH_WAYS (DIRECT, f8e8m0, f32) BOTH_WAYS (DIRECT, f6e2m3, f32)
  BOTH_WAYS (DIRECT, f6e3m2, f32) BOTH_WAYS (DIRECT, f4e2m1, f32)
  BOTH_WAYS (DIRECT, s4, f32) BOTH_WAYS (DIRECT, u4, f32)
  DIRECT (s32, s4) DIRECT (s32, u4)
} };
/* clang-format on */
