/* A bitonic sorting network, for as many keys as sixteen registers hold.

   While it works, rank i is in lane i / R of register i % R, of R registers.
   Most comparisons are between near ranks, and so need no lanes moved.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/sort/lanes.h"

enum
{
  NETWORK_SIZE = 16 * LANES
};

/* Order each rank against the one that differs from it in the bits of PATTERN,
   the highest of which is TOP.  */
INLINE void
compare_ranks (lanes *v, int registers, int pattern, int top)
{
  int distance = pattern / registers, bit = top / registers;

#pragma GCC unroll 16
  for (int r = 0; r < registers; r++)
    {
      int partner = r ^ pattern % registers;
      if (partner < r)
        continue;

      lanes a = v[r],
            b = distance ? swap_lanes (v[partner], distance) : v[partner];
      lanes low = least (a, b), high = greatest (a, b);
      v[r] = bit ? blend_lanes (low, high, bit) : low;
      if (partner != r)
        v[partner]
            = bit ? swap_lanes (blend_lanes (high, low, bit), distance) : high;
    }
}

/* Sort COUNT keys, which fill more than half of 2^REGISTER_BITS registers.  */
INLINE void
sort_registers (key *keys, int64_t count, int register_bits)
{
  int registers = 1 << register_bits;
  lanes v[16];

#pragma GCC unroll 16
  for (int r = 0; r < registers; r++)
    v[r] = r < registers / 2 ? load (keys + r * LANES)
                             : load_some (keys + r * LANES, count - r * LANES);

#pragma GCC unroll 16
  for (int merge = 0; merge < register_bits + LANE_BITS; merge++)
    {
      compare_ranks (v, registers, (2 << merge) - 1, 1 << merge);
#pragma GCC unroll 16
      for (int step = 1; step < 8; step++)
        if (step <= merge)
          compare_ranks (v, registers, 1 << (merge - step),
                         1 << (merge - step));
    }

    /* Each perfect shuffle rotates the bits of a key's place by one.  */
#pragma GCC unroll 16
  for (int round = 0; round < register_bits; round++)
    {
      lanes w[16];
#pragma GCC unroll 16
      for (int r = 0; r < registers; r++)
        w[r] = interleave (v[r / 2], v[r / 2 + registers / 2], r % 2);
#pragma GCC unroll 16
      for (int r = 0; r < registers; r++)
        v[r] = w[r];
    }

#pragma GCC unroll 16
  for (int r = 0; r < registers; r++)
    {
      if (r < registers / 2)
        store (keys + r * LANES, v[r]);
      else
        store_some (keys + r * LANES, v[r], count - r * LANES);
    }
}

/* Sort at most NETWORK_SIZE keys.  */
static void
sort_by_network (key *keys, int64_t count)
{
  if (count <= LANES)
    sort_registers (keys, count, 0);
  else if (count <= 2 * LANES)
    sort_registers (keys, count, 1);
  else if (count <= 4 * LANES)
    sort_registers (keys, count, 2);
  else if (count <= 8 * LANES)
    sort_registers (keys, count, 3);
  else
    sort_registers (keys, count, 4);
}
