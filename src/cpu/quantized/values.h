/* The values of quantized blocks, in f32.  A run of blocks is opened, and then
   decoded a vector at a time.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_QUANTIZED_VALUES_H
#define MORPH_CPU_QUANTIZED_VALUES_H

#include "cpu/quantized/layouts.h"

/* Whether a vector or two hold the values of all of a part's codes, so that a
   permutation decodes them.  */
INLINE bool
is_permuted (enum quant_scheme scheme)
{
  return F32_LANES == 16
         && (scheme == QUANT_Q4_0 || scheme == QUANT_Q4_1
             || scheme == QUANT_MXFP4 || scheme == QUANT_IQ4_NL
             || scheme == QUANT_IQ4_XS || scheme == QUANT_Q4_K
             || scheme == QUANT_Q2_K || scheme == QUANT_Q5_0
             || scheme == QUANT_Q5_1);
}

/* Whether group_values reads the levels of an opened run.  */
INLINE bool
needs_levels (enum quant_scheme scheme)
{
  return !is_permuted (scheme) && scheme != QUANT_Q8_0 && scheme != QUANT_NF4;
}

/* Whether it reads the scales.  */
INLINE bool
needs_scales (struct format format)
{
  return format.elements > QUANT_GROUP || format.scheme == QUANT_NF4;
}

/* A block of an opened run.  */
struct block
{
  const uint8_t *bytes;
  const float *factors, *offsets;
  const int8_t *levels;
};

INLINE struct block
block_of (struct format format, const struct quant_run *run, int64_t index)
{
  int64_t part = index * (format.elements / quant_part_size (format.scheme));

  return (struct block){ run->bytes + index * format.bytes, run->factors + part,
                         run->offsets + part,
                         run->levels + index * format.elements };
}

/* LEVELS as values of the part of BLOCK that has element I of GROUP.  */
INLINE f32_lanes
scaled (struct format format, struct block block, int group, int i,
        f32_lanes levels)
{
  int size = quant_part_size (format.scheme);
  int part = group * (QUANT_GROUP / size) + i / size;
  f32_lanes factor = needs_scales (format)
                         ? lanes_splat_f32 (block.factors[part])
                         : lone_factor (format.scheme, block.bytes);

  if (!quant_has_offsets (format.scheme))
    return factor * levels;
  return lanes_fma_f32 (factor, levels,
                        needs_scales (format)
                            ? lanes_splat_f32 (block.offsets[part])
                            : lone_offset (block.bytes));
}

#if F32_LANES == 16
INLINE f32_lanes
permuted_values (struct format format, struct block block, int group, int i)
{
  enum quant_scheme scheme = format.scheme;
  s32_lanes all = { EACH_LANE (16, PARTNER, 0) }, codes;

  if (scheme == QUANT_Q2_K)
    {
      codes = load_unsigned (block.bytes + (16 + 32 * (group / 4) + i))
              >> 4 * (group / 2 % 2);
      all = all >> 2 * (group % 2) & 3;
    }
  else if (scheme == QUANT_Q4_K)
    codes = load_unsigned (block.bytes + (16 + 32 * (group / 2) + i))
            >> 4 * (group % 2);
  else
    codes = load_unsigned (nibbles_of (format, block.bytes, group))
            >> 4 * (i / 16);

  if (scheme == QUANT_Q4_0)
    all -= 8;
  else if (scheme == QUANT_MXFP4)
    all = load_signed (mxfp4_levels);
  else if (scheme == QUANT_IQ4_NL || scheme == QUANT_IQ4_XS)
    all = load_signed (iq4_levels);
  else if (scheme == QUANT_Q5_0)
    all -= 16;

  f32_lanes values = _mm512_permutexvar_ps (
      (__m512i)codes, scaled (format, block, group, i, to_floats (all)));
  if (scheme != QUANT_Q5_0 && scheme != QUANT_Q5_1)
    return values;

  uint16_t fifth_bits;
  memcpy (&fifth_bits, nibbles_of (format, block.bytes, 0) - 4 + i / 8, 2);
  return _mm512_mask_permutexvar_ps (
      values, fifth_bits, (__m512i)codes,
      scaled (format, block, group, i, to_floats (all + 16)));
}
#endif

/* A vector of values from element I of GROUP in BLOCK.  */
INLINE f32_lanes
group_values (struct format format, struct block block, int group, int i)
{
  int at = QUANT_GROUP * group + i;

#if F32_LANES == 16
  if (is_permuted (format.scheme))
    return permuted_values (format, block, group, i);
#endif
  if (format.scheme == QUANT_NF4)
    return scaled_levels (nf4_levels, lanes_splat_f32 (block.factors[0]),
                          load_nibble_pairs (block.bytes + i / 2));
  return scaled (format, block, group, i,
                 to_floats (format.scheme == QUANT_Q8_0
                                ? load_signed (block.bytes + 2 + i)
                                : load_signed (block.levels + at)));
}

#endif
