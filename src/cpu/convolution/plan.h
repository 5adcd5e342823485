/* How a convolution is divided into boxes of its result, and how the input that
   a box needs is laid out.

   That input is copied to a patch, with its padding and without its stride, so
   that each tap of a filter reads one contiguous run of the patch.  Along an
   axis, taps that are a whole number of strides apart read the same elements,
   shifted: they form a phase, and share one copy, longer than the box by its
   reach.  The positions in the reach of an inner axis are computed too, and
   dropped.  Where that would cost more, each tap is a phase of its own.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_CONVOLUTION_PLAN_H
#define MORPH_CPU_CONVOLUTION_PLAN_H

#include "cpu/convolution/taps.h"
#include "cpu/kernel.h"

enum
{
  /* The batch, and three spatial axes; absent ones have the extent 1.  */
  AXES = 4
};

struct convolution_axis
{
  int64_t input_extent, input_stride, output_extent, output_stride;
  int64_t taps, stride, low, dilation;

  int64_t box, boxes;
  /* Tap t is in phase t % PHASES, and shifted by t / PHASES * SHIFT.  */
  int64_t phases, shift, reach;
  int64_t pitch; /* Between neighbours in a phase's copy.  */
};

struct convolution_plan
{
  const struct taps_kernel *kernel;
  int64_t size; /* Of an element, in bytes.  */
  struct convolution_axis axes[AXES];
  int64_t groups, channels, filters;     /* The last two count one group's.  */
  int64_t channel_stride, filter_stride; /* In the input; in the result.  */
  int64_t taps, phases, boxes;           /* Over all axes.  */

  /* A patch holds PATCH_CHANNELS channels, each with a copy of COPY_SIZE
     elements for every phase.  */
  int64_t copy_size, patch_channels;
  /* A piece of work is a box, for BLOCK_FILTERS filters of one group.  */
  int64_t block_filters, filter_blocks, pieces, pieces_a_task;
  /* Where each tap of each channel starts in a patch.  */
  int64_t offsets[];
};

/* Return the plan for KERNEL, whose input has channels and whose result is not
   empty, in memory from malloc; or record a refusal and return null.  */
struct convolution_plan *plan_convolution (const struct morph_kernel *kernel,
                                           struct morph_run *run);

/* The positions that are computed for a box of EXTENTS: whole vectors.  */
int64_t convolution_length (const struct convolution_plan *plan,
                            const int64_t *extents);

#endif
