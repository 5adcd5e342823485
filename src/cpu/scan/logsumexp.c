/* The scanners for logsumexp, which take exponentials and logarithms a block at
   a time from the vector loops.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/layout.h"
#include "cpu/elementwise/loops.h"
#include "cpu/scan/scanners.h"

#include <math.h>
#include <string.h>

enum
{
  BLOCK_SIZE = 4 * LOOP_PADDING
};

static const double identity = -INFINITY;

static inline double
element (const void *elements, int64_t index, bool single)
{
  return single ? ((const float *)elements)[index]
                : ((const double *)elements)[index];
}

/* Apply OP to COUNT elements of BLOCK, and OTHER if it takes two, in place.  */
static void
apply (enum morph_op op, double *block, double *other, int64_t count)
{
  /* Arbitrary padding could send the loop down a slow path.  */
  for (int64_t i = count; i < round_up (count, LOOP_PADDING); i++)
    block[i] = other[i] = 0;
  loop_for_op (op, MORPH_f64) ((size_t)count, block, block, other, NULL, 0);
}

/* Set OUT[i] to the logaddexp of BEFORE[i] and IN[i].  */
static inline void
add_rows (void *out, bool single_out, const double *before, const void *in,
          bool single_in, int64_t count)
{
  double a[BLOCK_SIZE], b[BLOCK_SIZE];

  for (int64_t first = 0; first < count; first += BLOCK_SIZE)
    {
      int64_t size = min64 (BLOCK_SIZE, count - first);
      for (int64_t i = 0; i < size; i++)
        a[i] = element (in, first + i, single_in);
      if (before)
        {
          memcpy (b, before + first, size * sizeof *b);
          apply (MORPH_OP_logaddexp, a, b, size);
        }
      for (int64_t i = 0; i < size; i++)
        if (single_out)
          ((float *)out)[first + i] = (float)a[i];
        else
          ((double *)out)[first + i] = a[i];
    }
}

/* Scan one column, going on from PEAK.  A total is PEAK + log (1 + REST), where
   PEAK is the greatest element so far, so no exponential waits for another.  */
static inline void
scan_column (double *out, const void *in, int64_t column, bool single,
             double peak, const struct scan_tile *tile)
{
  double rest = 0, peaks[BLOCK_SIZE], terms[BLOCK_SIZE];
  bool rises[BLOCK_SIZE];

  for (int64_t first = 0; first < tile->rows; first += BLOCK_SIZE)
    {
      int64_t size = min64 (BLOCK_SIZE, tile->rows - first);
      for (int64_t i = 0; i < size; i++)
        {
          double x = element (in, (first + i) * tile->stride + column, single);
          /* Equal infinities have no difference.  */
          terms[i] = x == peak ? 0 : -fabs (x - peak);
          rises[i] = x > peak;
          peaks[i] = peak = x > peak ? x : peak;
        }
      apply (MORPH_OP_exp, terms, peaks, size);
      for (int64_t i = 0; i < size; i++)
        terms[i] = rest = rises[i] ? (rest + 1) * terms[i] : rest + terms[i];
      apply (MORPH_OP_log1p, terms, peaks, size);
      for (int64_t i = 0; i < size; i++)
        out[(first + i) * tile->wide_stride + column] = peaks[i] + terms[i];
    }
}

static inline void
prefix (double *wide, const char *in, bool single, const double *start,
        const struct scan_tile *tile)
{
  int64_t size = single ? sizeof (float) : sizeof (double);

  for (int64_t plane = 0; plane < tile->planes; plane++)
    {
      if (tile->width < tile->rows)
        for (int64_t c = 0; c < tile->width; c++)
          scan_column (wide, in, c, single, start ? start[c] : identity, tile);
      else
        for (int64_t r = 0; r < tile->rows; r++)
          add_rows (wide + r * tile->wide_stride, false,
                    r == 0 ? start : wide + (r - 1) * tile->wide_stride,
                    in + r * tile->stride * size, single, tile->width);
      wide += tile->rows * tile->width;
      in += tile->rows * tile->width * size;
    }
}

static void
combine (void *wide, const void *later, int64_t count)
{
  add_rows (wide, false, wide, later, false, count);
}

#define DEFINE_SCANNER(name, single)                                           \
  static void prefix_##name (void *wide, const void *in, const void *start,    \
                             const struct scan_tile *tile)                     \
  {                                                                            \
    prefix (wide, in, single, start, tile);                                    \
  }                                                                            \
  static void finish_##name (void *out, const void *wide, const void *before,  \
                             int64_t count)                                    \
  {                                                                            \
    add_rows (out, single, before, wide, false, count);                        \
  }                                                                            \
  static void widen_##name (void *wide, const void *in, int64_t count)         \
  {                                                                            \
    add_rows (wide, false, NULL, in, single, count);                           \
  }                                                                            \
  const struct scanner logsumexp_##name                                        \
      = { sizeof (double), false,   &identity,   prefix_##name,                \
          finish_##name,   combine, widen_##name };

DEFINE_SCANNER (f32, true)
DEFINE_SCANNER (f64, false)
