/* A template: the scalar operations on f32 or f64.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "generate/library/maths.cl"
#include "generate/library/order.cl"
#define WITH_MATHS
#include "generate/library/functions.cl"

INLINE T F (add) (T a, T b) { return a + b; }
INLINE T F (subtract) (T a, T b) { return a - b; }
INLINE T F (multiply) (T a, T b) { return a * b; }
INLINE T F (divide) (T a, T b) { return a / b; }
INLINE T F (negate) (T a) { return -a; }
INLINE T F (abs) (T a) { return fabs (a); }
INLINE T F (sign) (T a) { return a > 0 ? 1 : a < 0 ? -1 : fabs (a); }
INLINE T F (pow) (T a, T b) { return pow (a, b); }
INLINE T F (floor) (T a) { return floor (a); }
INLINE T F (ceiling) (T a) { return ceil (a); }
INLINE T F (round) (T a) { return rint (a); }
INLINE T F (truncate) (T a) { return trunc (a); }
INLINE T F (remainder) (T a, T b) { return fmod (a, b); }
INLINE b8 F (isinf) (T a) { return fabs (a) == INFINITY; }
INLINE b8 F (isfinite) (T a) { return fabs (a) < INFINITY; }

INLINE PICK (c32, c64)
F (complex) (T a, T b)
{
  return PAIR (PICK (c32, c64), a, b);
}

/* Whether REST is not zero, and its sign is not B's.  */
INLINE bool
F (opposed) (T rest, T b)
{
  return rest != 0 && (rest < 0) != (b < 0);
}

INLINE T
F (modulo) (T a, T b)
{
  T rest = F (remainder) (a, b);

  return copysign (F (opposed) (rest, b) ? rest + b : rest, b);
}

/* The quotient that goes with the modulo: that of 1 by 0.1 is 9, not 10.  */
INLINE T
F (floor_quotient) (T a, T b)
{
  T rest = F (remainder) (a, b), plain = a / b;
  T close = (a - rest) / b - F (opposed) (rest, b), whole = floor (close);

  return b == 0 ? plain : copysign (whole + (close - whole > 0.5f), plain);
}

#define LOWEST (-INFINITY)
#define HIGHEST INFINITY
#include "generate/library/reducers.cl"
#include "generate/library/strong.cl"
#include "generate/library/sum.cl"

/* A product is a fraction and a separate power of two, so that no partial
   product overflows or underflows.  */

typedef struct
{
  WIDE fraction;
  long exponent;
} STATE (F (prod));

INLINE STATE (F (prod))
OF (F (prod)) (WIDE x, long place)
{
  int exponent = 0;
  WIDE fraction = x != 0 && isfinite (x) ? frexp (x, &exponent) : x;

  return RECORD (STATE (F (prod))){ fraction, exponent };
}

INLINE STATE (F (prod)) BEGIN (F (prod)) (void) { return OF (F (prod)) (1, 0); }

INLINE STATE (F (prod))
MERGE (F (prod)) (STATE (F (prod)) a, STATE (F (prod)) b)
{
  WIDE fraction = a.fraction * b.fraction;
  bool small = fabs (fraction) < 0.5f;

  return RECORD (STATE (F (prod))){ small ? 2 * fraction : fraction,
                                    a.exponent + b.exponent - small };
}

INLINE T
END (F (prod)) (STATE (F (prod)) a)
{
  /* In two steps, because drivers mishandle exponents that are out of range. */
  int limit = HAS_F64 ? 2000 : 250;
  int exponent = clamp (a.exponent, (long)-limit, (long)limit);

  return a.fraction * ldexp ((WIDE)1, exponent / 2)
         * ldexp ((WIDE)1, exponent - exponent / 2);
}

/* The sum of squared distances from the mean, merged as by Chan, Golub and
   LeVeque.  The mean is kept as its distance from one of the elements, so that
   a large common part costs no digit.  */

typedef struct
{
  WIDE count, origin, mean, squares;
} STATE (F (deviation));

INLINE STATE (F (deviation))
BEGIN (F (deviation)) (void)
{
  return RECORD (STATE (F (deviation))){ 0, 0, 0, 0 };
}

INLINE STATE (F (deviation))
OF (F (deviation)) (T x, long place)
{
  /* An infinity gives NaN.  */
  return RECORD (STATE (F (deviation))){ 1, x, 0, x - x };
}

INLINE STATE (F (deviation))
MERGE (F (deviation)) (STATE (F (deviation)) a, STATE (F (deviation)) b)
{
  if (a.count == 0 || b.count == 0)
    return a.count == 0 ? b : a;

  WIDE gap = (b.origin - a.origin) + (b.mean - a.mean);
  WIDE shift = gap * (b.count / (a.count + b.count));
  return RECORD (STATE (F (deviation))){
    a.count + b.count, a.origin, a.mean + shift,
    a.squares + (b.squares + gap * shift * a.count)
  };
}

INLINE T END (F (deviation)) (STATE (F (deviation)) a) { return a.squares; }

#define PART T
#define SIZE fabs
#define WITH_SQUARES
#include "generate/library/moments.cl"
#undef PART
