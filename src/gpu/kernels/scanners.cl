/* The operations of scans on T, of which the host has defined one: SCAN_SUM,
   SCAN_PROD, SCAN_MAX, SCAN_MIN or SCAN_LOGSUMEXP.  It has defined IS_INEXACT
   and IS_COMPLEX, and NOTHING, the total of no elements.

   A `total' is made by `total_of' an element, or by a `join' of an earlier one
   and a later, and gives an element by `result_of'.  NEUTRAL is the element
   that changes no total.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#if defined SCAN_SUM && IS_INEXACT

/* The rounding errors go beside the sum, which needs no wider type.  */
typedef struct
{
  T sum, error;
} total;

#define NEUTRAL (-(T)0)

INLINE total total_of (T x) { return RECORD (total){ x, NEUTRAL }; }

INLINE total
join (total a, total b)
{
  T sum = a.sum + b.sum, share = sum - a.sum;
  T lost = (a.sum - (sum - share)) + (b.sum - share);

  return RECORD (total){ sum, a.error + (b.error + lost) };
}

INLINE T
result_of (total a)
{
  /* Subtracting zero keeps the sign of a zero.  */
  return IF_FINITE (a.error, a.sum - ((T)0 - a.error), a.sum);
}

#else

#if defined SCAN_MAX || defined SCAN_MIN
typedef T total;
#elif IS_COMPLEX
typedef WIDE2 total;
#elif IS_INEXACT
typedef WIDE total;
#else
typedef ulong total;
#endif

#define NEUTRAL NOTHING

#if IS_COMPLEX
INLINE total total_of (T x) { return PAIR (total, x.x, x.y); }
INLINE T result_of (total a) { return PAIR (T, a.x, a.y); }
#define IS_NAN(a) (isnan (a.x) | isnan (a.y))
#define LESS(a, b) ((a.x < b.x) | ((a.x == b.x) & (a.y < b.y)))
#else
INLINE total total_of (T x) { return x; }
INLINE T result_of (total a) { return a; }
#define IS_NAN(a) (a != a)
#define LESS(a, b) (a < b)
#endif

INLINE total
join (total a, total b)
{
#if defined SCAN_SUM
  return a + b;
#elif defined SCAN_PROD && IS_COMPLEX
  return PAIR (total, a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
#elif defined SCAN_PROD
  return a * b;
#elif defined SCAN_MAX
  return !IS_NAN (a) && (IS_NAN (b) || LESS (a, b)) ? b : a;
#elif defined SCAN_MIN
  return !IS_NAN (a) && (IS_NAN (b) || LESS (b, a)) ? b : a;
#else
  /* Two like infinities have no difference.  */
  return (a > b ? a : b) + log1p (exp (a == b ? 0 : -fabs (a - b)));
#endif
}

#endif
