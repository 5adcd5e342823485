/* The dialect of OpenCL C 1.2.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

/* Fusing a*b+c must change no bit of its result.  */
#pragma OPENCL FP_CONTRACT OFF

#if HAS_F64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define KERNEL kernel __attribute__ ((reqd_work_group_size (GROUP, 1, 1))) void
#define INLINE static inline __attribute__ ((always_inline))
#define OUTLINE static __attribute__ ((noinline))
#define GROUP_MEMORY local
#define WARP 1

#define PAIR(type, a, b) ((type)(a, b))
#define RECORD(type) (type)
#define BITCAST(from, to, x) ((union { from own; to other; }){ x }).other
#define IF_FINITE(x, a, b) (isfinite (x) ? (a) : (b))

INLINE float
f32_from_f16 (ushort bits)
{
  return vload_half (0, (const private half *)&bits);
}

INLINE ushort
f16_from_f32 (float x)
{
  ushort bits;

  vstore_half_rte (x, 0, (private half *)&bits);
  return bits;
}
