/* What every source starts with.  The host has defined GROUP, the size of a
   work-group; SIDE, its square root; HAS_F64; and IS_PROCESSOR.  The dialect
   has defined

     KERNEL, INLINE, OUTLINE   to begin a kernel, or another function;
     GROUP_MEMORY              to begin a variable that a work-group shares;
     PAIR (type, x, y)         a vector of two;
     RECORD (type){ ... }      a structure with these fields;
     BITCAST (from, to, x)     the bits of X, of the type FROM, as a TO;
     IF_FINITE (x, a, b)       A where X is finite, else B, part by part;
     f32_from_f16, f16_from_f32;
     WARP                      how many neighbouring work-items run in step;
     shuffle (x, item)         if WARP is above 1, the X of another of those.

   In C++, (type)(x, y) would quietly drop X, so always write PAIR.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

typedef uchar b8;
typedef signed char s8;
typedef short s16;
typedef int s32;
typedef long s64;
typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef ulong u64;
typedef ushort f16;
typedef ushort bf16;
typedef float f32;
typedef float2 c32;

/* WIDE is the widest float on offer, and WIDE2 a pair of them.  */
#if HAS_F64
typedef double f64;
typedef double2 c64;
#define WIDE double
#define WIDE2 double2
#else
#define WIDE float
#define WIDE2 float2
#endif

#define UNROLLED _Pragma ("unroll")

/* Count I from 0 below END, but go round at least once.  Where a loop with a
   barrier may be skipped, PoCL makes two copies of all that follows it, and
   from version 5 gets some wrong.  */
#define FOR_STEPS(i, end, step)                                                \
  for (long i = 0, i##_more = 1; i##_more; i##_more = (i += step) < (end))

/* A template is included once for each dtype T.  In it, F (name) is name_T, and
   PICK (a, b) is B if T or its parts have 64 bits, else A.  */
#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE (a, b)
#define F(name) JOIN (name##_, T)

/* Parameters, for the gpu_pass functions of gpu/kernel.h.  A kernel
   adds NAME_offset to an operand's NAME.  */
#define OPERAND(type, name) global type *name, long name##_offset
#define TABLE global const long *restrict
#define FAULTS global long *fault_log, int fault_site

/* Fail the run, with four integers for its reporter.  Only the first fault is
   kept.  Later kernels still run, so must be safe with whatever was stored.  */
#define fault(a, b, c, d) record_fault (fault_log, fault_site, a, b, c, d)

INLINE void
record_fault (FAULTS, long a, long b, long c, long d)
{
  if (atomic_cmpxchg ((volatile global int *)fault_log, 0, fault_site) == 0)
    fault_log[1] = a, fault_log[2] = b, fault_log[3] = c, fault_log[4] = d;
}

/* The offset of the element at row-major POSITION among RANK axes.  */
INLINE long
position_offset (long position, int rank, global const long *shape,
                 global const long *strides)
{
  long offset = 0;

  for (int axis = rank - 1; axis > 0; axis--)
    {
      offset += position % shape[axis] * strides[axis];
      position /= shape[axis];
    }
  return rank > 0 ? offset + position * strides[0] : 0;
}

#include "generate/library/casts.cl"
#include "generate/library/narrow.cl"
