/* Walks: the offsets that one operand has in nested loops, in order.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_GATHER_WALK_H
#define MORPH_CPU_GATHER_WALK_H

#include "core/layout.h"

struct walk
{
  int rank;
  int64_t shape[MORPH_MAX_RANK];
  int64_t strides[MORPH_MAX_RANK];
};

/* Start WALK with a single offset, 0.  Its rank is never less than 1.  */
static inline void
walk_init (struct walk *walk)
{
  walk->rank = 1;
  walk->shape[0] = 1;
  walk->strides[0] = 0;
}

/* Add an innermost loop to WALK, merged with the one before if it can be.  */
static inline void
walk_add_loop (struct walk *walk, int64_t extent, int64_t stride)
{
  int last = walk->rank - 1;

  if (extent == 1)
    return;
  if (walk->shape[last] == 1 || walk->strides[last] == extent * stride)
    walk->shape[last] *= extent;
  else
    walk->shape[last = walk->rank++] = extent;
  walk->strides[last] = stride;
}

static inline bool
walk_stands_still (const struct walk *walk)
{
  return walk->rank == 1 && walk->strides[0] == 0;
}

#endif
