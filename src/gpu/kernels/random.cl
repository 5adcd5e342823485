/* Random numbers, with the CPU's bits wherever the device rounds quotients and
   roots correctly.  The host has defined WORD_BITS, 32 or 64; IS_BOX; and
   perhaps one of DRAW_KEYS, DRAW_UNIFORM, DRAW_NORMAL and DRAW_BELOW.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#if WORD_BITS == 64
#define PICK(a, b) b
#else
#define PICK(a, b) a
#endif

typedef PICK (uint, ulong) word;
#define WORDS_A_BLOCK PICK (4, 2)

typedef union
{
  uint quarters[4];
  word words[WORDS_A_BLOCK];
} block;

/* Philox4x32-10, of Salmon, Moraes, Dror and Shaw.  */
INLINE block
philox (ulong key, ulong number, uint rejections, uint is_key)
{
  uint c0 = number, c1 = number >> 32, c2 = rejections, c3 = is_key;
  uint low = key, high = key >> 32;

  for (int round = 0; round < 10; round++)
    {
      ulong a = c0 * 0xd2511f53UL, b = c2 * 0xcd9e8d57UL;
      c0 = (uint)(b >> 32) ^ c1 ^ low, c1 = b;
      c2 = (uint)(a >> 32) ^ c3 ^ high, c3 = a;
      low += 0x9e3779b9, high += 0xbb67ae85;
    }
  return RECORD (block){ { c0, c1, c2, c3 } };
}

#if defined DRAW_UNIFORM || defined DRAW_NORMAL
typedef PICK (float, double) real;
#define AS_REAL PICK (as_float, as_double)
#define AS_WORD PICK (as_uint, as_ulong)
#define FRACTION_BITS PICK (23, 52)
#endif

#ifdef DRAW_NORMAL
/* The top bits of BITS, as a number in [1, 2).  */
INLINE real
one_to_two (word bits)
{
  return AS_REAL (bits >> (WORD_BITS - FRACTION_BITS) | AS_WORD ((real)1));
}

/* The root of -2 log U, for a U in (0, 1] made of BITS.  U is 2^K (1 + F), and
   the host has defined LOG_TERMS, a polynomial's, highest degree first.  */
INLINE real
normal_radius (word bits)
{
  const real terms[] = { LOG_TERMS };
  const word one = AS_WORD ((real)1);
  real u = PICK (((real)(int)(bits >> 1) + 0.5f) * 0x1p-31f,
                 one_to_two (bits) - (1 - 0x1p-53));
  word biased = (AS_WORD (u) + (one - AS_WORD (PICK (M_SQRT1_2_F, M_SQRT1_2))))
                >> FRACTION_BITS;
  real k = (int)biased - PICK (127, 1023);
  real f = AS_REAL (AS_WORD (u) - (biased << FRACTION_BITS) + one) - 1;
  real s = f / (f + 2), z = s * s, sum = 0;

  for (int i = 0; i < (int)(sizeof terms / sizeof *terms); i++)
    sum = (sum + terms[i]) * z;
  return sqrt (-2 * (k * PICK (M_LN2_F, M_LN2) + (s * (sum - f) + f)));
}

/* For |T| up to pi/4, by Taylor's series: cos T if FIRST is 1, and (sin T) / T
   if it is 2.  */
INLINE real
circular_series (real t, int first)
{
  real z = t * t, sum = 1;

#pragma unroll
  for (int n = first + PICK (8, 14); n > 0; n -= 2)
    sum = 1 - sum * (z * (1 / (real)(n * (n + 1))));
  return sum;
}

/* The first or the SECOND number of Box and Muller's pair.  The top of
   DIRECTION picks a point on a quarter of the circle, and its lowest two bits a
   reflection and a half turn.  */
INLINE word
normal (word radius_bits, word direction, bool second)
{
  real radius = AS_REAL (AS_WORD (normal_radius (radius_bits))
                         ^ direction << (WORD_BITS - 1));
  real t = (one_to_two (direction) - 1.5f) * PICK (M_PI_2_F, M_PI_2);

  return AS_WORD (second == (direction >> 1 & 1)
                      ? radius * circular_series (t, 1)
                      : radius * (t * circular_series (t, 2)));
}
#endif

/* The block NUMBER of KEY's numbers, but for integers still unbounded.  */
INLINE block
draw_block (ulong key, ulong number)
{
#if defined DRAW_KEYS
  return philox (key, number, 0, 1);
#elif defined DRAW_NORMAL
  const ulong partner = 16 / WORDS_A_BLOCK;
  block b = philox (key, number & ~partner, 0, 0);
  block directions = philox (key, number | partner, 0, 0);

  for (int k = 0; k < WORDS_A_BLOCK; k++)
    b.words[k] = normal (b.words[k], directions.words[k], number & partner);
  return b;
#else
  block b = philox (key, number, 0, 0);
#ifdef DRAW_UNIFORM
  for (int k = 0; k < WORDS_A_BLOCK; k++)
    b.words[k] = AS_WORD ((real)(b.words[k] >> (WORD_BITS - FRACTION_BITS - 1))
                          * PICK (0x1p-24f, 0x1p-53));
#endif
  return b;
#endif
}

/* Lemire's method: the high word of BITS times BOUND, unless the low word shows
   that it would be one too many of its value.  */
INLINE ulong
integer_below (ulong key, long position, ulong bits, ulong bound)
{
  for (uint rejections = 1;
       bits * bound < bound && bits * bound < -bound % bound; rejections++)
    bits = philox (key, position, rejections, 0).words[0];
  return bound ? mul_hi (bits, bound) : bits;
}

/* Each key has a part of SIZE elements, and ITEMS work-items.  One makes a
   block, or in a box an element.  BOX has its extents, then the strides of the
   whole, in which it starts at CORNER.  */
KERNEL
draw (OPERAND (const uint, keys), OPERAND (const ulong, bounds),
      OPERAND (word, out), long key_count, long size, long items,
      long bound_stride, TABLE box, long rank, long corner)
{
  long part = get_global_id (0) / items, item = get_global_id (0) % items;

  if (part >= key_count)
    return;
  keys += keys_offset + 2 * part;
  ulong key = keys[0] | (ulong)keys[1] << 32;
  int count = IS_BOX ? 1 : WORDS_A_BLOCK;
  long first = item * count;
  long position
      = IS_BOX ? corner + position_offset (item, rank, box, box + rank) : first;
  block b = draw_block (key, position / WORDS_A_BLOCK);

  for (int k = 0; k < count && first + k < size; k++)
    {
      long at = part * size + first + k;
      word number = b.words[IS_BOX ? position % WORDS_A_BLOCK : k];
#ifdef DRAW_BELOW
      number = integer_below (key, position + k, number,
                              bounds[bounds_offset + at * bound_stride]);
#endif
      out[out_offset + at] = number;
    }
}
