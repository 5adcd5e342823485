/* The narrow dtypes, one element at a time.  An element's code is its bits, as
   the low bits of a byte.  Codes below a byte are packed without gaps, element
   0 in the lowest bits of byte 0.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CORE_NARROW_H
#define MORPH_CORE_NARROW_H

#include "core/dtype.h"

/* A narrow float with a sign, which is all but f8e8m0.  Codes that have the
   sign bit clear are in order of value.  */
struct narrow_format
{
  int bits, fraction_bits, bias;
  int largest;  /* The code of the greatest finite value.  */
  int overflow; /* The code for anything beyond.  */
  int infinity; /* Its code, or 0.  */
  int nan;      /* Its code, or 0.  */
};

static inline struct narrow_format
narrow_format (enum morph_dtype dtype)
{
  switch (dtype)
    {
    case MORPH_f8e4m3fn:
      return (struct narrow_format){ 8, 3, 7, 0x7e, 0x7f, 0, 0x7f };
    case MORPH_f8e5m2:
      return (struct narrow_format){ 8, 2, 15, 0x7b, 0x7c, 0x7c, 0x7e };
    case MORPH_f6e2m3:
      return (struct narrow_format){ 6, 3, 1, 0x1f, 0x1f, 0, 0 };
    case MORPH_f6e3m2:
      return (struct narrow_format){ 6, 2, 3, 0x1f, 0x1f, 0, 0 };
    default:
      return (struct narrow_format){ 4, 1, 1, 0x7, 0x7, 0, 0 };
    }
}

/* The code of the narrow float nearest to VALUE, ties to even.  */
uint8_t narrow_from_double (enum morph_dtype dtype, double value);

/* The value of the narrow float with this CODE.  */
double narrow_to_double (enum morph_dtype dtype, uint8_t code);

/* The code at INDEX among those of BITS bits in MEMORY.  */
static inline uint8_t
packed_ref (const void *memory, int bits, int64_t index)
{
  const uint8_t *byte = (const uint8_t *)memory + (index * bits >> 3);
  int shift = (int)(index * bits & 7);
  unsigned window = shift + bits > 8 ? byte[0] | byte[1] << 8 : byte[0];

  return (uint8_t)(window >> shift & ((1U << bits) - 1));
}

/* Set that code.  Other threads may be setting its neighbours.  */
void packed_set (void *memory, int bits, int64_t index, uint8_t code);

#endif
