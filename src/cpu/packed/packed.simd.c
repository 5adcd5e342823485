/* Packing and unpacking the codes of narrow dtypes.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/packed/packed.h"

#include "core/layout.h"
#include "core/narrow.h"
#include "cpu/tiles/tiles.h"

#include <stdlib.h>
#include <string.h>

#ifdef __AVX2__
#include <immintrin.h>
#endif

enum
{
  /* So many elements, from a multiple of it, fill whole bytes.  */
  GROUP = 4,
  /* The side of a square that is transposed as bytes.  */
  SIDE = 64
};

static inline void
unpack_nibbles (uint8_t *restrict codes, const uint8_t *restrict bytes,
                int64_t count)
{
  for (int64_t i = 0; i < count / 2; i++)
    {
      codes[2 * i] = bytes[i] & 15;
      codes[2 * i + 1] = bytes[i] >> 4;
    }
}

static inline void
unpack_sixes (uint8_t *restrict codes, const uint8_t *restrict bytes,
              int64_t count)
{
  int64_t i = 0;

#ifdef __AVX2__
  typedef uint32_t words __attribute__ ((vector_size (32)));
  /* Each three of 24 bytes go to a word; the upper half is loaded from the
     ninth byte, so as to end with the last.  */
  const __m256i places = _mm256_setr_epi8 (
      0, 1, 2, -1, 3, 4, 5, -1, 6, 7, 8, -1, 9, 10, 11, -1, 4, 5, 6, -1, 7, 8,
      9, -1, 10, 11, 12, -1, 13, 14, 15, -1);
  for (; i + 32 <= count; i += 32, bytes += 24)
    {
      words w = (words)_mm256_shuffle_epi8 (
          _mm256_loadu2_m128i ((const void *)(bytes + 8), (const void *)bytes),
          places);
      w = (w & 0xfff) | (w << 4 & 0xfff0000);
      w = (w & 0x3f003f) | (w << 2 & 0x3f003f00);
      memcpy (codes + i, &w, sizeof w);
    }
#endif
  for (; i < count; i += GROUP, bytes += 3)
    {
      uint32_t word = bytes[0] | bytes[1] << 8 | bytes[2] << 16;
      for (int k = 0; k < GROUP; k++)
        codes[i + k] = word >> 6 * k & 63;
    }
}

static inline void
unpack_line (uint8_t *codes, const uint8_t *memory, int bits, int64_t offset,
             int64_t stride, int64_t count)
{
  int64_t i = 0;

  if (stride == 0)
    {
      memset (codes, packed_ref (memory, bits, offset), (size_t)count);
      return;
    }
  if (stride == 1)
    {
      for (; i < count && (offset + i) % GROUP != 0; i++)
        codes[i] = packed_ref (memory, bits, offset + i);

      const uint8_t *bytes = memory + (offset + i) / GROUP * (bits / 2);
      int64_t whole = (count - i) / GROUP * GROUP;
      if (bits == 4)
        unpack_nibbles (codes + i, bytes, whole);
      else
        unpack_sixes (codes + i, bytes, whole);
      i += whole;
    }
  for (; i < count; i++)
    codes[i] = packed_ref (memory, bits, offset + i * stride);
}

/* For a tile whose columns are contiguous.  */
static void
unpack_transposing (uint8_t *codes, const struct packed_tile *from,
                    int64_t rows, int64_t columns)
{
  uint8_t square[SIDE * SIDE];

  for (int64_t j = 0; j < columns; j += SIDE)
    for (int64_t i = 0; i < rows; i += SIDE)
      {
        int64_t height = min64 (SIDE, rows - i);
        int64_t width = min64 (SIDE, columns - j);
        for (int64_t k = 0; k < width; k++)
          unpack_line (square + k * SIDE, from->memory, from->bits,
                       from->offset + i + (j + k) * from->column, 1, height);
        tile_copy_for (1) (codes + i * columns + j, columns, 1, square, 1, SIDE,
                           height, width);
      }
}

static void
unpack (uint8_t *codes, const struct packed_tile *from, int64_t rows,
        int64_t columns)
{
  if (from->bits == 8)
    tile_copy_for (1) (codes, columns, 1,
                       (const uint8_t *)from->memory + from->offset, from->row,
                       from->column, rows, columns);
  else if (from->row == 1 && llabs (from->column) > 1 && rows >= 2 * GROUP)
    unpack_transposing (codes, from, rows, columns);
  else
    for (int64_t i = 0; i < rows; i++)
      unpack_line (codes + i * columns, from->memory, from->bits,
                   from->offset + i * from->row, from->column, columns);
}

/* COUNT is a multiple of GROUP.  */
static inline void
pack_groups (uint8_t *restrict bytes, int bits, const uint8_t *restrict codes,
             int64_t step, int64_t count)
{
  if (bits == 4)
    for (int64_t i = 0; i < count / 2; i++)
      bytes[i]
          = (uint8_t)(codes[2 * i * step] | codes[(2 * i + 1) * step] << 4);
  else
    for (int64_t i = 0; i < count / GROUP; i++)
      {
        const uint8_t *group = codes + GROUP * i * step;
        bytes[3 * i] = (uint8_t)(group[0] | group[step] << 6);
        bytes[3 * i + 1] = (uint8_t)(group[step] >> 2 | group[2 * step] << 4);
        bytes[3 * i + 2]
            = (uint8_t)(group[2 * step] >> 4 | group[3 * step] << 2);
      }
}

static inline void
pack_line (uint8_t *memory, int bits, int64_t offset, int64_t stride,
           const uint8_t *codes, int64_t step, int64_t count)
{
  int64_t i = 0;

  if (stride == 1)
    {
      for (; i < count && (offset + i) % GROUP != 0; i++)
        packed_set (memory, bits, offset + i, codes[i * step]);

      uint8_t *bytes = memory + (offset + i) / GROUP * (bits / 2);
      int64_t whole = (count - i) / GROUP * GROUP;
      if (step == 0)
        pack_groups (bytes, bits, codes, 0, whole);
      else
        pack_groups (bytes, bits, codes + i, 1, whole);
      i += whole;
    }
  for (; i < count; i++)
    packed_set (memory, bits, offset + i * stride, codes[i * step]);
}

static void
pack (const struct packed_tile *to, const uint8_t *codes, int64_t step,
      int64_t rows, int64_t columns)
{
  if (to->bits == 8)
    tile_copy_for (1) ((uint8_t *)to->memory + to->offset, to->row, to->column,
                       codes, columns * step, step, rows, columns);
  else
    for (int64_t i = 0; i < rows; i++)
      pack_line (to->memory, to->bits, to->offset + i * to->row, to->column,
                 codes + i * columns * step, step, columns);
}

const struct packers VARIANT (packers) = { .unpack = unpack, .pack = pack };
