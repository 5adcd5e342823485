/* Vectors over rows whose length is no multiple of theirs: a row's last few
   elements, and the results of several rows in one vector.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_SIMD_RAGGED_H
#define MORPH_CPU_SIMD_RAGGED_H

#include "cpu/simd/lanes.h"

/* Whether the processor loads part of a vector as quickly as the whole.  */
#define HAS_PARTIAL_LOADS (VECTOR_BYTES > 16)

/* The BYTES at FROM, at most a vector of elements of SIZE, and then the
   remaining lanes of REST.  Nothing else is read.  */
INLINE s32_lanes
load_first_over (const void *from, int64_t bytes, size_t size, s32_lanes rest)
{
  if (__builtin_constant_p (bytes) && bytes == VECTOR_BYTES)
    return (s32_lanes)load_f32 (from);
#if VECTOR_BYTES == 64
  (void)size;
  return (s32_lanes)_mm512_mask_loadu_epi8 ((__m512i)rest,
                                            _bzhi_u64 (-1, bytes), from);
#else
  if (size < 4)
    {
      memcpy (&rest, from, bytes);
      return rest;
    }
#if VECTOR_BYTES == 32
  s32_lanes wanted
      = (s32_lanes){ EACH_LANE (8, PARTNER, 0) } < (int32_t)(bytes / 4);
  return (s32_lanes)_mm256_maskload_epi32 (from, (__m256i)wanted)
         | (rest & ~wanted);
#else
  typedef int32_t word UNALIGNED;
#define WORD(i, words) (4 * (i) < bytes ? (words)[i] : rest[i])
  return (s32_lanes){ EACH_LANE (4, WORD, (const word *)from) };
#undef WORD
#endif
#endif
}

/* Likewise, for elements of 4 bytes or more, with zeros in the other lanes.  */
INLINE s32_lanes
load_first (const void *from, int64_t bytes)
{
  return load_first_over (from, bytes, 4, (s32_lanes){ 0 });
}

/* Write the first BYTES of V, a multiple of 4, and nothing else.  */
INLINE void
store_first (void *to, s32_lanes v, int64_t bytes)
{
  if (__builtin_constant_p (bytes))
    memcpy (to, &v, bytes);
  else
#if VECTOR_BYTES == 64
    _mm512_mask_storeu_epi8 (to, _bzhi_u64 (-1, bytes), (__m512i)v);
#else
    {
      /* A masked store is slow on some processors with AVX2.  */
      UNROLLED
      for (int i = 0; i < F32_LANES; i++)
        if (4 * i < bytes)
          memcpy ((char *)to + 4 * i, &(int32_t){ v[i] }, 4);
    }
#endif
}

/* The first or the second HALF of V, as doubles.  */
INLINE f64_lanes
widen_half (f32_lanes v, int half)
{
#if VECTOR_BYTES == 64
  return _mm512_cvtps_pd (half ? _mm512_extractf32x8_ps (v, 1)
                               : _mm512_castps512_ps256 (v));
#elif VECTOR_BYTES == 32
  return _mm256_cvtps_pd (half ? _mm256_extractf128_ps (v, 1)
                               : _mm256_castps256_ps128 (v));
#else
  return (f64_lanes){ v[2 * half], v[2 * half + 1] };
#endif
}

/* Call STEP (..., AT, BYTES) for each vector of a line of SIZE bytes.  BYTES is
   a constant for all but the last.  */
#define EACH_VECTOR(size, step, ...)                                           \
  do                                                                           \
    {                                                                          \
      int64_t at_ = 0, size_ = (size);                                         \
      for (; at_ + VECTOR_BYTES <= size_; at_ += VECTOR_BYTES)                 \
        step (__VA_ARGS__, at_, VECTOR_BYTES);                                 \
      if (at_ < size_)                                                         \
        step (__VA_ARGS__, at_, size_ - at_);                                  \
    }                                                                          \
  while (0)

/* Fold the N lanes of V by OP, so that each run of PARTS has the result.  */
#define FOLD_LANES(v, n, parts, op)                                            \
  EACH_DISTANCE (FOLD_LANES_AT, v, n, parts, op)
#define FOLD_LANES_AT(d, v, n, parts, op) (v) = op (v, SWAP_LANES (v, n, d))

/* Fold each of the N / PARTS vectors in the array V likewise, in the same order
   but with a fraction of the work, and leave all their results in V[0].  */
#define FOLD_VECTORS(v, n, parts, op)                                          \
  EACH_DISTANCE (FOLD_VECTORS_AT, v, n, parts, op)
#define FOLD_VECTORS_AT(d, v, n, parts, op)                                    \
  UNROLLED for (int k_ = 0; k_ < (d) / (parts); k_++)                          \
  {                                                                            \
    __typeof__ (*(v)) a_ = (v)[k_], b_ = (v)[k_ + (d) / (parts)];              \
    (v)[k_] = op (SHUFFLE (a_, b_, n, OWN_HALF, (d) % (n) + 64 * (n)),         \
                  SHUFFLE (a_, b_, n, OTHER_HALF, (d) % (n) + 64 * (n)));      \
  }
/* X is the distance, plus 64 times the number of lanes.  */
#define OWN_HALF(i, x) ((i) + ((i) & (x) % 64 ? (x) / 64 : 0))
#define OTHER_HALF(i, x) (OWN_HALF (i, x) ^ (x) % 64)

#define EACH_DISTANCE(step, v, n, parts, op)                                   \
  do                                                                           \
    {                                                                          \
      if ((n) > 8)                                                             \
        step (8, v, n, parts, op);                                             \
      if ((n) > 4)                                                             \
        step (4, v, n, parts, op);                                             \
      if ((n) > 2)                                                             \
        step (2, v, n, parts, op);                                             \
      if ((parts) == 1)                                                        \
        step (1, v, n, parts, op);                                             \
    }                                                                          \
  while (0)

#endif
