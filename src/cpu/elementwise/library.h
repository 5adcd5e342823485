/* A template for each-float.h: the C library's functions, for the arguments
   that ours leave out.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifdef HAVE_LIBMVEC
#define LIBRARY(name)                                                          \
  LANES F (library_##name) (LANES) __asm__(F (ABI) "v_" #name PICK ("f", ""));
#else
#define LIBRARY(name)                                                          \
  static LANES F (library_##name) (LANES x)                                    \
  {                                                                            \
    for (int i = 0; i < LANE_COUNT; i++)                                       \
      x[i] = PICK (name##f, name) (x[i]);                                      \
    return x;                                                                  \
  }
#endif

/* libmvec takes NaN to scalar code, 30 times slower, so it is given none.  */
#define PERIODIC(name)                                                         \
  LIBRARY (name)                                                               \
  INLINE LANES F (whole_##name) (LANES x)                                      \
  {                                                                            \
    LANES y = LANES_HAVE_FMA ? F (lanes_##name) (x) : x;                       \
    MASK far = F (lanes_abs) (x) > (LANES_HAVE_FMA ? F (greatest_angle) : -1); \
    if (__builtin_expect (F (lanes_any) (far), !LANES_HAVE_FMA))               \
      y = F (lanes_select) (far, F (library_##name) ((LANES)(far & (MASK)x)),  \
                            y);                                                \
    return y;                                                                  \
  }

PERIODIC (sin)
PERIODIC (cos)
PERIODIC (tan)

#undef PERIODIC
#undef LIBRARY

/* Y, with lgamma in place where X is negative.  Plain lgamma writes the sign to
   a global variable, and between the poles it errs by up to 5 ulp.  */
static __attribute__ ((noinline)) LANES
F (mend_lgamma) (LANES x, LANES y)
{
  int sign;
  for (int i = 0; i < LANE_COUNT; i++)
    if (x[i] < 0)
      y[i] = (REAL)lgammal_r (x[i], &sign);
  return y;
}

INLINE LANES
F (whole_lgamma) (LANES x)
{
  LANES y = F (lanes_lgamma) (x);
  return __builtin_expect (F (lanes_any) (x < 0), 0) ? F (mend_lgamma) (x, y)
                                                     : y;
}
