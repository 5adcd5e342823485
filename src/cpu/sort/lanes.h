/* What quicksort needs of a register of keys, each of KEY_BITS bits.  Without
   AVX2 a register is one key.

   least, greatest    Lane by lane.
   splat, load, store
   load_some          The first COUNT keys, for any COUNT; then KEY_MAX.
   store_some
   swap_lanes         Lane i gets lane i ^ DISTANCE.
   blend_lanes        Lane i of B if i & BIT, else of A.
   interleave         The keys of A and B in turn: the first or second HALF.
   lanes_below        The bit mask of the lanes where A is below B.
   store_apart        The lanes in MASK from FRONT on, and the others ending at
                      BACK.  It may spoil a register's width at each.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/sort/quicksort.h"

/* Clang warns of each request to unroll that it passes over.  */
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#endif

#if KEY_BITS == 32
typedef int32_t key;
#define KEY_MAX INT32_MAX
#define BY_WIDTH(narrow, wide) narrow
#else
typedef int64_t key;
#define KEY_MAX INT64_MAX
#define BY_WIDTH(narrow, wide) wide
#endif

#if VECTOR_BYTES == 64
#include <immintrin.h>

typedef __m512i lanes;
#define LANE_BITS BY_WIDTH (4, 3)
#define KEYED(name) BY_WIDTH (_mm512_##name##_epi32, _mm512_##name##_epi64)

typedef key indices __attribute__ ((vector_size (64)));
static const indices lane_numbers = { 0, 1, 2,  3,  4,  5,  6,  7,
#if KEY_BITS == 32
                                      8, 9, 10, 11, 12, 13, 14, 15
#endif
};

#define least KEYED (min)
#define greatest KEYED (max)
#define splat KEYED (set1)
#define load _mm512_loadu_si512
#define store _mm512_storeu_si512
#define lanes_below BY_WIDTH (_mm512_cmplt_epi32_mask, _mm512_cmplt_epi64_mask)

INLINE unsigned
first_lanes (int64_t count)
{
  return lanes_below ((lanes)lane_numbers, splat ((key)count));
}

INLINE lanes
load_some (const key *from, int64_t count)
{
  return KEYED (mask_loadu) (splat (KEY_MAX), first_lanes (count), from);
}

INLINE void
store_some (key *to, lanes v, int64_t count)
{
  KEYED (mask_storeu) (to, first_lanes (count), v);
}

INLINE lanes
swap_lanes (lanes v, int distance)
{
  switch (distance * KEY_BITS / 32)
    {
    case 1:
      return _mm512_shuffle_epi32 (v, _MM_PERM_CDAB);
    case 2:
      return _mm512_shuffle_epi32 (v, _MM_PERM_BADC);
    case 3:
      return _mm512_shuffle_epi32 (v, _MM_PERM_ABCD);
    default:
      return KEYED (permutexvar) ((lanes)(lane_numbers ^ distance), v);
    }
}

INLINE lanes
blend_lanes (lanes a, lanes b, int bit)
{
  unsigned mask = 0xffff / ((1U << bit) + 1) << bit;
  return KEYED (mask_mov) (a, mask & BY_WIDTH (0xffff, 0xff), b);
}

INLINE lanes
interleave (lanes a, lanes b, int half)
{
  indices order = (lane_numbers >> 1) + ((lane_numbers & 1) << LANE_BITS)
                  + (half << (LANE_BITS - 1));
  return KEYED (permutex2var) (a, (lanes)order, b);
}

INLINE void
store_apart (key *front, key *back, lanes v, unsigned mask)
{
#if KEY_BITS == 32
  /* Compressing straight to memory is very slow on some processors.  */
  unsigned others = 16 - (unsigned)__builtin_popcount (mask);
  store (front, _mm512_maskz_compress_epi32 (mask, v));
  _mm512_mask_storeu_epi32 (
      back - others, _bzhi_u32 (0xffff, others),
      _mm512_maskz_compress_epi32 (_knot_mask16 (mask), v));
#else
  __m128i order = _mm_loadl_epi64 ((const void *)partition_orders[mask]);
  v = _mm512_permutexvar_epi64 (_mm512_cvtepu8_epi64 (order), v);
  store (front, v);
  store (back - 8, v);
#endif
}

#elif VECTOR_BYTES == 32
#include <immintrin.h>

typedef __m256i lanes;
#define LANE_BITS BY_WIDTH (3, 2)
#define KEYED(name) BY_WIDTH (_mm256_##name##_epi32, _mm256_##name##_epi64)

#define splat BY_WIDTH (_mm256_set1_epi32, _mm256_set1_epi64x)
#define load(from) _mm256_loadu_si256 ((const void *)(from))
#define store(to, v) _mm256_storeu_si256 ((void *)(to), v)

INLINE lanes
least (lanes a, lanes b)
{
  return BY_WIDTH (_mm256_min_epi32 (a, b),
                   a ^ ((a ^ b) & _mm256_cmpgt_epi64 (a, b)));
}

INLINE lanes
greatest (lanes a, lanes b)
{
  return BY_WIDTH (_mm256_max_epi32 (a, b),
                   b ^ ((a ^ b) & _mm256_cmpgt_epi64 (a, b)));
}

INLINE unsigned
lanes_below (lanes a, lanes b)
{
  lanes below = KEYED (cmpgt) (b, a);
  return (unsigned)BY_WIDTH (_mm256_movemask_ps ((__m256)below),
                             _mm256_movemask_pd ((__m256d)below));
}

INLINE lanes
first_lanes (int64_t count)
{
  return _mm256_cmpgt_epi32 (_mm256_set1_epi32 ((int)count * KEY_BITS / 32),
                             _mm256_setr_epi32 (0, 1, 2, 3, 4, 5, 6, 7));
}

INLINE lanes
load_some (const key *from, int64_t count)
{
  lanes mask = first_lanes (count);
  return _mm256_maskload_epi32 ((const int *)from, mask)
         | (~mask & splat (KEY_MAX));
}

INLINE void
store_some (key *to, lanes v, int64_t count)
{
  /* A masked store is slow on some processors.  */
  if (count >= 1 << LANE_BITS)
    store (to, v);
  else if (count > 0)
    _mm256_maskstore_epi32 ((int *)to, first_lanes (count), v);
}

INLINE lanes
swap_lanes (lanes v, int distance)
{
  int words = distance * KEY_BITS / 32;
  if (words & 4)
    v = _mm256_permute2x128_si256 (v, v, 1);
  return (words & 3) == 1   ? _mm256_shuffle_epi32 (v, 0xb1)
         : (words & 3) == 2 ? _mm256_shuffle_epi32 (v, 0x4e)
         : (words & 3) == 3 ? _mm256_shuffle_epi32 (v, 0x1b)
                            : v;
}

INLINE lanes
blend_lanes (lanes a, lanes b, int bit)
{
  int words = bit * KEY_BITS / 32;
  return words == 1   ? _mm256_blend_epi32 (a, b, 0xaa)
         : words == 2 ? _mm256_blend_epi32 (a, b, 0xcc)
                      : _mm256_blend_epi32 (a, b, 0xf0);
}

INLINE lanes
interleave (lanes a, lanes b, int half)
{
  lanes low = KEYED (unpacklo) (a, b), high = KEYED (unpackhi) (a, b);
  return half ? _mm256_permute2x128_si256 (low, high, 0x31)
              : _mm256_permute2x128_si256 (low, high, 0x20);
}

INLINE void
store_apart (key *front, key *back, lanes v, unsigned mask)
{
  __m128i order = _mm_loadl_epi64 (
      (const void *)BY_WIDTH (partition_orders, partition_pair_orders)[mask]);
  v = _mm256_permutevar8x32_epi32 (v, _mm256_cvtepu8_epi32 (order));
  store (front, v);
  store (back - (1 << LANE_BITS), v);
}

#else

typedef key lanes;
#define LANE_BITS 0

#define least(a, b) ((a) < (b) ? (a) : (b))
#define greatest(a, b) ((a) < (b) ? (b) : (a))
#define splat(k) (k)
#define load(from) (*(from))
#define store(to, v) (*(to) = (v))
#define load_some(from, count) ((count) > 0 ? *(from) : KEY_MAX)
#define store_some(to, v, count) ((count) > 0 ? (void)store (to, v) : (void)0)
#define swap_lanes(v, distance) ((void)(distance), (v))
#define blend_lanes(a, b, bit) ((void)(b), (void)(bit), (a))
#define interleave(a, b, half) ((half) ? (b) : (a))
#define lanes_below(a, b) ((unsigned)((a) < (b)))
#define store_apart(front, back, v, mask) (*(front) = (back)[-1] = (v))

#endif

enum
{
  LANES = 1 << LANE_BITS,
  ALL_LANES = (1 << LANES) - 1
};
