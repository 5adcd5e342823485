/* Sorting rows on a device, which a scatter needs too.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GPU_SORT_H
#define MORPH_GPU_SORT_H

#include "gpu/kernel.h"

struct sorting
{
  enum morph_dtype dtype;
  struct morph_binding x; /* Contiguous.  */
  int64_t rows, length;   /* The length is below 2^32 - 1.  */
  int64_t kept;           /* How many of the first ranks are wanted.  */
  bool descending;

  /* The result, in the run's memory: each row's sorted keys and their u32
     positions, PITCH apart.  An unsigned integer is its own key.  */
  void *keys, *places;
  int64_t pitch;
};

void sort_write_source (struct text *source, const struct gpu_device *device,
                        enum morph_dtype dtype);

/* Queue SORTING.  CALL's source is the one for its dtype.  */
enum morph_answer sort_enqueue (const struct gpu_call *call,
                                struct sorting *sorting);

#endif
