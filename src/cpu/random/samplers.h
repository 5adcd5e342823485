/* Vector code that makes random bits, and shapes them into numbers.  Every
   variant gives the same bits.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_RANDOM_SAMPLERS_H
#define MORPH_CPU_RANDOM_SAMPLERS_H

#include "cpu/simd/variant.h"

#include <stdint.h>

enum
{
  /* Philox4x32-10 turns a key and a counter into a block of this size.  */
  PHILOX_BYTES = 16,
  /* Numbers are shaped this many at a time, whatever the vectors' width.  */
  SAMPLE_GROUP = 32
};

/* The blocks of one KEY whose counters end with the two words of TAG.  */
struct philox_stream
{
  uint32_t key[2];
  uint32_t tag[2];
};

/* Replace COUNT words of random bits, a multiple of SAMPLE_GROUP, by as many
   floats of the same width.  */
typedef void (*shape_function) (void *words, int64_t count);

struct samplers
{
  /* Write COUNT blocks of STREAM, from number FIRST.  */
  void (*blocks) (void *out, struct philox_stream stream, uint64_t first,
                  int64_t count);
  /* For f32, then f64.  */
  shape_function uniform[2], normal[2];
};

DECLARE_VARIANTS (const struct samplers, samplers);

#endif
