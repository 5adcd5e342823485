/* Running sums of real numbers, on whole vectors.  One addition after another
   would not keep up with memory.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_SCAN_SUMS_H
#define MORPH_CPU_SCAN_SUMS_H

#include "cpu/scan/scanners.h"
#include "cpu/simd/ragged.h"

/* The elements' type.  Partial sums take 8 bytes, and vectors of doubles carry
   those of integers too.  */
enum addend
{
  ADD_F32,
  ADD_F64,
  ADD_U64
};

enum
{
  /* The rows through which a vector of columns stays in a register.  */
  ROWS_A_VISIT = 8,
  /* Neighbours are fetched this far ahead, to arrive while results leave.  */
  AHEAD_BYTES = 8192
};

typedef uint64_t u64_lanes __attribute__ ((vector_size (VECTOR_BYTES)));

INLINE int64_t
addend_size (enum addend type)
{
  return type == ADD_F32 ? 4 : 8;
}

INLINE f64_lanes
plus (f64_lanes a, f64_lanes b, enum addend type)
{
  return type == ADD_U64 ? (f64_lanes)((u64_lanes)a + (u64_lanes)b) : a + b;
}

/* What leaves every sum as it is, even a negative zero.  */
INLINE f64_lanes
nothing (enum addend type)
{
  return type == ADD_U64 ? (f64_lanes){ 0 } : -(f64_lanes){ 0 };
}

/* The elements from the Ith of IN whose sums take BYTES, and then nothing.  */
INLINE f64_lanes
load_addends (const char *in, int64_t i, int64_t bytes, enum addend type)
{
  in += i * addend_size (type);
  if (type != ADD_F32)
    return (f64_lanes)load_first_over (in, bytes, 8, (s32_lanes)nothing (type));
  if (__builtin_constant_p (bytes) && bytes == VECTOR_BYTES)
    return load_widened (in);
  return widen_half ((f32_lanes)load_first_over (
                         in, bytes / 2, 4, (s32_lanes) - (f32_lanes){ 0 }),
                     0);
}

/* The lane that lane I takes a sum from, as runs of D lanes join in pairs.  */
#define EARLIER_RUN(i, d) ((i) & (d) ? ((i) & -(d)) - 1 : F64_LANES)
#define LATER_RUN(i, d)                                                        \
  ((i) & (d) ? F64_LANES : (((i) | (d)) & -(d)) % F64_LANES)
#define ONE_LANE(i, lane) (lane)

/* Write the sums of a vector of neighbours from the Ith, which go on from
   *TOTAL, and update that.  In this grouping, as in a plain loop, a term that
   is not negative never lowers the sum.  */
INLINE void
sum_vector (double *out, const char *in, int64_t i, int64_t bytes,
            f64_lanes *total, bool backward, enum addend type)
{
  f64_lanes v = load_addends (in, i, bytes, type), none = nothing (type);

  __builtin_prefetch (in + i * addend_size (type)
                          + (backward ? -AHEAD_BYTES : AHEAD_BYTES),
                      0, 2);
#define JOIN_RUNS(d)                                                           \
  if (F64_LANES > (d))                                                         \
  v = plus (v,                                                                 \
            backward ? SHUFFLE (v, none, F64_LANES, LATER_RUN, d)              \
                     : SHUFFLE (v, none, F64_LANES, EARLIER_RUN, d),           \
            type)
  JOIN_RUNS (1);
  JOIN_RUNS (2);
  JOIN_RUNS (4);
#undef JOIN_RUNS
  store_first (out + i, (s32_lanes)plus (*total, v, type), bytes);
  *total = plus (*total,
                 backward ? SHUFFLE (v, v, F64_LANES, ONE_LANE, 0)
                          : SHUFFLE (v, v, F64_LANES, ONE_LANE, F64_LANES - 1),
                 type);
}

/* Scan planes that are each one contiguous column.  */
INLINE void
sum_neighbours (double *out, const char *in, const double *start,
                struct scan_tile t, bool backward, enum addend type)
{
  f64_lanes first = nothing (type);

  if (start)
    {
      first = (f64_lanes)load_first (start, sizeof *start);
      first = SHUFFLE (first, first, F64_LANES, ONE_LANE, 0);
    }
  for (int64_t at = 0; at < t.planes * t.rows; at += t.rows)
    {
      f64_lanes total = first;
      int64_t done = 0;

      for (; done + F64_LANES <= t.rows; done += F64_LANES)
        sum_vector (out, in, backward ? at - done - (F64_LANES - 1) : at + done,
                    VECTOR_BYTES, &total, backward, type);
      if (done < t.rows)
        sum_vector (out, in, backward ? at - (t.rows - 1) : at + done,
                    (t.rows - done) * 8, &total, backward, type);
    }
}

/* Scan the columns whose sums are the BYTES from AT of each of T's rows.  */
INLINE void
sum_columns (double *out, const char *in, const double *before,
             struct scan_tile t, enum addend type, int64_t at, int64_t bytes)
{
  int64_t c = at >> 3;
  f64_lanes total
      = before ? (f64_lanes)load_first (before + c, bytes) : nothing (type);

  for (int64_t r = 0; r < t.rows; r++)
    {
      total = plus (total, load_addends (in, r * t.stride + c, bytes, type),
                    type);
      store_first (out + r * t.wide_stride + c, (s32_lanes)total, bytes);
    }
}

INLINE void
sum_rows (double *out, const char *in, const double *before, struct scan_tile t,
          enum addend type)
{
  int64_t rows = t.rows, most = t.width > F64_LANES ? ROWS_A_VISIT : rows;

  for (int64_t r = 0; r < rows; r += most)
    {
      double *first = out + r * t.wide_stride;

      t.rows = rows - r < most ? rows - r : most;
      EACH_VECTOR (t.width * 8, sum_columns, first,
                   in + r * t.stride * addend_size (type),
                   r > 0 ? first - t.wide_stride : before, t, type);
    }
}

/* Scan PLANES runs of LENGTH neighbours, in a loop that the compiler
   vectorizes across the runs.  */
INLINE void
sum_tuples (void *restrict out, const void *restrict in, int64_t planes,
            int length, enum addend type)
{
  for (int64_t i = 0; i < planes * length; i += length)
    {
      double real = -0.0;
      uint64_t integer = 0;

      UNROLLED
      for (int k = 0; k < length; k++)
        if (type == ADD_U64)
          ((any_u64 *)out)[i + k] = integer += ((const any_u64 *)in)[i + k];
        else
          ((any_f64 *)out)[i + k] = real += type == ADD_F32
                                                ? ((const any_f32 *)in)[i + k]
                                                : ((const any_f64 *)in)[i + k];
    }
}

/* A scanner's prefix.  Returns false, having done nothing, where a plain loop
   is as quick.  */
INLINE bool
sum_prefix (double *out, const char *in, const double *start,
            struct scan_tile t, enum addend type)
{
  bool neighbours = t.width == 1 && t.stride == t.wide_stride;
  bool tuples = neighbours && t.stride == 1 && !start;

  if (tuples && t.rows == 2)
    sum_tuples (out, in, t.planes, 2, type);
  else if (tuples && t.rows == 3)
    sum_tuples (out, in, t.planes, 3, type);
  else if (tuples && t.rows == 4)
    sum_tuples (out, in, t.planes, 4, type);
  else if (t.width == 1 && (!neighbours || t.rows < (type == ADD_F32 ? 5 : 16)))
    return false;
  else if (neighbours && t.stride == 1)
    sum_neighbours (out, in, start, t, false, type);
  else if (neighbours)
    sum_neighbours (out, in, start, t, true, type);
  else
    for (int64_t plane = 0, size = t.rows * t.width; plane < t.planes; plane++)
      sum_rows (out + plane * size, in + plane * size * addend_size (type),
                start, t, type);
  return true;
}

#endif
