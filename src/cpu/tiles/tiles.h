/* Vector code that moves and reduces two-dimensional tiles.  Strides count
   elements.  Nothing here is aligned, or touches memory outside its tile.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_TILES_TILES_H
#define MORPH_CPU_TILES_TILES_H

#include <guile-morph/kernel-set.h>
#include <stdbool.h>

/* Copy ROWS by COLUMNS elements, both above 0, between memory that does not
   overlap.  FROM's strides may be zero, and any stride negative.  */
typedef void (*tile_copy_function) (void *to, int64_t to_row, int64_t to_column,
                                    const void *from, int64_t from_row,
                                    int64_t from_column, int64_t rows,
                                    int64_t columns);

/* The copy for elements of SIZE bytes: 1, 2, 4, 8 or 16.  */
tile_copy_function tile_copy_for (size_t size);

/* Copy SIZE bytes past the cache, where the processor can.  Other threads see
   them after this one has called tile_stream_fence.  */
void tile_stream (void *to, const void *from, size_t size);
void tile_stream_fence (void);

/* Whether to write SIZE bytes of LAYOUT that way.  Scratch memory is warm and
   soon read again.  A result's was last used before a garbage collection, and
   ordinary stores, which first read it, take longer than streaming it out and
   reading it back.  */
static inline bool
is_worth_streaming (const struct morph_layout *layout, int64_t size)
{
  return size >= (layout->is_result ? 16 << 10 : 16 << 20);
}

enum
{
  /* The most elements of one row that a reducer is given at a time.  */
  TILE_MAX_COUNT = 16384
};

/* Fold the next COUNT elements of each of ROWS rows into STATE, which holds the
   SEEN elements before them; it is uninitialized if SEEN is 0.  */
typedef void (*reduce_function) (void *state, const void *tile, int64_t stride,
                                 int64_t rows, int64_t count, int64_t seen);

/* A reduction of several rows at once.  Their state is aligned to 64 bytes and
   has room for STATE_SIZE times ROWS rounded up to 16, to be laid out as the
   reducer likes; ROWS is the same in all calls on one state.  */
struct reducer
{
  size_t state_size;
  /* Element i of row r is TILE[r * STRIDE + i].  */
  reduce_function along;
  /* Element i of row r is TILE[i * STRIDE + r].  */
  reduce_function across;
  /* Fold into STATE, of SEEN elements, the state of the next COUNT.  */
  void (*merge) (void *state, const void *later, int64_t rows, int64_t count,
                 int64_t seen);
  /* Write each row's result to OUT[r].  */
  void (*finish) (void *out, const void *state, int64_t rows, int64_t seen);
  /* In place of FINISH, for a reducer with a divisor: DIVISORS[r], or if they
     are UNIFORM the first.  */
  void (*divide) (void *out, const void *state, int64_t rows,
                  const void *divisors, bool uniform);
};

/* The reducer for elements of DTYPE, or null.  PROD takes s64, u64, f32, f64,
   c32 and c64; MEAN the last four; DEVIATION, RMS, VARIANCE and STD f32 and
   f64; MAX, MIN and SUM all but f16 and bf16; ARGMAX and ARGMIN those but bool.
   Sums of integers and bool have 64 bits.  */
const struct reducer *reducer_for (enum morph_reducer reducer,
                                   enum morph_dtype dtype);

#endif
