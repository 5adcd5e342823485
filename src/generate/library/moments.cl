/* A template: the reducers that divide a total, and overflow or vanish only if
   their results do.  Their END also takes the divisor, and ADD (NAME) (a, x) is
   the quick way to merge one element into a state.

   A total is of elements times SHRINK to the power of its LEVEL, which is 1 if
   one of them is huge, -1 if all are tiny, and else 0.  The includer defines
   PART as the real dtype, SIZE (x) as the magnitude of an element, roughly, and
   WITH_SQUARES if T is real.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef SCALED_REDUCER
#define ADD(name) JOIN (name, _add)
#define SHRINK PICK (0x1p-88f, 0x1p-600)
#define GROW PICK (0x1p88f, 0x1p600)
#define HUGE_SIZE PICK (0x1p40f, 0x1p300)
#define TINY_SIZE PICK (0x1p-40f, 0x1p-300)
#define FACTOR(level) ((level) > 0 ? SHRINK : (level) < 0 ? GROW : 1)

/* The reducer NAME applies INNER to TERM of each scaled element x.  SHRUNK
   takes a state of INNER one level up.  RESULT is an expression in the state a
   and the divisor.  */
#define SCALED_REDUCER(name, inner, term, shrunk, result)                      \
  typedef struct                                                               \
  {                                                                            \
    STATE (inner) total;                                                       \
    int level;                                                                 \
  } STATE (name);                                                              \
  INLINE STATE (name) BEGIN (name) (void)                                      \
  {                                                                            \
    return RECORD (STATE (name)){ BEGIN (inner) (), -1 };                      \
  }                                                                            \
  INLINE STATE (name) OF (name) (T x, long place)                              \
  {                                                                            \
    int level = (SIZE (x) > HUGE_SIZE) - (SIZE (x) < TINY_SIZE);               \
    x *= FACTOR (level);                                                       \
    return RECORD (STATE (name)){ OF (inner) (term, place), level };           \
  }                                                                            \
  INLINE STATE (inner) JOIN (name, _at) (STATE (name) a, int level)            \
  {                                                                            \
    if (level > a.level)                                                       \
      a.total = shrunk (a.total);                                              \
    if (level > a.level + 1)                                                   \
      a.total = shrunk (a.total);                                              \
    return a.total;                                                            \
  }                                                                            \
  INLINE STATE (name) MERGE (name) (STATE (name) a, STATE (name) b)            \
  {                                                                            \
    int level = max (a.level, b.level);                                        \
    return RECORD (STATE (name)){ MERGE (inner) (JOIN (name, _at) (a, level),  \
                                                 JOIN (name, _at) (b, level)), \
                                  level };                                     \
  }                                                                            \
  INLINE STATE (name) ADD (name) (STATE (name) a, T x)                         \
  {                                                                            \
    if (a.level != 0 || SIZE (x) > HUGE_SIZE)                                  \
      return MERGE (name) (a, OF (name) (x, 0));                               \
    a.total = MERGE (inner) (a.total, OF (inner) (term, 0));                   \
    return a;                                                                  \
  }                                                                            \
  INLINE T END (name) (STATE (name) a, PART divisor)                           \
  {                                                                            \
    return (result) * FACTOR (-a.level);                                       \
  }
#endif

INLINE STATE (F (sum))
F (shrunk_sum) (STATE (F (sum)) a)
{
  return RECORD (STATE (F (sum))){ a.sum * SHRINK, a.error * SHRINK };
}

SCALED_REDUCER (F (mean), F (sum), x, F (shrunk_sum),
                END (F (sum)) (a.total) / divisor)

#ifdef WITH_SQUARES
INLINE STATE (F (sum))
F (shrunk_squares) (STATE (F (sum)) a)
{
  return F (shrunk_sum) (F (shrunk_sum) (a));
}

INLINE STATE (F (deviation))
F (shrunk_deviation) (STATE (F (deviation)) a)
{
  return RECORD (STATE (F (deviation))){ a.count, a.origin * SHRINK,
                                         a.mean * SHRINK,
                                         a.squares * SHRINK * SHRINK };
}

SCALED_REDUCER (F (rms), F (sum), (x * x), F (shrunk_squares),
                sqrt (END (F (sum)) (a.total) / divisor))
SCALED_REDUCER (F (variance), F (deviation), x, F (shrunk_deviation),
                a.total.squares / divisor * FACTOR (-a.level))
SCALED_REDUCER (F (std), F (deviation), x, F (shrunk_deviation),
                sqrt (a.total.squares / divisor))
#undef WITH_SQUARES
#endif

#undef SIZE
