/* A template: the products and quotients of derivatives, in which zero wins.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

INLINE T
F (strong_multiply) (T a, T b)
{
  return F (equal) (a, (T)0) || F (equal) (b, (T)0) ? (T)0
                                                    : F (multiply) (a, b);
}

INLINE T
F (strong_divide) (T a, T b)
{
  return F (equal) (a, (T)0) || F (isinf) (b) ? (T)0 : F (divide) (a, b);
}
