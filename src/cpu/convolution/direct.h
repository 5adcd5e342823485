/* The method that serves any convolution, with vectors along the positions.

   The input of a box is copied to a patch, with its padding and without its
   stride, so that each tap of a filter reads one contiguous run of the patch.
   Along an axis, taps that are a whole number of strides apart read the same
   elements, shifted: they form a phase, and share one copy, longer than the box
   by its reach.  The positions in the reach of an inner axis are computed too,
   and dropped.  Where that would cost more, each tap is a phase of its own.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_CONVOLUTION_DIRECT_H
#define MORPH_CPU_CONVOLUTION_DIRECT_H

#include "cpu/convolution/method.h"
#include "cpu/convolution/taps.h"

/* Along an axis, tap t is in phase t % PHASES, and shifted by t / PHASES *
   SHIFT.  */
struct phasing
{
  int64_t phases, shift, reach;
  int64_t pitch; /* Between neighbours in a phase's copy.  */
};

struct direct_plan
{
  struct convolution_plan head;
  const struct taps_kernel *kernel;
  struct phasing axes[AXES];
  int64_t phases; /* Over all axes.  */
  /* A patch holds a block of CHANNELS, each with a copy of COPY_SIZE elements
     for every phase.  A workspace has a patch, and then sums.  */
  struct cut channels;
  int64_t copy_size, patch_bytes;
  /* A piece is a box, for a block of the FILTERS of one group.  */
  struct cut filters;
  /* Where each tap of each channel starts in a patch.  */
  int64_t offsets[];
};

/* The positions that are computed for a box of EXTENTS: whole vectors.  */
int64_t direct_length (const struct direct_plan *plan, const int64_t *extents);

void run_direct (const struct convolution_task *task, int64_t index);

#endif
