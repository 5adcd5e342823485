/* A template: the scalar operations on c32 or c64.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#define PART PICK (f32, f64)
#define WIDEN F (widen)
#define NARROW F (narrow)

INLINE WIDE2 WIDEN (T a) { return PAIR (WIDE2, a.x, a.y); }
INLINE T NARROW (WIDE2 a) { return PAIR (T, a.x, a.y); }

INLINE T F (add) (T a, T b) { return a + b; }
INLINE T F (subtract) (T a, T b) { return a - b; }
INLINE T F (multiply) (T a, T b) { return COMPLEX_PRODUCT (T, a, b); }
INLINE T F (negate) (T a) { return -a; }
INLINE T F (conj) (T a) { return PAIR (T, a.x, -a.y); }
INLINE PART F (real) (T a) { return a.x; }
INLINE PART F (imag) (T a) { return a.y; }
INLINE PART F (abs) (T a) { return hypot (a.x, a.y); }
INLINE T F (where) (b8 mask, T a, T b) { return mask ? a : b; }
INLINE b8 F (isnan) (T a) { return a.x != a.x || a.y != a.y; }
INLINE b8 F (isinf) (T a) { return isinf (a.x) || isinf (a.y); }
INLINE b8 F (isfinite) (T a) { return isfinite (a.x) && isfinite (a.y); }
INLINE b8 F (equal) (T a, T b) { return a.x == b.x && a.y == b.y; }
INLINE b8 F (not_equal) (T a, T b) { return !F (equal) (a, b); }

/* Lexicographic order, in which a NaN in either part is unordered.  */
INLINE b8
F (less) (T a, T b)
{
  return (a.x < b.x && a.y == a.y && b.y == b.y) || (a.x == b.x && a.y < b.y);
}

INLINE b8
F (less_equal) (T a, T b)
{
  return F (less) (a, b) || F (equal) (a, b);
}

INLINE T
F (maximum) (T a, T b)
{
  return F (isnan) (a) || F (less_equal) (b, a) ? a : b;
}

INLINE T
F (minimum) (T a, T b)
{
  return F (isnan) (a) || F (less_equal) (a, b) ? a : b;
}

/* Smith's method: dividing through by B's larger part avoids overflow.  */
INLINE T
F (divide) (T a, T b)
{
  if (b.x == 0 && b.y == 0)
    return a / (PART)0;

  bool flat = fabs (b.x) >= fabs (b.y);
  T p = flat ? a : PAIR (T, a.y, a.x), q = flat ? b : PAIR (T, b.y, b.x);
  PART ratio = q.y / q.x;
  return PAIR (T, p.x + p.y * ratio,
               flat ? p.y - p.x * ratio : p.x * ratio - p.y)
         / (q.x + q.y * ratio);
}

INLINE T F (pow) (T a, T b) { return NARROW (wide_pow (WIDEN (a), WIDEN (b))); }
INLINE T F (sign) (T a) { return NARROW (wide_sign (WIDEN (a))); }

/* The functions of ops.def are computed by complex-functions.cl.  */
#define WIDENED_F(prefix, wide)
#define WIDENED_HF(prefix, wide)
#define WIDENED_FC(prefix, wide)                                               \
  INLINE T JOIN (prefix, T) (T a) { return NARROW (wide (WIDEN (a))); }
#define OP(...)
#define OP_FUNCTION(name, arity, kinds, result, cost, source, docstring)       \
  WIDENED_##kinds (name##_, wide_##name)
#include "include/guile-morph/ops.def"

#include "generate/library/reducers.cl"
#include "generate/library/strong.cl"
#include "generate/library/sum.cl"

#define SIZE(z) fmax (fabs ((z).x), fabs ((z).y))
#include "generate/library/moments.cl"

/* A product is a fraction and a power of two, so that it stays in range.  */
typedef struct
{
  WIDE2 fraction;
  long exponent;
} STATE (F (prod));

INLINE STATE (F (prod))
F (split) (WIDE2 z, long exponent)
{
  int more = 0;

  if (isfinite (z.x) && isfinite (z.y))
    frexp (fmax (fabs (z.x), fabs (z.y)), &more);
  z = PAIR (WIDE2, ldexp (z.x, -more), ldexp (z.y, -more));
  return RECORD (STATE (F (prod))){ z, exponent + more };
}

INLINE STATE (F (prod))
BEGIN (F (prod)) (void) { return F (split) (PAIR (WIDE2, 1, 0), 0); }

INLINE STATE (F (prod))
OF (F (prod)) (T x, long place) { return F (split) (WIDEN (x), 0); }

INLINE STATE (F (prod))
MERGE (F (prod)) (STATE (F (prod)) a, STATE (F (prod)) b)
{
  return F (split) (wide_product (a.fraction, b.fraction),
                    a.exponent + b.exponent);
}

INLINE T
END (F (prod)) (STATE (F (prod)) a)
{
  /* In two steps, as for real numbers.  */
  int limit = HAS_F64 ? 2000 : 250;
  int exponent = clamp (a.exponent, (long)-limit, (long)limit);

  return NARROW (a.fraction * ldexp ((WIDE)1, exponent / 2)
                 * ldexp ((WIDE)1, exponent - exponent / 2));
}

#undef PART
#undef WIDEN
#undef NARROW
