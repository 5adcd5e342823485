/* Random bits from Random123's Philox, and the floats made of them.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/random/samplers.h"

#include "cpu/maths/maths.h"

#include <Random123/philox.h>

static void
philox_blocks (void *out, struct philox_stream stream, uint64_t first,
               int64_t count)
{
  const philox4x32_key_t key = { { stream.key[0], stream.key[1] } };
  uint32_t *words = out;

  /* The compiler runs this for a counter in each lane.  */
  for (int64_t i = 0; i < count; i++)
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
