/* The conversions that write_cast is made of.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#define IS_SIGNED(type) ((type)(-1) < 0)
#define GREATEST(type)                                                         \
  ((type)(ULONG_MAX >> (64 - 8 * sizeof (type) + IS_SIGNED (type))))
#define LEAST(type) ((type)(~GREATEST (type)))

/* X, of the float type REAL, truncated to the integer TYPE.  NaN gives 0.  */
#define SATURATE(type, real, x)                                                \
  ((type)((x) >= 2 * (real)(GREATEST (type) / 2 + 1) ? GREATEST (type)         \
          : (x) > (real)LEAST (type)                 ? (type)(x)               \
          : (x) == (x)                               ? LEAST (type)            \
                                                     : 0))

INLINE f32
f32_from_bf16 (bf16 bits)
{
  return as_float ((uint)bits << 16);
}

INLINE bf16
bf16_from_f32 (f32 x)
{
  uint bits = as_uint (x);

  return (x != x ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/* Rounding to odd truncates, and sets the last bit if anything was lost.
   Rounding that again, to a narrower float, is like rounding only once.  */

INLINE f32
odd_from_u64 (u64 x)
{
  int excess = max (40 - (int)clz (x), 0);
  u64 kept = x >> excess;

  return (f32)((kept | (kept << excess != x)) << excess);
}

INLINE f32
odd_from_s64 (s64 x)
{
  return x < 0 ? -odd_from_u64 (-(u64)x) : odd_from_u64 (x);
}

#if HAS_F64
INLINE f32
odd_from_f64 (f64 x)
{
  f32 nearest = (f32)x;
  uint above = fabs ((f64)nearest) > fabs (x);
  uint below = fabs ((f64)nearest) < fabs (x);

  return as_float ((as_uint (nearest) - above) | above | below);
}
#endif
