/* The transforms of cpu/convolution/winograd.h.  Each is one of a line, applied
   along both axes; those of the gradient are the transposes of two others.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/convolution/winograd.h"

#include "cpu/maths/lanes.h"
#include "cpu/simd/ragged.h"

typedef void line_transform (lanes_f32 *to, const lanes_f32 *from);

INLINE void
image_line (lanes_f32 *to, const lanes_f32 *from)
{
  to[0] = from[0] - from[2];
  to[1] = from[1] + from[2];
  to[2] = from[2] - from[1];
  to[3] = from[3] - from[1];
}

INLINE void
filter_line (lanes_f32 *to, const lanes_f32 *from)
{
  lanes_f32 ends = from[0] + from[2];

  to[0] = from[0];
  to[1] = (ends + from[1]) * 0.5F;
  to[2] = (ends - from[1]) * 0.5F;
  to[3] = from[2];
}

INLINE void
result_line (lanes_f32 *to, const lanes_f32 *from)
{
  to[0] = from[1] + from[2] + from[0];
  to[1] = from[1] - from[2] + from[3];
}

INLINE void
cotangent_line (lanes_f32 *to, const lanes_f32 *from)
{
  to[0] = from[0];
  to[1] = from[0] + from[1];
  to[2] = from[0] - from[1];
  to[3] = from[1];
}

INLINE void
gradient_line (lanes_f32 *to, const lanes_f32 *from)
{
  lanes_f32 middle = (from[1] + from[2]) * 0.5F;

  to[0] = middle + from[0];
  to[1] = (from[1] - from[2]) * 0.5F;
  to[2] = middle + from[3];
}

/* A square of vectors in memory.  */
struct square
{
  float *first;
  int64_t row, column;
  int side;
};

INLINE void
transform (line_transform *line, struct square to, struct square from,
           bool accumulate)
{
  lanes_f32 rows[4][4], in[4], out[4];

  UNROLLED
  for (int i = 0; i < from.side; i++)
    {
      UNROLLED
      for (int j = 0; j < from.side; j++)
        in[j] = lanes_load_f32 (from.first + i * from.row + j * from.column);
      line (rows[i], in);
    }
  UNROLLED
  for (int j = 0; j < to.side; j++)
    {
      UNROLLED
      for (int i = 0; i < from.side; i++)
        in[i] = rows[i][j];
      line (out, in);
      UNROLLED
      for (int i = 0; i < to.side; i++)
        {
          float *place = to.first + i * to.row + j * to.column;
          lanes_store_f32 (place, accumulate ? lanes_load_f32 (place) + out[i]
                                             : out[i]);
        }
    }
}

INLINE struct square
points_at (struct points points, int64_t row, int64_t column)
{
  return (struct square){ points.data + row * points.pitch + column,
                          4 * points.step, points.step, 4 };
}

INLINE struct square
tile_at (struct tiles tiles, int64_t tile, int64_t channel, int side)
{
  return (struct square){ tiles.patch + tiles.corners[tile] + channel,
                          tiles.pitch, tiles.width, side };
}

INLINE struct square
taps_at (const float *filters, int64_t channel, int64_t filter, int64_t width)
{
  return (struct square){ (float *)filters + channel * WINOGRAD_TAPS * width
                              + filter,
                          3 * width, width, 3 };
}

INLINE void
from_tiles (line_transform *line, int side, struct points points,
            struct tiles tiles)
{
  for (int64_t i = 0; i < tiles.count; i++)
    for (int64_t j = 0; j < tiles.width; j += F32_LANES)
      transform (line, points_at (points, i, j), tile_at (tiles, i, j, side),
                 false);
}

static void
from_images (const struct points *points, const struct tiles *tiles)
{
  from_tiles (image_line, 4, *points, *tiles);
}

static void
from_cotangent (const struct points *points, const struct tiles *tiles)
{
  from_tiles (cotangent_line, 2, *points, *tiles);
}

static void
to_results (const struct points *given, const struct tiles *wanted,
            bool accumulate)
{
  const struct points points = *given;
  const struct tiles tiles = *wanted;

  for (int64_t i = 0; i < tiles.count; i++)
    for (int64_t j = 0; j < tiles.width; j += F32_LANES)
      transform (result_line, tile_at (tiles, i, j, 2),
                 points_at (points, i, j), accumulate);
}

static void
from_filters (const struct points *wanted, const float *filters,
              int64_t channels, int64_t width)
{
  const struct points points = *wanted;

  for (int64_t i = 0; i < channels; i++)
    for (int64_t j = 0; j < width; j += F32_LANES)
      transform (filter_line, points_at (points, i, j),
                 taps_at (filters, i, j, width), false);
}

static void
to_gradient (const struct points *given, float *filters, int64_t channels,
             int64_t width)
{
  const struct points points = *given;

  for (int64_t i = 0; i < channels; i++)
    for (int64_t j = 0; j < width; j += F32_LANES)
      transform (gradient_line, taps_at (filters, i, j, width),
                 points_at (points, i, j), false);
}

INLINE void
note_infinite (s32_lanes *found, const float *values, int64_t at, int64_t bytes)
{
  *found |= (lanes_f32)load_first ((const char *)values + at, bytes) * 0 != 0;
}

static bool
is_finite (const float *values, int64_t count)
{
  s32_lanes found = { 0 };

  EACH_VECTOR (count * 4, note_infinite, &found, values);
  return !lanes_any_f32 (found);
}

const struct winograd_transforms VARIANT (winograd)
    = { from_images,  to_results,  from_cotangent,
        from_filters, to_gradient, is_finite };
