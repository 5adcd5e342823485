/* A template, for the CPU and for OpenCL: functions of the bits of floats.  It
   is included for each of f16, bf16, f32 and f64, and F (name) is name_DTYPE.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef BITS
typedef u16 bits_f16, bits_bf16;
typedef u32 bits_f32;
typedef u64 bits_f64;

#define BITS F (bits)
#define SIGN_BIT ((BITS)((BITS)1 << (8 * sizeof (BITS) - 1)))
#endif

INLINE BITS
F (bits_copysign) (BITS size, BITS sign)
{
  return (size & ~SIGN_BIT) | (sign & SIGN_BIT);
}
