/* The vectorized Philox gives Random123's known answers, in every lane.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/random/samplers.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum
{
  BLOCKS = 67
};

/* The lines for "philox4x32 10" in Random123's tests/kat_vectors.  */
static const struct answer
{
  uint32_t counter[4], key[2], block[4];
} answers[] = { { { 0, 0, 0, 0 },
                  { 0, 0 },
                  { 0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8 } },
                { { 0xffffffff, 0xffffffff, 0xffffffff, 0xffffffff },
                  { 0xffffffff, 0xffffffff },
                  { 0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd } },
                { { 0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344 },
                  { 0xa4093822, 0x299f31d0 },
                  { 0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1 } } };

static bool
gives (const struct answer *answer)
{
  const struct philox_stream stream
      = { { answer->key[0], answer->key[1] },
          { answer->counter[2], answer->counter[3] } };
  uint64_t number = (uint64_t)answer->counter[1] << 32 | answer->counter[0];
  uint32_t blocks[BLOCKS][4];

  for (int place = 0; place < BLOCKS; place++)
    {
      SELECT_VARIANT (samplers)->blocks (blocks, stream, number - place,
                                         BLOCKS);
      if (memcmp (blocks[place], answer->block, PHILOX_BYTES) != 0)
        return false;
    }
  return true;
}

int
main (void)
{
  int passed = 0, failed = 0;

  for (int variant = cpu_variant; variant >= VARIANT_BASELINE; variant--)
    {
      cpu_variant = (enum cpu_variant)variant;
      bool right
          = gives (&answers[0]) && gives (&answers[1]) && gives (&answers[2]);
      printf ("%s Philox gives its known answers on %s\n",
              right ? "PASS" : "FAIL", cpu_variant_name ());
      passed += right;
      failed += !right;
    }
  printf ("%d passed, %d failed\n", passed, failed);
  return failed != 0;
}
