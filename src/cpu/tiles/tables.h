/* What each CPU variant gives to cpu/tiles/tiles.c.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_TILES_TABLES_H
#define MORPH_CPU_TILES_TABLES_H

#include "cpu/simd/variant.h"
#include "cpu/tiles/tiles.h"

struct copy_table
{
  tile_copy_function by_log_size[5];
  void (*stream) (void *to, const void *from, size_t size);
  void (*fence) (void);
};

/* In these two, an entry that does not exist is all zeros.  */
struct reducer_table
{
  struct reducer of[MORPH_DTYPE_COUNT];
};

struct reducer_grid
{
  struct reducer of[MORPH_REDUCER_COUNT][MORPH_DTYPE_COUNT];
};

DECLARE_VARIANTS (const struct copy_table, tile_copies);
DECLARE_VARIANTS (const struct reducer_table, tile_sums);
DECLARE_VARIANTS (const struct reducer_table, tile_squares);
DECLARE_VARIANTS (const struct reducer_table, tile_products);
DECLARE_VARIANTS (const struct reducer_table, tile_deviations);
DECLARE_VARIANTS (const struct reducer_grid, tile_moments);
DECLARE_VARIANTS (const struct reducer_grid, tile_extremes);
DECLARE_VARIANTS (const struct reducer_grid, tile_complex_extremes);

#endif
