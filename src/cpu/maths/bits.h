/* A template, for the CPU and for OpenCL: functions of the bits of floats.  It
   is included for each of f16, bf16, f32 and f64, and F (name) is name_DTYPE.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef BITS
typedef u16 bits_f16, bits_bf16;
typedef u32 bits_f32;
typedef u64 bits_f64;

#define BITS F (bits)
#define SIGN_BIT ((BITS)((BITS)1 << (8 * sizeof (BITS) - 1)))
#define INFINITY_BITS_f16 0x7c00
#define INFINITY_BITS_bf16 0x7f80
#define INFINITY_BITS_f32 0x7f800000
#define INFINITY_BITS_f64 0x7ff0000000000000
#endif

INLINE BITS
F (bits_copysign) (BITS size, BITS sign)
{
  return (size & ~SIGN_BIT) | (sign & SIGN_BIT);
}

INLINE u8
F (bits_signbit) (BITS x)
{
  return x >= SIGN_BIT;
}

/* Floats of one sign are in the order of their bits.  */
INLINE BITS
F (bits_nextafter) (BITS a, BITS b)
{
  BITS a_size = a & ~SIGN_BIT, b_size = b & ~SIGN_BIT;
  BITS step = ((a ^ b) & SIGN_BIT) | (a_size > b_size) ? a - 1 : a + 1;
  BITS next = a_size == 0 ? (b & SIGN_BIT) | 1 : step;
  int keeps_b
      = (a == b) | ((a_size | b_size) == 0) | (b_size > F (INFINITY_BITS));

  return a_size > F (INFINITY_BITS) ? a : keeps_b ? b : next;
}
