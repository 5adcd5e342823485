/* Random bits from Random123's Philox, and the floats made of them.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/random/samplers.h"

#include "cpu/maths/maths.h"
#include "cpu/simd/lanes.h"

#include <Random123/philox.h>

enum
{
  /* Vectors of blocks that are made together, to hide a product's latency.  */
  PHILOX_VECTORS = 2
};

/* The low word of each lane of X, times FACTOR.  */
INLINE lanes_u64
wide_product (lanes_u64 x, uint32_t factor)
{
#ifdef __SSE2__
  typedef long long words __attribute__ ((vector_size (VECTOR_BYTES)));
  return (lanes_u64)INTRINSIC (mul_epu32) ((words)x, (words){ 0 } + factor);
#else
  return (x & UINT32_MAX) * factor;
#endif
}

#define INTERLEAVED(i, from) ((from) + (i) / 2 + (i) % 2 * F64_LANES)

/* Random123's rounds, with each word in the low half of a lane.  A compiler
   that vectorizes its own code spends most of the time on shuffles.  */
INLINE void
philox_vectors (uint32_t *out, struct philox_stream stream, uint64_t first)
{
  const lanes_u64 lane = { EACH_LANE (F64_LANES, PARTNER, 0) }, zero = { 0 };
  lanes_u64 words[PHILOX_VECTORS][4];

  UNROLLED
  for (int v = 0; v < PHILOX_VECTORS; v++)
    {
      words[v][0] = lane + (first + (uint64_t)v * F64_LANES);
      words[v][1] = words[v][0] >> 32;
      words[v][2] = zero + stream.tag[0];
      words[v][3] = zero + stream.tag[1];
    }
  UNROLLED
  for (uint32_t round = 0; round < PHILOX4x32_DEFAULT_ROUNDS; round++)
    {
      UNROLLED
      for (int v = 0; v < PHILOX_VECTORS; v++)
        {
          lanes_u64 *w = words[v];
          lanes_u64 a = wide_product (w[0], PHILOX_M4x32_0);
          lanes_u64 b = wide_product (w[2], PHILOX_M4x32_1);

          w[0] = b >> 32 ^ (w[1] ^ (stream.key[0] + round * PHILOX_W32_0));
          w[2] = a >> 32 ^ (w[3] ^ (stream.key[1] + round * PHILOX_W32_1));
          w[1] = b;
          w[3] = a;
        }
    }
  UNROLLED
  for (int v = 0; v < PHILOX_VECTORS; v++)
    {
      lanes_u64 low = (words[v][0] & UINT32_MAX) | words[v][1] << 32;
      lanes_u64 high = (words[v][2] & UINT32_MAX) | words[v][3] << 32;
      lanes_u64 blocks[2]
          = { SHUFFLE (low, high, F64_LANES, INTERLEAVED, 0),
              SHUFFLE (low, high, F64_LANES, INTERLEAVED, F64_LANES / 2) };

      memcpy (out + 4 * F64_LANES * v, &blocks[0], VECTOR_BYTES);
      memcpy (out + 4 * F64_LANES * v + F32_LANES, &blocks[1], VECTOR_BYTES);
    }
}

static void
philox_blocks (void *out, struct philox_stream stream, uint64_t first,
               int64_t count)
{
  const philox4x32_key_t key = { { stream.key[0], stream.key[1] } };
  uint32_t *words = out;
  int64_t i = 0;

  for (; i + PHILOX_VECTORS * F64_LANES <= count;
       i += PHILOX_VECTORS * F64_LANES)
    philox_vectors (words + 4 * i, stream, first + (uint64_t)i);
  for (; i < count; i++)
    {
      uint64_t number = first + (uint64_t)i;
      philox4x32_ctr_t counter = { { (uint32_t)number, (uint32_t)(number >> 32),
                                     stream.tag[0], stream.tag[1] } };
      philox4x32_ctr_t block = philox4x32 (counter, key);

      for (int k = 0; k < 4; k++)
        words[4 * i + k] = block.v[k];
    }
}

#define TEMPLATE "cpu/random/samplers.template.h"
#include "cpu/maths/each-float.h"

const struct samplers VARIANT (samplers)
    = { .blocks = philox_blocks,
        .uniform = { shape_uniform_f32, shape_uniform_f64 },
        .normal = { shape_normal_f32, shape_normal_f64 } };
