/* A template for each-float.h: products of complex numbers, in vectors whose
   lanes are real and imaginary parts in turn.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

INLINE LANES
F (complex_product) (LANES a, LANES b)
{
  LANES re = { 0 }, im = { 0 }, swapped = { 0 }, signs = { 0 };

#ifdef LANES_X86
  enum
  {
    ALL = (1 << LANE_COUNT) - 1
  };
  re = LANES_X86 (shuffle) (a, a, PICK (0xa0, 0));
  im = LANES_X86 (shuffle) (a, a, PICK (0xf5, ALL));
  swapped = LANES_X86 (shuffle) (b, b, PICK (0xb1, 0x55 & ALL));
#else
  for (int i = 0; i < LANE_COUNT; i++)
    {
      re[i] = a[i & ~1];
      im[i] = a[i | 1];
      swapped[i] = b[i ^ 1];
    }
#endif
  for (int i = 0; i < LANE_COUNT; i++)
    signs[i] = i % 2 ? 1 : -1;
  /* A product by a sign is exact, so fusing it changes nothing.  */
  return F (lanes_fma) (im * swapped, signs, re * b);
}
