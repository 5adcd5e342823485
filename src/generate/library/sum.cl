/* A template: the reducer that sums floats or complex numbers.  It carries the
   rounding errors beside the sum, which needs no wider type.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

typedef struct
{
  T sum, error;
} STATE (F (sum));

INLINE STATE (F (sum))
OF (F (sum)) (T x, long place)
{
  return RECORD (STATE (F (sum))){ x, (T)0 };
}

INLINE STATE (F (sum)) BEGIN (F (sum)) (void) { return OF (F (sum)) (0, 0); }

INLINE STATE (F (sum))
MERGE (F (sum)) (STATE (F (sum)) a, STATE (F (sum)) b)
{
  T sum = a.sum + b.sum, share = sum - a.sum;
  T lost = (a.sum - (sum - share)) + (b.sum - share);

  return RECORD (STATE (F (sum))){ sum, a.error + (b.error + lost) };
}

INLINE T
END (F (sum)) (STATE (F (sum)) a)
{
  return IF_FINITE (a.error, a.sum + a.error, a.sum);
}
