/* Vector code that moves codes between packed storage and one to a byte.  BITS
   is 4, 6 or 8, and offsets and strides count elements.  Nothing here touches a
   byte that holds none of its elements.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_PACKED_PACKED_H
#define MORPH_CPU_PACKED_PACKED_H

#include "cpu/simd/variant.h"

#include <stdint.h>

/* Element (i, j) is number OFFSET + i * ROW + j * COLUMN of MEMORY.  */
struct packed_tile
{
  void *memory;
  int bits;
  int64_t offset, row, column;
};

struct packers
{
  /* Copy ROWS by COLUMNS codes of FROM to CODES, in row-major order.  */
  void (*unpack) (uint8_t *codes, const struct packed_tile *from, int64_t rows,
                  int64_t columns);
  /* The reverse; with a STEP of 0 instead of 1, CODES has one code for all.
     Other threads may be writing other elements of the same bytes.  */
  void (*pack) (const struct packed_tile *to, const uint8_t *codes,
                int64_t step, int64_t rows, int64_t columns);
};

DECLARE_VARIANTS (const struct packers, packers);

#endif
