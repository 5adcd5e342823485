/* The layouts of quantized blocks.  A block is decoded a group of 32 elements
   at a time, and each group a vector at a time.  These are inlined with a
   constant scheme, and the compiler then finds a group's scales only once.

   A product of a scale and a code is exact in f32, so it does not matter
   whether a minimum is added to it with one rounding or two.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_QUANTIZED_LAYOUTS_H
#define MORPH_CPU_QUANTIZED_LAYOUTS_H

#include "cpu/quantized/blocks.h"
#include "cpu/quantized/lanes.h"

enum
{
  GROUP = 32
};

static const float q4_0_levels[16]
    = { -8, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7 };

/* Twice those of E2M1, with +0 for -0.  */
static const float mxfp4_levels[16]
    = { 0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12 };

static const float nf4_levels[16] = {
  -1.0f,        -0.6961928f,  -0.52507305f,  -0.3949175f,
  -0.28444138f, -0.18477343f, -0.091050036f, 0.0f,
  0.0795803f,   0.1609302f,   0.2461123f,    0.33791524f,
  0.44070983f,  0.562617f,    0.72295684f,   1.0f,
};

static const float iq4_levels[16]
    = { -127, -104, -83, -65, -49, -35, -22, -10,
        1,    13,   25,  38,  53,  69,  89,  113 };

/* The factor of a group's codes, and what is then added.  In Q2_K, Q3_K and
   Q6_K, the upper half of a group has its own.  */
struct group_scales
{
  f32_lanes factor, other, upper_factor, upper_other;
};

/* COUNT times the f16 at FROM.  */
INLINE f32_lanes
half_times (const uint8_t *from, int count)
{
  return splat_half (from) * to_floats ((s32_lanes){ 0 } + count);
}

/* The six-bit scale of the 16 elements of a Q3_K BLOCK that are number PART. */
INLINE int
q3_k_scale (const uint8_t *block, int part)
{
  return ((block[96 + part % 8] >> 4 * (part / 8) & 15)
          | (block[104 + part % 4] >> 2 * (part / 4) & 3) << 4)
         - 32;
}

INLINE int
iq4_xs_scale (const uint8_t *block, int group)
{
  return ((block[4 + group / 2] >> 4 * (group % 2) & 15)
          | (block[2 + group / 4] >> 2 * (group % 4) & 3) << 4)
         - 32;
}

INLINE struct group_scales
k_scales (const uint8_t *block, int group)
{
  const uint8_t *packed = block + 4 + group % 4;
  int scale
      = group < 4 ? packed[0] & 63 : (packed[8] & 15) | (packed[0] >> 6) << 4;
  int least
      = group < 4 ? packed[4] & 63 : packed[8] >> 4 | (packed[4] >> 6) << 4;

  return (struct group_scales){ .factor = half_times (block, scale),
                                .other = -half_times (block + 2, least) };
}

/* The scales of GROUP in BLOCK.  SEPARATE points to that of an NF4 block.  */
INLINE struct group_scales
group_scales (enum quant_scheme scheme, const uint8_t *block, int group,
              const float *separate)
{
  switch (scheme)
    {
    case QUANT_Q4_1:
    case QUANT_Q5_1:
      return (struct group_scales){ .factor = splat_half (block),
                                    .other = splat_half (block + 2) };
    case QUANT_MXFP4:
      return (struct group_scales){
        .factor = lanes_splat_f32 (float_of_bits (
            block[0] < 2 ? (block[0] + 1U) << 21 : (block[0] - 1U) << 23))
      };
    case QUANT_Q4_K:
    case QUANT_Q5_K:
      return k_scales (block, group);
    case QUANT_Q6_K:
      return (struct group_scales){
        .factor = half_times (block + 208, (int8_t)block[192 + 2 * group]),
        .upper_factor = half_times (block + 208, (int8_t)block[193 + 2 * group])
      };
    case QUANT_Q2_K:
      return (struct group_scales){
        half_times (block + 80, block[2 * group] & 15),
        -half_times (block + 82, block[2 * group] >> 4),
        half_times (block + 80, block[2 * group + 1] & 15),
        -half_times (block + 82, block[2 * group + 1] >> 4)
      };
    case QUANT_Q3_K:
      return (struct group_scales){
        .factor = half_times (block + 108, q3_k_scale (block, 2 * group)),
        .upper_factor
        = half_times (block + 108, q3_k_scale (block, 2 * group + 1))
      };
    case QUANT_IQ4_XS:
      return (struct group_scales){ .factor = half_times (
                                        block, iq4_xs_scale (block, group)) };
    case QUANT_NF4:
      return (struct group_scales){ .factor = lanes_splat_f32 (*separate) };
    default:
      return (struct group_scales){ .factor = splat_half (block) };
    }
}

/* Elements from I of the 32 in the 16 bytes at FROM, in the lanes' low bits. */
INLINE s32_lanes
nibbles (const uint8_t *from, int i)
{
  return load_unsigned (from + i % 16) >> 4 * (i / 16);
}

/* The same, of GROUP among the eight in the 128 bytes at FROM.  */
INLINE s32_lanes
k_nibbles (const uint8_t *from, int group, int i)
{
  return load_unsigned (from + (32 * (group / 2) + i)) >> 4 * (group % 2);
}

/* The two-bit codes from I of GROUP, among the eight in 64 bytes at FROM.  */
INLINE s32_lanes
two_bits (const uint8_t *from, int group, int i)
{
  return load_unsigned (from + (32 * (group / 4) + i)) >> 2 * (group % 4) & 3;
}

INLINE s32_lanes
five_bits (const uint8_t *from, int i)
{
  return with_fifth_bits (nibbles (from + 4, i) & 15, from, i);
}

INLINE s32_lanes
q6_k_codes (const uint8_t *block, int group, int i)
{
  int half = group / 4, quarter = group % 4;
  s32_lanes low = load_unsigned (block + (64 * half + 32 * (quarter % 2) + i));
  s32_lanes high = load_unsigned (block + (128 + 32 * half + i));

  return ((low >> 4 * (quarter / 2) & 15) | (high << 4 >> 2 * quarter & 48))
         - 32;
}

/* The values of the low four bits of CODES.  With sixteen lanes, those of all
   codes fit in a vector.  */
INLINE f32_lanes
affine_nibbles (s32_lanes codes, struct group_scales scales)
{
#ifdef __AVX512F__
  const f32_lanes all
      = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };
  return _mm512_permutexvar_ps (
      (__m512i)codes, lanes_fma_f32 (scales.factor, all, scales.other));
#else
  return lanes_fma_f32 (scales.factor, to_floats (codes & 15), scales.other);
#endif
}

/* A vector of values from element I of GROUP in BLOCK.  */
INLINE f32_lanes
group_values (enum quant_scheme scheme, const uint8_t *block, int group, int i,
              struct group_scales scales)
{
  f32_lanes half_factor = i < 16 ? scales.factor : scales.upper_factor;

  switch (scheme)
    {
    case QUANT_Q4_0:
      if (F32_LANES == 16)
        return scaled_levels (q4_0_levels, scales.factor,
                              nibbles (block + 2, i));
      return scales.factor * to_floats ((nibbles (block + 2, i) & 15) - 8);
    case QUANT_Q4_1:
      return affine_nibbles (nibbles (block + 4, i), scales);
    case QUANT_Q5_0:
      return scales.factor * to_floats (five_bits (block + 2, i) - 16);
    case QUANT_Q5_1:
      return lanes_fma_f32 (scales.factor, to_floats (five_bits (block + 4, i)),
                            scales.other);
    case QUANT_MXFP4:
      return scaled_levels (mxfp4_levels, scales.factor,
                            nibbles (block + 1, i));
    case QUANT_Q4_K:
      return affine_nibbles (k_nibbles (block + 16, group, i), scales);
    case QUANT_Q5_K:
      return lanes_fma_f32 (
          scales.factor,
          to_floats ((k_nibbles (block + 48, group, i) & 15)
                     | (load_unsigned (block + 16 + i) << 4 >> group & 16)),
          scales.other);
    case QUANT_Q6_K:
      return half_factor * to_floats (q6_k_codes (block, group, i));
    case QUANT_Q2_K:
      return lanes_fma_f32 (half_factor,
                            to_floats (two_bits (block + 16, group, i)),
                            i < 16 ? scales.other : scales.upper_other);
    case QUANT_Q3_K:
      return half_factor
             * to_floats ((two_bits (block + 32, group, i)
                           | (load_unsigned (block + i) << 2 >> group & 4))
                          - 4);
    case QUANT_IQ4_NL:
      return scaled_levels (iq4_levels, scales.factor, nibbles (block + 2, i));
    case QUANT_IQ4_XS:
      return scaled_levels (iq4_levels, scales.factor,
                            nibbles (block + (8 + 16 * group), i));
    case QUANT_NF4:
      return scaled_levels (nf4_levels, scales.factor,
                            load_nibble_pairs (block + i / 2));
    default:
      return scales.factor * to_floats (load_signed (block + 2 + i));
    }
}

#endif
