/* A template for each-float.h: the kernels of cpu/convolution/taps.h.  The
   first is a matrix product whose second factor's rows are not evenly spaced.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

/* Do FILTERS filters from number FILTER, at VECTORS vectors of positions from
   POSITION.  */
INLINE void
F (tile) (const struct taps *taps, int64_t filter, const int filters,
          int64_t position, const int vectors)
{
  const int64_t stride = taps->filter_stride, length = taps->length;
  const REAL *weights = (const REAL *)taps->weights + filter * stride;
  const REAL *patch = (const REAL *)taps->patch + position;
  const bool accumulate = taps->accumulate;
  REAL *out = (REAL *)taps->sums + filter * length + position;
  LANES sums[TILE_FILTERS][LONE_VECTORS];

  UNROLLED
  for (int i = 0; i < filters; i++)
    {
      UNROLLED
      for (int v = 0; v < vectors; v++)
        sums[i][v] = (LANES){ 0 };
    }

  for (int64_t tap = 0; tap < taps->count; tap++)
    {
      const REAL *run = patch + taps->offsets[tap];
      LANES terms[LONE_VECTORS];
      UNROLLED
      for (int v = 0; v < vectors; v++)
        terms[v] = F (lanes_load) (run + v * LANE_COUNT);
      UNROLLED
      for (int i = 0; i < filters; i++)
        {
          LANES weight = SPLAT (weights[i * stride + tap]);
          UNROLLED
          for (int v = 0; v < vectors; v++)
            sums[i][v] = F (lanes_fma) (weight, terms[v], sums[i][v]);
        }
    }

  UNROLLED
  for (int i = 0; i < filters; i++, out += length)
    {
      UNROLLED
      for (int v = 0; v < vectors; v++)
        {
          REAL *sum = out + v * LANE_COUNT;
          F (lanes_store)
          (sum, accumulate ? F (lanes_load) (sum) + sums[i][v] : sums[i][v]);
        }
    }
}

/* Do all filters at VECTORS vectors of positions from POSITION, whose part of
   the patch stays in the cache meanwhile.  */
INLINE void
F (panel) (const struct taps *taps, int64_t position, const int vectors)
{
  int64_t filter = 0;

  for (; filter + TILE_FILTERS <= taps->filters; filter += TILE_FILTERS)
    F (tile) (taps, filter, TILE_FILTERS, position, vectors);
  if (filter + 4 <= taps->filters)
    {
      F (tile) (taps, filter, 4, position, vectors);
      filter += 4;
    }
  if (filter + 2 <= taps->filters)
    {
      F (tile) (taps, filter, 2, position, vectors);
      filter += 2;
    }
  if (filter < taps->filters)
    F (tile) (taps, filter, 1, position, vectors);
}

static void
F (apply_taps) (const struct taps *taps)
{
  int64_t left = taps->length / LANE_COUNT;

  for (; taps->filters == 1 && left >= LONE_VECTORS; left -= LONE_VECTORS)
    F (tile) (taps, 0, 1, taps->length - left * LANE_COUNT, LONE_VECTORS);
  while (left > 0)
    {
      int64_t position = taps->length - left * LANE_COUNT;
      /* A last panel of one vector would leave the processor idle.  */
      int64_t vectors = left <= TILE_VECTORS       ? left
                        : left == TILE_VECTORS + 1 ? (left + 1) / 2
                                                   : TILE_VECTORS;
      if (vectors == TILE_VECTORS)
        F (panel) (taps, position, TILE_VECTORS);
      else if (vectors == 1)
        F (panel) (taps, position, 1);
      else if (TILE_VECTORS > 2 && vectors == 2)
        F (panel) (taps, position, 2);
      else if (TILE_VECTORS > 2)
        F (panel) (taps, position, 3);
      left -= vectors;
    }
}

static void
F (gather) (const struct gathering *gathering)
{
  const struct gathering g = *gathering;
  REAL *out = g.sums;

  for (int64_t first = 0; first < g.count; first += GATHER_STRIP)
    {
      const REAL *starts[GATHER_STRIP];
      LANES sums[GATHER_STRIP];

      UNROLLED
      for (int i = 0; i < GATHER_STRIP; i++)
        {
          starts[i] = (const REAL *)g.patch + g.sum_offsets[first + i];
          sums[i] = (LANES){ 0 };
          /* Left alone, GCC adds the patch's address again for each term.  */
          __asm__("" : "+r"(starts[i]));
        }
      for (int64_t term = 0; term < g.terms; term++)
        {
          LANES factor
              = F (lanes_load) ((const REAL *)g.factors + term * LANE_COUNT);
          UNROLLED
          for (int i = 0; i < GATHER_STRIP; i++)
            sums[i] = F (lanes_fma) (
                factor, F (lanes_load) (starts[i] + g.term_offsets[term]),
                sums[i]);
        }
      UNROLLED
      for (int i = 0; i < GATHER_STRIP; i++, out += LANE_COUNT)
        F (lanes_store)
      (out, g.accumulate ? F (lanes_load) (out) + sums[i] : sums[i]);
    }
}

const struct taps_kernel VARIANT (F (taps))
    = { LANE_COUNT, F (apply_taps), F (gather) };
