/* Copies between the operands of a convolution and a worker's memory.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_CONVOLUTION_PATCHES_H
#define MORPH_CPU_CONVOLUTION_PATCHES_H

#include "cpu/convolution/method.h"

/* One loop of a copy.  */
struct copy_loop
{
  int64_t count, to, from;
};

/* Copy elements of SIZE bytes along LOOPS, from the outermost.  */
void copy_box (int64_t size, char *to, const char *from,
               const struct copy_loop loops[1 + AXES]);

/* Where BOX of the results of FILTERS begins.  Here and below, filters and
   channels are counted over all groups.  */
int64_t results_offset (const struct convolution *shape, const struct box *box,
                        struct range filters);

/* Run TASK's epilogue, if any, on those.  */
void finish_box (const struct convolution_task *task, const struct box *box,
                 struct range filters);

/* How a box lies in a worker's memory with its channels last, so that vectors
   run across them, whatever the width of the images.  */
struct patch
{
  int64_t pitches[AXES], elements;
};

/* The patch of WIDTH channels for all that the windows of a whole box cover,
   padding too; and that for its results.  */
struct patch windows_patch (const struct convolution *shape, int64_t width);
struct patch results_patch (const struct convolution *shape, int64_t width);

/* The positions of the first of those, in a type that does not overflow.  */
double windows_positions (const struct convolution *shape);

/* Set OFFSETS, in row-major order of COUNTS, to the sums of multiples of
   STEPS.  */
void list_offsets (int32_t *offsets, const int64_t *counts,
                   const int64_t *steps);

/* These copy to or from PATCH at MEMORY, perhaps through SPARE, which is as
   large.  The first leaves what lies in the padding as it is.  */
void load_windows (const struct convolution_task *task, const struct box *box,
                   struct range channels, const struct patch *patch,
                   void *memory, void *spare);
void load_results (const struct convolution_task *task, const struct box *box,
                   struct range filters, const struct patch *patch,
                   void *memory, void *spare);
/* This one also does finish_box.  */
void store_results (const struct convolution_task *task, const struct box *box,
                    struct range filters, const struct patch *patch,
                    const void *memory, void *spare);

#endif
