/* The choice of a tile's copy or reducer, in the CPU variant in use.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/tiles/tiles.h"

#include "cpu/tiles/tables.h"

tile_copy_function
tile_copy_for (size_t size)
{
  return SELECT_VARIANT (tile_copies)->by_log_size[__builtin_ctzl (size)];
}

void
tile_stream (void *to, const void *from, size_t size)
{
  SELECT_VARIANT (tile_copies)->stream (to, from, size);
}

void
tile_stream_fence (void)
{
  SELECT_VARIANT (tile_copies)->fence ();
}

static const struct reducer *
table_entry (enum morph_reducer reducer, enum morph_dtype dtype)
{
  switch (reducer)
    {
    case MORPH_REDUCE_SUM:
      return &SELECT_VARIANT (tile_sums)->of[dtype];
    case MORPH_REDUCE_PROD:
      return &SELECT_VARIANT (tile_products)->of[dtype];
    case MORPH_REDUCE_DEVIATION:
      return &SELECT_VARIANT (tile_deviations)->of[dtype];
    case MORPH_REDUCE_MEAN:
    case MORPH_REDUCE_RMS:
    case MORPH_REDUCE_VARIANCE:
    case MORPH_REDUCE_STD:
      return &SELECT_VARIANT (tile_moments)->of[reducer][dtype];
    case MORPH_REDUCE_MAX:
    case MORPH_REDUCE_MIN:
    case MORPH_REDUCE_ARGMAX:
    case MORPH_REDUCE_ARGMIN:
      if (dtype == MORPH_c32 || dtype == MORPH_c64)
        return &SELECT_VARIANT (tile_complex_extremes)->of[reducer][dtype];
      return &SELECT_VARIANT (tile_extremes)->of[reducer][dtype];
    default:
      return NULL;
    }
}

const struct reducer *
reducer_for (enum morph_reducer reducer, enum morph_dtype dtype)
{
  const struct reducer *entry = table_entry (reducer, dtype);

  return entry && entry->along ? entry : NULL;
}
