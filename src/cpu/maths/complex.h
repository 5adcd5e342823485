/* Complex functions on vectors of f64.  Each gives its result, and the lanes in
   which that holds: the others are too large, too small or not finite.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_MATHS_COMPLEX_H
#define MORPH_CPU_MATHS_COMPLEX_H

#include "cpu/maths/maths.h"

struct complex_lanes
{
  lanes_f64 re, im;
  lanes_s64 holds;
};

/* FIRST cos (ANGLE) + i SECOND sin (ANGLE), where those two are no larger than
   exp |GROWTH|.  */
INLINE struct complex_lanes
rotated (lanes_f64 first, lanes_f64 second, lanes_f64 growth, lanes_f64 angle)
{
  const double greatest = LANES_HAVE_FMA ? greatest_angle_f64 : 0;
  return (struct complex_lanes){ first * lanes_cos_f64 (angle),
                                 second * lanes_sin_f64 (angle),
                                 (lanes_abs_f64 (growth) < 700)
                                     & (lanes_abs_f64 (angle) < greatest) };
}

/* Z over i.  */
INLINE struct complex_lanes
turned_back (struct complex_lanes z)
{
  return (struct complex_lanes){ z.im, -z.re, z.holds };
}

INLINE struct complex_lanes
complex_exp (lanes_f64 re, lanes_f64 im)
{
  lanes_f64 size = lanes_exp_f64 (re);
  return rotated (size, size, re, im);
}

INLINE struct complex_lanes
complex_sinh (lanes_f64 re, lanes_f64 im)
{
  return rotated (lanes_sinh_f64 (re), lanes_cosh_f64 (re), re, im);
}

INLINE struct complex_lanes
complex_cosh (lanes_f64 re, lanes_f64 im)
{
  return rotated (lanes_cosh_f64 (re), lanes_sinh_f64 (re), re, im);
}

INLINE struct complex_lanes
complex_tanh (lanes_f64 re, lanes_f64 im)
{
  lanes_f64 one = lanes_splat_f64 (1), sinh = lanes_sinh_f64 (re);
  struct complex_lanes z = rotated (one, one, re, im);
  lanes_f64 divisor = lanes_fma_f64 (sinh, sinh, z.re * z.re);
  /* Farther out, the real part must be just 1 or -1.  */
  return (struct complex_lanes){ sinh * lanes_cosh_f64 (re) / divisor,
                                 z.re * z.im / divisor,
                                 z.holds & (lanes_abs_f64 (re) < 16) };
}

INLINE struct complex_lanes
complex_sin (lanes_f64 re, lanes_f64 im)
{
  return turned_back (complex_sinh (-im, re));
}

INLINE struct complex_lanes
complex_cos (lanes_f64 re, lanes_f64 im)
{
  return complex_cosh (-im, re);
}

INLINE struct complex_lanes
complex_tan (lanes_f64 re, lanes_f64 im)
{
  return turned_back (complex_tanh (-im, re));
}

/* The logarithm, times FACTOR.  */
INLINE struct complex_lanes
scaled_log (lanes_f64 re, lanes_f64 im, double factor)
{
  lanes_f64 a = re * re, b = im * im, sum = a + b;
  /* Near the unit circle, what the squares and their sum lose is much of the
     result.  Very near it, even the error of that is.  */
  lanes_f64 lost
      = (lanes_max_f64 (a, b) - sum) + lanes_min_f64 (a, b)
        + (lanes_residual_f64 (re, re, a) + lanes_residual_f64 (im, im, b));
  return (struct complex_lanes){
    (lanes_log_f64 (sum) + lost / sum) * (factor / 2),
    lanes_atan2_f64 (im, re) * factor,
    is_sound_sum_f64 (sum)
        & (lanes_abs_f64 (sum - 1) > (LANES_HAVE_FMA ? 0x1p-48 : 0x1p-20))
  };
}

INLINE struct complex_lanes
complex_log (lanes_f64 re, lanes_f64 im)
{
  return scaled_log (re, im, 1);
}

INLINE struct complex_lanes
complex_log2 (lanes_f64 re, lanes_f64 im)
{
  return scaled_log (re, im, M_LOG2E);
}

INLINE struct complex_lanes
complex_log10 (lanes_f64 re, lanes_f64 im)
{
  return scaled_log (re, im, M_LOG10E);
}

INLINE struct complex_lanes
complex_sign (lanes_f64 re, lanes_f64 im)
{
  lanes_f64 sum = re * re + im * im, size = lanes_sqrt_f64 (sum);
  return (struct complex_lanes){ re / size, im / size, is_sound_sum_f64 (sum) };
}

INLINE struct complex_lanes
complex_sqrt (lanes_f64 re, lanes_f64 im)
{
  lanes_f64 sum = re * re + im * im;
  lanes_f64 larger
      = lanes_sqrt_f64 ((lanes_sqrt_f64 (sum) + lanes_abs_f64 (re)) * 0.5);
  lanes_f64 smaller = lanes_abs_f64 (im) / (larger + larger);
  return (struct complex_lanes){
    lanes_select_f64 (re < 0, smaller, larger),
    lanes_copysign_f64 (lanes_select_f64 (re < 0, larger, smaller), im),
    is_sound_sum_f64 (sum)
  };
}

#endif
