/* The narrow dtypes, as core/narrow.h describes them.  A value is its code, in
   the low bits of a byte.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

typedef uchar f8e4m3fn, f8e5m2, f8e8m0, f6e2m3, f6e3m2, f4e2m1, s4, u4;

/* The code at INDEX among those of BITS bits in MEMORY.  */
INLINE uchar
packed_ref (global const uchar *memory, int bits, long index)
{
  global const uchar *byte = memory + (index * bits >> 3);
  int shift = index * bits & 7;
  uint window = shift + bits > 8 ? byte[0] | byte[1] << 8 : byte[0];

  return window >> shift & ((1 << bits) - 1);
}

/* Set that code, while other work-items set its neighbours, so even reading its
   word must be atomic.  Nobody else changes its own bits.  */
INLINE void
packed_set (global uchar *memory, int bits, long index, uchar code)
{
  volatile global uint *word = (global uint *)memory + (index * bits >> 5);
  int shift = index * bits & 31;
  ulong mask = (ulong)((1 << bits) - 1) << shift, field = (ulong)code << shift;

  for (; mask; word++, mask >>= 32, field >>= 32)
    {
      atomic_and (word, ~(uint)mask);
      atomic_or (word, (uint)field);
    }
}

/* The fields of struct narrow_format.  */
#define FORMAT                                                                 \
  int bits, int fraction_bits, int bias, int largest, int overflow,            \
      int infinity, int no_number

INLINE f32
decode_narrow (FORMAT, int code)
{
  int sign = 1 << (bits - 1), one = 1 << fraction_bits;
  int size = code & (sign - 1), exponent = max (size >> fraction_bits, 1);
  f32 unit = as_float ((exponent - bias - fraction_bits + 127) << 23);
  f32 value = size <= largest    ? (size - (exponent - 1) * one) * unit
              : size == infinity ? INFINITY
                                 : NAN;

  return code & sign ? -value : value;
}

INLINE uchar
encode_narrow (FORMAT, f32 x)
{
  int sign = as_uint (x) >> 31 << (bits - 1), least = 1 - bias;
  f32 size = fmin (fabs (x), 0x1p20f);
  int exponent = max ((as_int (size) >> 23) - 127, least);
  /* The significand's leading bit, and any carry, add to the exponent.  */
  int code
      = ((exponent - least) << fraction_bits)
        + (int)rint (size * as_float ((fraction_bits - exponent + 127) << 23));

  if (x != x)
    return no_number ? sign | no_number : 0;
  return sign | (code > largest ? overflow : code);
}

#undef FORMAT

#define SIGNED_FLOAT(name, a, b, c, d, e, f, g)                                \
  INLINE f32 f32_from_##name (int code)                                        \
  {                                                                            \
    return decode_narrow (a, b, c, d, e, f, g, code);                          \
  }                                                                            \
  INLINE name name##_from_f32 (f32 x)                                          \
  {                                                                            \
    return encode_narrow (a, b, c, d, e, f, g, x);                             \
  }
SIGNED_FLOAT (f8e4m3fn, 8, 3, 7, 0x7e, 0x7f, 0, 0x7f)
SIGNED_FLOAT (f8e5m2, 8, 2, 15, 0x7b, 0x7c, 0x7c, 0x7e)
SIGNED_FLOAT (f6e2m3, 6, 3, 1, 0x1f, 0x1f, 0, 0)
SIGNED_FLOAT (f6e3m2, 6, 2, 3, 0x1f, 0x1f, 0, 0)
SIGNED_FLOAT (f4e2m1, 4, 1, 1, 0x7, 0x7, 0, 0)
#undef SIGNED_FLOAT

/* An f8e8m0 is an exponent alone.  The least is a subnormal f32.  */

INLINE f32
f32_from_f8e8m0 (uint code)
{
  return code == 255 ? NAN : as_float (code ? code << 23 : 1u << 22);
}

INLINE f8e8m0
f8e8m0_from_f32 (f32 x)
{
  uint bits = as_uint (x);

  return bits == 0 || bits > 0x7f800000 ? 255
         : bits < 3 << 21               ? 0
                                        : (bits + (1 << 22)) >> 23;
}

INLINE int s32_from_s4 (int code) { return (code ^ 8) - 8; }
INLINE int s32_from_u4 (int code) { return code; }

INLINE s4
s4_from_f32 (f32 x)
{
  return x != x ? 0 : (int)clamp (x, -8.0f, 7.0f) & 15;
}

INLINE u4 u4_from_f32 (f32 x) { return x != x ? 0 : clamp (x, 0.0f, 15.0f); }
