/* Conversions to and from the 16-bit floats, without branches, so that the
   compiler can vectorize them.  Rounding is to nearest, with ties to even.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_ELEMENTWISE_HALVES_H
#define MORPH_CPU_ELEMENTWISE_HALVES_H

#include <math.h>
#include <stdint.h>

union single
{
  float value;
  uint32_t bits;
};

static inline uint32_t
bits_of_float (float value)
{
  return (union single){ .value = value }.bits;
}

static inline float
float_of_bits (uint32_t bits)
{
  return (union single){ .bits = bits }.value;
}

static inline float
widen_bf16 (uint32_t half)
{
  return float_of_bits (half << 16);
}

static inline uint32_t
round_to_bf16 (float x)
{
  uint32_t bits = bits_of_float (x);
  uint32_t rounded = bits + 0x7fff + (bits >> 16 & 1);
  return (x != x ? bits | 0x400000 : rounded) >> 16;
}

static inline float
widen_f16 (uint32_t half)
{
  int32_t size = half & 0x7fff;
  uint32_t bias = size >= 0x7c00 ? 255 - 31 : 127 - 15;
  uint32_t normal = (size << 13) + (bias << 23);
  uint32_t subnormal = bits_of_float ((float)size * 0x1p-24f);
  return float_of_bits ((size < 0x400 ? subnormal : normal)
                        | (half & 0x8000) << 16);
}

static inline uint32_t
round_to_f16 (float x)
{
  int32_t size = bits_of_float (fabsf (x));
  int32_t rebiased = size - ((127 - 15) << 23);
  int32_t half = (rebiased + 0xfff + (size >> 13 & 1)) >> 13;
  /* Beside 0.5, an f32 is spaced as the subnormal f16 are.  */
  int32_t subnormal = bits_of_float (fabsf (x) + 0.5f) - bits_of_float (0.5f);

  half = half < 0x7c00 ? half : 0x7c00;
  half = rebiased < 1 << 23 ? subnormal : half;
  return half | (x != x ? 0x200 : 0) | (bits_of_float (x) >> 16 & 0x8000);
}

/* Rounding to odd truncates, and sets the last bit if anything was lost.
   Rounding that to two or more bits fewer is like rounding only once.  */

static inline float
round_f64_to_odd (double x)
{
  float nearest = (float)x;
  uint32_t above = fabs ((double)nearest) > fabs (x);
  uint32_t below = fabs ((double)nearest) < fabs (x);
  return float_of_bits ((bits_of_float (nearest) - above) | above | below);
}

/* X rounded to an odd multiple of 2^11, which an f64 holds.  */
static inline uint64_t
drop_11_bits (uint64_t x)
{
  return (x | ((x & 0x7ff) + 0x7ff)) & ~(uint64_t)0x7ff;
}

static inline float
round_u64_to_odd (uint64_t x)
{
  return round_f64_to_odd ((double)(x >> 53 ? drop_11_bits (x) : x));
}

static inline float
round_s64_to_odd (int64_t x)
{
  uint64_t large = ((uint64_t)x + ((uint64_t)1 << 53)) >> 54;
  return round_f64_to_odd ((double)(large ? (int64_t)drop_11_bits (x) : x));
}

#endif
