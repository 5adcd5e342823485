/* Arithmetic on strided layouts.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CORE_LAYOUT_H
#define MORPH_CORE_LAYOUT_H

#include <guile-morph/kernel-set.h>
#include <stdbool.h>

static inline int64_t
min64 (int64_t a, int64_t b)
{
  return a < b ? a : b;
}

static inline int64_t
max64 (int64_t a, int64_t b)
{
  return a > b ? a : b;
}

/* A / B, rounded up, for A >= 0 and B > 0.  */
static inline int64_t
ceiling_quotient (int64_t a, int64_t b)
{
  return (a + b - 1) / b;
}

static inline int64_t
round_up (int64_t a, int64_t multiple)
{
  return ceiling_quotient (a, multiple) * multiple;
}

/* The product of COUNT extents.  */
int64_t extents_product (const int64_t *extents, int count);

/* Whether the elements lie one after another in row-major order.  */
bool layout_is_contiguous (const struct morph_layout *layout);

/* The offset of the element at row-major POSITION among RANK axes.  */
int64_t position_offset (int64_t position, int rank, const int64_t *shape,
                         const int64_t *strides);

/* Set *LOW and *HIGH so that the layout's offsets are in [*LOW, *HIGH); both
   are 0 if it is empty.  Returns false if they overflow.  */
bool layout_span (const struct morph_layout *layout, int64_t *low,
                  int64_t *high);

#endif
