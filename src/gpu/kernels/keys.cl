/* Sort keys: unsigned integers that order as the elements of T do.  NaN is
   above everything, and elements that tie have one key.  The host has defined
   T, its KIND, and KEY_BITS: 32, 64 or 128.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#if KEY_BITS == 128
typedef ulong2 key;
#define BELOW(a, b)                                                            \
  (((a).x < (b).x) | (((a).x == (b).x) & ((a).y < (b).y)))
#elif KEY_BITS == 64
typedef ulong key;
#define BELOW(a, b) ((a) < (b))
#else
typedef uint key;
#define BELOW(a, b) ((a) < (b))
#endif

/* The key of a float's BITS.  That of NaN is just above infinity's.  */
INLINE ulong
float_key (ulong bits, ulong sign, ulong infinity)
{
  ulong size = bits & (sign - 1);

  return size > infinity ? sign + infinity + 1
         : bits & sign   ? sign - size
                         : sign + size;
}

#define KEY_f16(x) float_key (x, 0x8000, 0x7c00)
#define KEY_bf16(x) float_key (x, 0x8000, 0x7f80)
#define KEY_f32(x) float_key (as_uint (x), 1UL << 31, 0x7f800000)
#define KEY_f64(x) float_key (as_ulong (x), 1UL << 63, 0x7ffUL << 52)

/* As in NumPy, x+NaNi comes after all numbers, then NaN+yi, then NaN+NaNi.  */
INLINE ulong2
complex_key (ulong real, ulong imaginary, ulong nan)
{
  return PAIR (ulong2, real == nan ? nan + 1 : imaginary == nan ? nan : real,
               imaginary == nan ? real : imaginary);
}

INLINE key
key_of (T x)
{
#if defined KIND_BOOLEAN
  return x != 0;
#elif defined KIND_UNSIGNED
  return x;
#elif defined KIND_SIGNED
  return (key)x ^ (key)1 << (KEY_BITS - 1);
#elif defined KIND_FLOAT
  return JOIN (KEY_, T) (x);
#elif KEY_BITS == 128
  return complex_key (KEY_f64 (x.x), KEY_f64 (x.y), KEY_f64 ((f64)NAN));
#else
  ulong2 words = complex_key (KEY_f32 (x.x), KEY_f32 (x.y), KEY_f32 (NAN));
  return words.x << 32 | words.y;
#endif
}
