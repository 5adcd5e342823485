/* The layouts of quantized blocks.  But for NF4, an element is a small integer,
   its level, times a factor and perhaps plus an offset, which it shares with
   the rest of its part of the block.  The procedures here are inlined with a
   constant scheme.

   A product of a factor and a level is exact in f32, so it does not matter
   whether an offset is added to it with one rounding or two.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_QUANTIZED_LAYOUTS_H
#define MORPH_CPU_QUANTIZED_LAYOUTS_H

#include "cpu/quantized/blocks.h"
#include "cpu/quantized/lanes.h"

/* A scheme's constants.  */
struct format
{
  enum quant_scheme scheme;
  int elements, bytes;
};

#define DEFINE_FORMAT(name, elements, bytes)                                   \
  static const struct format format_##name = { QUANT_##name, elements, bytes };
EACH_QUANT_SCHEME (DEFINE_FORMAT)
#undef DEFINE_FORMAT

/* Twice those of E2M1, with +0 for -0.  */
static const int8_t mxfp4_levels[16]
    = { 0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12 };

static const int8_t iq4_levels[16] = {
  -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113
};

static const float nf4_levels[16] = {
  -1.0f,        -0.6961928f,  -0.52507305f,  -0.3949175f,
  -0.28444138f, -0.18477343f, -0.091050036f, 0.0f,
  0.0795803f,   0.1609302f,   0.2461123f,    0.33791524f,
  0.44070983f,  0.562617f,    0.72295684f,   1.0f,
};

/* Sixteen small scales, in bytes, and the same four at a time.  */
typedef int8_t scale_bytes __attribute__ ((vector_size (16)));
typedef uint32_t scale_words __attribute__ ((vector_size (16)));

INLINE scale_words
load_scale_words (const uint8_t *from)
{
  scale_words words;
  memcpy (&words, from, sizeof words);
  return words;
}

/* Write the first COUNT of SCALES, times UNIT, and perhaps the others.  */
INLINE void
write_scales (float *to, int count, scale_words scales, f32_lanes unit)
{
  UNROLLED
  for (int i = 0; i < count; i += F32_LANES)
    lanes_store_f32 (to + i,
                     unit * to_floats (load_signed ((char *)&scales + i)));
}

/* Q4_K and Q5_K have eight factors and eight offsets of six bits.  The first
   four of each are in bytes whose top bits belong to the last four.  */
INLINE void
k_scales (const uint8_t *block, float *factors, float *offsets)
{
  scale_words x = load_scale_words (block + 4);
  scale_words low
      = (scale_words){ x[0], x[2], x[1], x[2] } >> (scale_words){ 0, 0, 0, 4 };
  scale_words high = (scale_words){ x[0], x[0], x[1], x[1] } >> 2;
  scale_words mask = { 0x3f3f3f3f, 0x0f0f0f0f, 0x3f3f3f3f, 0x0f0f0f0f };
  scale_words both = (low & mask) | (high & (mask ^ 0x3f3f3f3f));

  write_scales (factors, 8, both, splat_half (block));
  write_scales (offsets, 8, (scale_words){ both[2], both[3], both[2], both[3] },
                -splat_half (block + 2));
}

INLINE scale_words
q3_k_scales (const uint8_t *block)
{
  scale_words x = load_scale_words (block + 92);
  scale_words low
      = (scale_words){ x[1], x[2], x[1], x[2] } >> (scale_words){ 0, 0, 4, 4 };
  scale_words high
      = (scale_words){ x[3], x[3], x[3], x[3] } >> (scale_words){ 0, 2, 4, 6 };

  return (
      scale_words)((scale_bytes)((low & 0x0f0f0f0f) | (high & 0x03030303) << 4)
                   - 32);
}

INLINE void
iq4_xs_scales (const uint8_t *block, float *factors)
{
  typedef int32_t integers __attribute__ ((vector_size (32)));
  typedef float floats __attribute__ ((vector_size (32)));
  const integers group = { 0, 1, 2, 3, 4, 5, 6, 7 };
  scale_words x = load_scale_words (block);
  integers low = ((integers){ 0 } + (int32_t)x[1]) >> 4 * group & 15;
  integers high = ((integers){ 0 } + (int32_t)x[0]) >> (12 + 2 * group) & 48;
  floats scales = splat_half (block)[0]
                  * __builtin_convertvector((low | high) - 32, floats);

  memcpy (factors, &scales, sizeof scales);
}

/* The factor and the offset of a BLOCK that is one group, in every lane.  */
INLINE f32_lanes
lone_factor (enum quant_scheme scheme, const uint8_t *block)
{
  if (scheme != QUANT_MXFP4)
    return splat_half (block);
  return lanes_splat_f32 (float_of_bits (block[0] < 2 ? (block[0] + 1U) << 21
                                                      : (block[0] - 1U) << 23));
}

INLINE f32_lanes
lone_offset (const uint8_t *block)
{
  return splat_half (block + 2);
}

/* Write the FACTORS of BLOCK's parts, and their OFFSETS if they have any.  Each
   has room for 16 if the block has several parts.  It is not of NF4.  */
INLINE void
block_scales (enum quant_scheme scheme, const uint8_t *block, float *factors,
              float *offsets)
{
  switch (scheme)
    {
    case QUANT_Q2_K:
      write_scales (factors, 16, load_scale_words (block) & 0x0f0f0f0f,
                    splat_half (block + 80));
      write_scales (offsets, 16, load_scale_words (block) >> 4 & 0x0f0f0f0f,
                    -splat_half (block + 82));
      break;
    case QUANT_Q3_K:
      write_scales (factors, 16, q3_k_scales (block), splat_half (block + 108));
      break;
    case QUANT_Q4_K:
    case QUANT_Q5_K:
      k_scales (block, factors, offsets);
      break;
    case QUANT_Q6_K:
      write_scales (factors, 16, load_scale_words (block + 192),
                    splat_half (block + 208));
      break;
    case QUANT_IQ4_XS:
      iq4_xs_scales (block, factors);
      break;
    default:
      *factors = lone_factor (scheme, block)[0];
      if (quant_has_offsets (scheme))
        *offsets = lone_offset (block)[0];
    }
}

/* The 16 bytes of GROUP in BLOCK, if its codes are their low nibbles and then
   their high ones.  */
INLINE const uint8_t *
nibbles_of (struct format format, const uint8_t *block, int group)
{
  return block + (format.bytes - format.elements / 2 + 16 * group);
}

/* The nibbles of GROUP, among the eight in the 128 bytes at FROM.  */
INLINE group_bytes
k_nibbles (const uint8_t *from, int group)
{
  return bit_fields (from + 32 * (group / 2), 4 * (group % 2), 4, 0);
}

/* The two-bit codes of GROUP, among the eight in the 64 bytes at FROM, moved to
   bit TO.  */
INLINE group_bytes
two_bits (const uint8_t *from, int group, int to)
{
  return bit_fields (from + 32 * (group / 4), 2 * (group % 4), 2, to);
}

/* The levels of GROUP in BLOCK, which is not of NF4.  */
INLINE group_bytes
group_levels (struct format format, const uint8_t *block, int group)
{
  const uint8_t *nibbles = nibbles_of (format, block, group);

  switch (format.scheme)
    {
    case QUANT_Q4_0:
      return split_nibbles (nibbles) - 8;
    case QUANT_Q4_1:
      return split_nibbles (nibbles);
    case QUANT_Q5_0:
      return with_fifth_bits (split_nibbles (nibbles), block + 2) - 16;
    case QUANT_Q5_1:
      return with_fifth_bits (split_nibbles (nibbles), block + 4);
    case QUANT_MXFP4:
      return look_up_bytes (mxfp4_levels, split_nibbles (nibbles));
    case QUANT_IQ4_NL:
    case QUANT_IQ4_XS:
      return look_up_bytes (iq4_levels, split_nibbles (nibbles));
    case QUANT_Q2_K:
      return two_bits (block + 16, group, 0);
    case QUANT_Q3_K:
      return (two_bits (block + 32, group, 0) | bit_fields (block, group, 1, 2))
             - 4;
    case QUANT_Q4_K:
      return k_nibbles (block + 16, group);
    case QUANT_Q5_K:
      return k_nibbles (block + 48, group)
             | bit_fields (block + 16, group, 1, 4);
    case QUANT_Q6_K:
      return (bit_fields (block + (64 * (group / 4) + 32 * (group % 2)),
                          4 * (group / 2 % 2), 4, 0)
              | two_bits (block + 128, group, 4))
             - 32;
    default:
      return bit_fields (block + 2, 0, 8, 0);
    }
}

#endif
