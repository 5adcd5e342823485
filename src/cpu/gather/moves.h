/* The vector code of gather and scatter: offsets, and the moving of rows.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_GATHER_MOVES_H
#define MORPH_CPU_GATHER_MOVES_H

#include "core/kernels.h"
#include "cpu/gather/walk.h"
#include "cpu/simd/variant.h"

/* COUNT rows of LENGTH elements.  Offsets and steps count elements, and what is
   written does not overlap what is read.  */
struct move
{
  void *to;
  const void *from;
  /* For COMBINE_SUM: what each sum has lost so far, laid out as TO is.  */
  void *errors;
  const int64_t *to_offsets, *from_offsets;
  int64_t to_step, from_step;
  int64_t count, length;
  /* Whether a side is likely to be out of the cache, and in no order.  */
  bool to_is_far, from_is_far;
};

/* Combine each row of MOVE, in order, with what is in its place.  */
typedef void (*move_function) (const struct move *move);

struct move_table
{
  /* Write COUNT of WALK's offsets, from number FIRST.  */
  void (*offsets) (const struct walk *walk, int64_t first, int64_t count,
                   int64_t *offsets);
  /* If all COUNT of INDICES are in [0, LAST], add each, times STRIDE, to its
     entry in OFFSETS, and return true.  */
  bool (*advance) (int64_t *offsets, const int64_t *indices, int64_t count,
                   int64_t last, int64_t stride);
  /* Set COUNT OFFSETS to START + i * STEP + INDICES[i] * STRIDE, for indices of
     s32 if NARROW and otherwise s64.  Return whether all were in [0, LAST].  */
  bool (*locate) (int64_t *offsets, int64_t start, int64_t step,
                  const void *indices, bool narrow, int64_t count, int64_t last,
                  int64_t stride);
  /* Copy contiguous rows of elements of SIZE bytes, each shorter than
     SHORT_ROW_BYTES, to lie one after another from MOVE's `to'.  */
  void (*collect) (const struct move *move, int64_t size);
  /* Copy contiguous rows of elements of SIZE bytes past the cache.  */
  void (*stream) (const struct move *move, int64_t size);
  move_function of[MORPH_DTYPE_COUNT][COMBINE_COUNT];
};

DECLARE_VARIANTS (const struct move_table, moves);

enum
{
  /* An array of this many bytes is taken to be out of the cache.  */
  FAR_BYTES = 1 << 21,
  SHORT_ROW_BYTES = 256
};

#endif
