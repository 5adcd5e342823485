/* What the library's own kernel sets share: the meanings of some kernels'
   integers, and the words of their errors.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CORE_KERNELS_H
#define MORPH_CORE_KERNELS_H

#include "core/dtype.h"

#include <inttypes.h>
#include <math.h>

enum scan_op
{
  SCAN_SUM,
  SCAN_PROD,
  SCAN_MAX,
  SCAN_MIN,
  SCAN_LOGSUMEXP,
  SCAN_OP_COUNT
};

enum distribution
{
  DRAW_BITS,
  DRAW_KEYS,
  DRAW_UNIFORM,
  DRAW_NORMAL,
  DRAW_BELOW
};

/* The integers of a gather or a scatter.  The table's axis for each index array
   follows, and then the table's axis that each axis of the slices runs along,
   or -1.  */
enum route_integer
{
  INTEGER_MODE,
  INTEGER_COMBINE,
  INTEGER_AXES
};

enum index_mode
{
  MODE_ERROR,
  MODE_STRICT,
  MODE_CLAMP,
  MODE_WRAP,
  MODE_SKIP
};

enum combine
{
  COMBINE_SET,
  COMBINE_ADD,
  COMBINE_MUL,
  COMBINE_MAX,
  COMBINE_MIN,
  COMBINE_SUM, /* Add floats, carrying the rounding errors.  */
  COMBINE_COUNT
};

/* The float DTYPE holds every integer up to 2 to this power.  */
static inline int
index_digits (enum morph_dtype dtype)
{
  return dtype == MORPH_f64   ? 53
         : dtype == MORPH_f32 ? 24
         : dtype == MORPH_f16 ? 11
                              : 8;
}

/* Refuse the kernel at POSITION for an index, of a float DTYPE, that cannot be
   trusted to be the integer that was meant.  */
static inline void
refuse_float_index (struct morph_run *run, int position, enum morph_dtype dtype,
                    double value)
{
  if (isnan (value))
    morph_refuse_at (run, position, -1, MORPH_ERROR_VALUE, "an index is NaN");
  else if (isinf (value) || value != floor (value))
    morph_refuse_at (run, position, -1, MORPH_ERROR_VALUE,
                     "the index %.*g is not an integer\n"
                     "hint: round it with morph-floor or morph-round",
                     dtype == MORPH_f64 ? 17 : 9, value);
  else
    morph_refuse_at (run, position, -1, MORPH_ERROR_VALUE,
                     "the index %.17g is beyond 2^%d, where %s no longer holds "
                     "every integer\nhint: keep indices in an integer dtype",
                     value, index_digits (dtype), dtype_table[dtype].name);
}

/* Likewise for an index that is out of range.  A u64 from 2^63 is negative.  */
static inline void
refuse_index (struct morph_run *run, int position, enum morph_dtype dtype,
              int64_t value, int64_t extent, enum index_mode mode)
{
  bool negative = value < 0 && dtype != MORPH_u64;

  morph_refuse_at (run, position, -1, MORPH_ERROR_INDEX,
                   "the index %s%" PRIu64
                   " is out of range for an axis of extent %" PRId64 "%s",
                   negative ? "-" : "",
                   negative ? -(uint64_t)value : (uint64_t)value, extent,
                   negative && mode == MODE_STRICT
                       ? "\nhint: these indices do not count from the end"
                       : "");
}

#endif
