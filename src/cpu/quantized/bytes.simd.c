/* The vector code for products of quantized weights with vectors in Q8_0.

   A word holds two terms as s16; or with VNNI four bytes, of which the weights'
   are made unsigned by adding 128.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/quantized/bytes.h"

#include "cpu/quantized/lanes.h"
#include "cpu/simd/multiply-add.h"
#include "cpu/tiles/tiles.h"

enum
{
  BAND_VECTORS = 2,
  BAND = BAND_VECTORS * F32_LANES,
  MOST_WORDS = QUANT_GROUP / 2
};

/* A group of terms in a band.  */
struct group
{
  f32_lanes scales[BAND_VECTORS];
  s32_lanes sums[2][BAND_VECTORS]; /* Of the levels in each part.  */
  word_lanes words[][BAND_VECTORS];
};

#define GROUP_BYTES(per_word)                                                  \
  (sizeof (struct group) + sizeof (uint32_t) * BAND * QUANT_GROUP / (per_word))

INLINE word_lanes
add_products (int per_word, uint32_t weights, word_lanes x, word_lanes sum)
{
  word_lanes each = (word_lanes){ 0 } + weights;

#ifdef VNNI
  if (per_word == 4)
    return vnni_quad_products (each, x, sum);
#endif
  (void)per_word;
  return add_pair_products (each, x, sum);
}

/* Write COUNT LEVELS as words.  If they are bytes, they are moved by BIAS.  */
INLINE void
write_words (int per_word, void *restrict to, const int8_t *restrict levels,
             int64_t count, int bias)
{
  for (int64_t i = 0; i < count; i++)
    if (per_word == 4)
      ((uint8_t *)to)[i] = (uint8_t)(levels[i] + bias);
    else
      memcpy ((char *)to + 2 * i, &(int16_t){ levels[i] }, 2);
}

INLINE void
pack (int per_word, enum quant_scheme scheme, char *band, const uint8_t *x,
      int64_t count, int64_t groups)
{
  const int words = QUANT_GROUP / per_word;
  const uint32_t ones = per_word == 4 ? 0x01010101 : 0x00010001;
  int part_words = quant_part_size (scheme) / per_word;
  uint32_t rows[BAND][MOST_WORDS] = { 0 };
  float scales[BAND] = { 0 };

  for (int64_t g = 0; g < groups; g++, band += GROUP_BYTES (per_word))
    {
      struct group *group = (struct group *)band;

      for (int64_t i = 0; i < count; i++)
        {
          const uint8_t *block = x + (i * groups + g) * Q8_0_BYTES;
          scales[i] = splat_half (block)[0];
          write_words (per_word, rows[i], (const int8_t *)block + 2,
                       QUANT_GROUP, 0);
        }
      memcpy (group->scales, scales, sizeof scales);
      tile_copy_for (4) (group->words, BAND, 1, rows, 1, MOST_WORDS, words,
                         BAND);
      for (int part = 0; part * part_words < words; part++)
        for (int v = 0; v < BAND_VECTORS; v++)
          {
            word_lanes sum = { 0 };
            for (int w = part * part_words; w < (part + 1) * part_words; w++)
              sum = add_products (per_word, ones, group->words[w][v], sum);
            group->sums[part][v] = (s32_lanes)sum;
          }
    }
}

/* BYTE_ROWS runs, ready to multiply.  */
struct weights
{
  _Alignas(64) uint32_t words[BYTE_ROWS][QUANT_RUN / 2];
  float factors[BYTE_ROWS][QUANT_RUN / 16], offsets[BYTE_ROWS][QUANT_RUN / 16];
};

/* What the vector code is specialized for.  */
struct shape
{
  int per_word, part_size;
  bool has_offsets;
};

/* Add to SUMS, whose rows are PITCH apart, the products of the part number
   INDEX of WEIGHTS with the part number PART of GROUP.  */
INLINE void
multiply_part (struct shape shape, const struct weights *weights, int64_t index,
               const struct group *group, int64_t part,
               f32_lanes *restrict sums, int64_t pitch)
{
  const int words = shape.part_size / shape.per_word;
  word_lanes totals[BYTE_ROWS][BAND_VECTORS];

  UNROLLED
  for (int i = 0; i < BYTE_ROWS * BAND_VECTORS; i++)
    totals[i / BAND_VECTORS][i % BAND_VECTORS]
        = (word_lanes)group->sums[part][i % BAND_VECTORS]
          * (shape.per_word == 4 ? -128U : 0);
#pragma GCC unroll 4
  for (int w = 0; w < words; w++)
    {
      UNROLLED
      for (int i = 0; i < BYTE_ROWS * BAND_VECTORS; i++)
        {
          int r = i / BAND_VECTORS, v = i % BAND_VECTORS;
          totals[r][v] = add_products (
              shape.per_word, weights->words[r][index * words + w],
              group->words[part * words + w][v], totals[r][v]);
          /* Or GCC regroups the sums, and runs out of registers.  */
          IN_REGISTER (totals[r][v]);
        }
    }
  UNROLLED
  for (int i = 0; i < BYTE_ROWS * BAND_VECTORS; i++)
    {
      int r = i / BAND_VECTORS, v = i % BAND_VECTORS;
      f32_lanes sum = lanes_fma_f32 (
          to_floats ((s32_lanes)totals[r][v]) * group->scales[v],
          lanes_splat_f32 (weights->factors[r][index]), sums[r * pitch + v]);
      if (shape.has_offsets)
        sum = lanes_fma_f32 (to_floats (group->sums[part][v])
                                 * group->scales[v],
                             lanes_splat_f32 (weights->offsets[r][index]), sum);
      sums[r * pitch + v] = sum;
    }
}

INLINE void
multiply_bands (struct shape shape, const struct weights *weights,
                int64_t groups, struct byte_bands x, f32_lanes *sums)
{
  const uint64_t parts = QUANT_GROUP / shape.part_size;

  for (int64_t band = 0; band < x.count; band++)
    for (uint64_t index = 0; index < groups * parts; index++)
      multiply_part (
          shape, weights, (int64_t)index,
          (const struct group *)(x.data + band * x.step
                                 + index / parts
                                       * GROUP_BYTES (shape.per_word)),
          (int64_t)(index % parts), sums + band * BAND_VECTORS,
          x.count * BAND_VECTORS);
}

INLINE void
multiply (int per_word, enum quant_scheme scheme, const struct quant_run *runs,
          int64_t rows, int64_t groups, struct byte_bands x, float *sums)
{
  struct weights weights;

  for (int r = 0; r < BYTE_ROWS; r++)
    {
      const struct quant_run *run = &runs[min64 (r, rows - 1)];
      write_words (per_word, weights.words[r], run->levels,
                   groups * QUANT_GROUP, 128);
      memcpy (weights.factors[r], run->factors, sizeof weights.factors[r]);
      memcpy (weights.offsets[r], run->offsets, sizeof weights.offsets[r]);
    }

#define CASE(size, offsets)                                                    \
  if (quant_part_size (scheme) == (size)                                       \
      && quant_has_offsets (scheme) == (offsets))                              \
  multiply_bands ((struct shape){ per_word, size, offsets }, &weights, groups, \
                  x, (f32_lanes *)sums)
  CASE (16, false);
  CASE (16, true);
  CASE (32, false);
  CASE (32, true);
#undef CASE
}

#define DEFINE(per_word)                                                       \
  static void pack_##per_word (enum quant_scheme scheme, char *band,           \
                               const uint8_t *x, int64_t count,                \
                               int64_t groups)                                 \
  {                                                                            \
    pack (per_word, scheme, band, x, count, groups);                           \
  }                                                                            \
  static void multiply_##per_word (                                            \
      enum quant_scheme scheme, const struct quant_run *runs, int64_t rows,    \
      int64_t groups, struct byte_bands x, float *sums)                        \
  {                                                                            \
    multiply (per_word, scheme, runs, rows, groups, x, sums);                  \
  }
#define KERNELS(per_word)                                                      \
  {                                                                            \
    BAND, GROUP_BYTES (per_word), pack_##per_word, multiply_##per_word         \
  }

DEFINE (2)
#ifdef VNNI
DEFINE (4)
const struct byte_table VARIANT (byte_table) = { KERNELS (2), KERNELS (4) };
#else
const struct byte_table VARIANT (byte_table) = { .pairs = KERNELS (2) };
#endif
