/* The shapes of a convolution, and its division into boxes of the results.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_CONVOLUTION_SHAPE_H
#define MORPH_CPU_CONVOLUTION_SHAPE_H

#include "core/layout.h"

enum
{
  /* The batch, and three spatial axes; absent ones have the extent 1.  */
  AXES = 4,
  ROWS = AXES - 2,
  COLUMNS = AXES - 1
};

/* The input is the images.  The output is the results, or their cotangent.  */
struct convolution_axis
{
  int64_t input_extent, input_stride, output_extent, output_stride;
  int64_t taps, stride, low, dilation;
  /* BOXES of at most BOX positions, which begin at multiples of UNIT.  */
  int64_t box, boxes, unit;
};

struct convolution
{
  enum morph_dtype dtype;
  int64_t size; /* Of an element, in bytes.  */
  struct convolution_axis axes[AXES];
  int64_t groups, channels, filters;     /* The last two count one group's.  */
  int64_t channel_stride, filter_stride; /* In the input; in the output.  */
  int64_t taps, boxes;                   /* Over all axes.  */
};

struct box
{
  int64_t starts[AXES], extents[AXES];
};

/* An extent, cut into COUNT blocks of at most SIZE.  */
struct cut
{
  int64_t extent, size, count;
};

struct range
{
  int64_t first, count;
};

struct convolution describe_convolution (const struct morph_layout *images,
                                         const struct morph_layout *filters,
                                         const struct morph_layout *results,
                                         const int64_t *integers);

/* Choose boxes of at most UNITS, and at least one.  Only their outermost long
   axis is cut, so a smaller box's units are the first of a larger one's.  There
   is a multiple of WAYS of them, if that axis allows it.  */
void choose_boxes (struct convolution *shape, int64_t units, int64_t ways);

struct box find_box (const struct convolution *shape, int64_t index);

/* The fewest even blocks of EXTENT that are at most LIMIT, or else one UNIT.
   All but the last are multiples of UNIT.  */
struct cut cut_evenly (int64_t extent, int64_t limit, int64_t unit);

static inline struct range
nth_block (const struct cut *cut, int64_t index)
{
  int64_t first = index * cut->size;

  return (struct range){ first, min64 (cut->size, cut->extent - first) };
}

/* Take the last digit from *INDEX, and return that block of CUT.  */
static inline struct range
take_block (const struct cut *cut, int64_t *index)
{
  int64_t digit = *index % cut->count;

  *index /= cut->count;
  return nth_block (cut, digit);
}

#endif
