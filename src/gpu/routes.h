/* Routes: how a gather or a scatter pairs its slices with its table.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GPU_ROUTES_H
#define MORPH_GPU_ROUTES_H

#include "gpu/kernel.h"

enum
{
  /* The most elements of a row that one work-item takes.  */
  ROUTES_SPREAD = 8
};

struct routes
{
  const struct morph_kernel *kernel;
  const struct morph_layout *table, *slices, *indices;
  int index_count;
  const int64_t *axes;  /* The table's, for each index array.  */
  const int64_t *along; /* The table's, or -1, for each of the slices'.  */

  /* For the device: the mode; for each index array, the extent and the stride
     of its axis, and the length of its window; and then the loops, as
     gpu/kernels/routes.cl has them.  */
  int length;
  int64_t integers[1 + MORPH_MAX_RANK * (6 + 2 * MORPH_MAX_RANK)];
};

/* Some loops over axes of the slices, and their number of points.  */
struct loops
{
  int rank;
  int64_t count;
};

/* Describe the routes of the gather or scatter KERNEL, as yet without loops. */
void routes_init (struct routes *routes, const struct morph_kernel *kernel);

/* Whether AXIS of the slices is the window of an index array.  */
bool routes_slide (const struct routes *routes, int axis);

/* Whether AXIS of the slices is part of a row: it goes along the table, and
   nothing else changes with it.  */
bool routes_in_row (const struct routes *routes, int axis);

/* How many work-items share a row of LENGTH.  */
int64_t routes_lanes (int64_t length);

/* Add a loop over AXIS inside LOOPS, which are the last so far.  */
void routes_add_loop (struct routes *routes, struct loops *loops, int axis);

/* Write the definitions that gpu/kernels/routes.cl needs.  */
void routes_define (const struct routes *routes, struct text *source);

/* Pass the index arrays, the routes, the rank and count of LOOPS, and FAULTS.
 */
void routes_pass (const struct routes *routes, struct loops loops,
                  struct gpu_launch *launch);

/* Whether it takes more than 32 bits to count SLICES.  */
static inline bool
routes_are_wide (const struct morph_layout *slices)
{
  return extents_product (slices->shape, slices->rank) >= UINT32_MAX;
}

#endif
