/* The dialect of CUDA C++, for NVRTC with --fmad=false and -default-device.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

/* This macro expands to a word that is defined away below.  */
#undef __global__

#define KERNEL                                                                 \
  extern "C" __attribute__ ((__global__)) void __launch_bounds__ (GROUP)
#define INLINE static __forceinline__
#define OUTLINE static __noinline__
#define GROUP_MEMORY __shared__
#define WARP 32

#define PAIR(type, a, b) type (a, b)
#define RECORD(type) type
#define BITCAST(from, to, x) bitcast<from, to> (x)
#define IF_FINITE if_finite

template <class From, class To>
INLINE To
bitcast (From x)
{
  To result;

  memcpy (&result, &x, sizeof result);
  return result;
}

template <class T>
INLINE T
shuffle (T x, int item)
{
  int words[(sizeof x + 3) / 4] = { 0 };

  memcpy (words, &x, sizeof x);
#pragma unroll
  for (int &word : words)
    word = __shfl_sync (~0u, word, item);
  memcpy (&x, words, sizeof x);
  return x;
}

template <class T>
INLINE T
if_finite (T x, T a, T b)
{
  return isfinite (x) ? a : b;
}

INLINE float
f32_from_f16 (unsigned short bits)
{
  float x;

  asm ("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}

INLINE unsigned short
f16_from_f32 (float x)
{
  unsigned short bits;

  asm ("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

/* What OpenCL C has built in.  */

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

#define global
#define local
#define constant const
#define restrict __restrict__

#define get_local_id(axis) threadIdx.x
#define get_group_id(axis) blockIdx.x
#define get_global_id(axis) ((ulong)blockIdx.x * GROUP + threadIdx.x)
#define get_global_size(axis) ((ulong)gridDim.x * GROUP)
#define barrier(memory) __syncthreads ()

#define atomic_and(word, bits) atomicAnd ((uint *)(word), bits)
#define atomic_or(word, bits) atomicOr ((uint *)(word), bits)
#define atomic_cmpxchg(word, old, next) atomicCAS ((int *)(word), old, next)

#define as_int __float_as_int
#define as_uint __float_as_uint
#define as_float __uint_as_float
#define as_ulong(x) ((ulong)__double_as_longlong (x))
#define as_double __longlong_as_double
#define mul_hi __umul64hi
#define clz(x) (sizeof (x) == 8 ? __clzll (x) : __clz (x))

template <class T>
INLINE T
clamp (T x, T low, T high)
{
  return min (max (x, low), high);
}

#define UINT_MAX 0xffffffffu
#define ULONG_MAX 0xfffffffffffffffful
#define FLT_MAX 0x1.fffffep127f
#define DBL_MAX 0x1.fffffffffffffp1023
#define INFINITY __int_as_float (0x7f800000)
#define NAN __int_as_float (0x7fc00000)

#define M_LN2 0.693147180559945309417
#define M_LN10 2.30258509299404568402
#define M_LOG2E 1.44269504088896340736
#define M_PI_2 1.57079632679489661923
#define M_SQRT1_2 0.707106781186547524401
#define M_LN2_F ((float)M_LN2)
#define M_LN10_F ((float)M_LN10)
#define M_PI_2_F ((float)M_PI_2)
#define M_SQRT1_2_F ((float)M_SQRT1_2)

/* Vectors of two.  CUDA's own have no arithmetic.  */

#define BY_PARTS(op)                                                           \
  friend pair operator op (pair a, pair b)                                     \
  {                                                                            \
    return pair (a.x op b.x, a.y op b.y);                                      \
  }                                                                            \
  void operator op##= (pair b) { *this = *this op b; }

template <class T> struct alignas (2 * sizeof (T)) pair
{
  T x, y;

  pair () = default;
  pair (T both) : x (both), y (both) {}
  pair (T first, T second) : x (first), y (second) {}

  BY_PARTS (+) BY_PARTS (-) BY_PARTS (*) BY_PARTS (/)
  pair operator- () const { return pair (-x, -y); }
  pair operator~ () const { return pair (~x, ~y); }
};

#undef BY_PARTS

template <class T>
INLINE pair<T>
copysign (pair<T> size, pair<T> sign)
{
  return { copysign (size.x, sign.x), copysign (size.y, sign.y) };
}

template <class T>
INLINE pair<T>
if_finite (pair<T> x, pair<T> a, pair<T> b)
{
  return { if_finite (x.x, a.x, b.x), if_finite (x.y, a.y, b.y) };
}

#define float2 pair<float>
#define double2 pair<double>
#define ulong2 pair<ulong>
