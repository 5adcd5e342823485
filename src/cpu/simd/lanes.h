/* Vectors as wide as the variant's registers, for the tiles' code.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_SIMD_LANES_H
#define MORPH_CPU_SIMD_LANES_H

#include "cpu/simd/variant.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef __SSE2__
#include <immintrin.h>
#endif

#define UNROLLED _Pragma ("GCC unroll 16")

/* For a loop none of whose iterations touches what another writes.  */
#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma ("GCC ivdep")
#endif

/* For a type through which a user's memory is read, at any address.  */
#define UNALIGNED __attribute__ ((aligned (1), may_alias))

#define PASTE(a, b) PASTE_EXPANDED (a, b)
#define PASTE_EXPANDED(a, b) a##b

#if VECTOR_BYTES == 64
#define F32_LANES 16
#define F64_LANES 8
#elif VECTOR_BYTES == 32
#define F32_LANES 8
#define F64_LANES 4
#else
#define F32_LANES 4
#define F64_LANES 2
#endif

typedef float any_f32 UNALIGNED;
typedef double any_f64 UNALIGNED;
typedef uint64_t any_u64 UNALIGNED;

typedef float f32_lanes __attribute__ ((vector_size (VECTOR_BYTES)));
typedef double f64_lanes __attribute__ ((vector_size (VECTOR_BYTES)));
typedef int32_t s32_lanes __attribute__ ((vector_size (VECTOR_BYTES)));
typedef int64_t s64_lanes __attribute__ ((vector_size (VECTOR_BYTES)));

/* The list F (0, X), F (1, X) ... of N items.  */
#define EACH_LANE(n, f, x) PASTE (EACH_OF_, n) (f, x)
#define EACH_OF_2(f, x) f (0, x), f (1, x)
#define EACH_OF_4(f, x) EACH_OF_2 (f, x), f (2, x), f (3, x)
#define EACH_OF_8(f, x) EACH_OF_4 (f, x), f (4, x), f (5, x), f (6, x), f (7, x)
#define EACH_OF_16(f, x)                                                       \
  EACH_OF_8 (f, x), f (8, x), f (9, x), f (10, x), f (11, x), f (12, x),       \
      f (13, x), f (14, x), f (15, x)

/* The vector whose lane I, of N, is lane F (I, X) of A followed by B.  */
#ifdef __clang__
#define SHUFFLE(a, b, n, f, x)                                                 \
  __builtin_shufflevector (a, b, EACH_LANE (n, f, x))
#else
#define INDICES_FOR(v)                                                         \
  __typeof__ (((v) < 0)[0]) __attribute__ ((vector_size (sizeof (v))))
#define SHUFFLE(a, b, n, f, x)                                                 \
  __builtin_shuffle (a, b, (INDICES_FOR (a)){ EACH_LANE (n, f, x) })
#endif

/* V, of N lanes, with each exchanged for the one DISTANCE away.  */
#define PARTNER(i, distance) ((i) ^ (distance))
#define SWAP_LANES(v, n, distance) SHUFFLE (v, v, n, PARTNER, (distance) % (n))

static inline f32_lanes
load_f32 (const void *from)
{
  f32_lanes v;
  memcpy (&v, from, sizeof v);
  return v;
}

static inline f64_lanes
load_f64 (const void *from)
{
  f64_lanes v;
  memcpy (&v, from, sizeof v);
  return v;
}

/* Load F64_LANES floats as doubles.  */
static inline f64_lanes
load_widened (const void *from)
{
  float narrow __attribute__ ((vector_size (VECTOR_BYTES / 2)));

  memcpy (&narrow, from, sizeof narrow);
#if VECTOR_BYTES > 16
  /* GCC 12 would convert each half apart.  */
  return INTRINSIC (cvtps_pd) (narrow);
#else
  return __builtin_convertvector(narrow, f64_lanes);
#endif
}

/* V with all but its last BYTES, a multiple of 4, cleared.  A row's ragged end
   is read as its last whole vector, less the lanes already counted.  */
static inline s32_lanes
keep_last (s32_lanes v, int64_t bytes)
{
  const s32_lanes lane = { EACH_LANE (F32_LANES, PARTNER, 0) };

  return v & (lane >= (int32_t)(F32_LANES - bytes / 4));
}

/* The sum of V's even lanes in lane 0, and of its odd ones in lane 1.  */
static inline f64_lanes
add_lane_pairs (f64_lanes v)
{
  if (F64_LANES > 4)
    v += SWAP_LANES (v, F64_LANES, 4);
  if (F64_LANES > 2)
    v += SWAP_LANES (v, F64_LANES, 2);
  return v;
}

static inline double
add_lanes (f64_lanes v)
{
  v = add_lane_pairs (v);
  return v[0] + v[1];
}

#endif
