/* A template: the scalar operations on integers of dtype T, which wrap.  Those
   that can fail give some value; the program reports the fault.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "generate/library/order.cl"

/* Arithmetic in this type cannot overflow.  */
#define WORD PICK (uint, ulong)

INLINE T F (add) (T a, T b) { return (WORD)a + (WORD)b; }
INLINE T F (subtract) (T a, T b) { return (WORD)a - (WORD)b; }
INLINE T F (multiply) (T a, T b) { return (WORD)a * (WORD)b; }
INLINE T F (negate) (T a) { return -(WORD)a; }
INLINE T F (abs) (T a) { return a < 0 ? F (negate) (a) : a; }
INLINE T F (sign) (T a) { return (a > 0) - (a < 0); }
INLINE T F (and) (T a, T b) { return a & b; }
INLINE T F (or) (T a, T b) { return a | b; }
INLINE T F (xor) (T a, T b) { return a ^ b; }
INLINE T F (not) (T a) { return ~a; }

/* A negative count, read as unsigned, shifts every bit out too.  */

INLINE T
F (shift_left) (T a, T b)
{
  return (WORD)b < 8 * sizeof (T) ? (WORD)a << b : 0;
}

INLINE T
F (shift_right) (T a, T b)
{
  return (WORD)b < 8 * sizeof (T) ? a >> b : (T)(-(a < 0));
}

/* Rounded toward zero.  The least integer over -1 wraps.  */
INLINE T
F (quotient) (T a, T b)
{
  bool negating = IS_SIGNED (T) && b == (T)(-1);

  return (negating ? F (negate) (a) : a) / (negating || b == 0 ? 1 : b);
}

INLINE T
F (remainder) (T a, T b)
{
  return F (subtract) (a, F (multiply) (F (quotient) (a, b), b));
}

INLINE bool
F (rounded_up) (T a, T b)
{
  T rest = F (remainder) (a, b);

  return rest != 0 && (rest < 0) != (b < 0);
}

INLINE T
F (floor_quotient) (T a, T b)
{
  return F (quotient) (a, b) - F (rounded_up) (a, b);
}

INLINE T
F (modulo) (T a, T b)
{
  return F (add) (F (remainder) (a, b), F (rounded_up) (a, b) ? b : 0);
}

INLINE T
F (pow) (T a, T b)
{
  T power = 1;

  for (; b > 0; b >>= 1, a = F (multiply) (a, a))
    if (b & 1)
      power = F (multiply) (power, a);
  return power;
}

#undef WORD

#define LOWEST LEAST (T)
#define HIGHEST GREATEST (T)
#include "generate/library/reducers.cl"

PLAIN_REDUCER (F (sum), 0, F (add))
PLAIN_REDUCER (F (prod), 1, F (multiply))
