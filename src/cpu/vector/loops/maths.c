/* Loops of the real maths functions: our own where we have one, then glibc's
   vector library, then libm.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/vector/maths.h"
#include "cpu/vector/loops/define.h"

#define OWN_UNARY(name)                                                        \
  VECTOR_UNARY (name##_f32, f32, lanes_##name##_f32 (a))                       \
  VECTOR_UNARY (name##_f64, f64, lanes_##name##_f64 (a))

#define OWN_BINARY(name)                                                       \
  VECTOR_BINARY (name##_f32, f32, lanes_##name##_f32 (a, b))                   \
  VECTOR_BINARY (name##_f64, f64, lanes_##name##_f64 (a, b))

#ifdef HAVE_LIBMVEC

/* The vector ABI's names give the instruction set and the number of lanes.  */
#if VECTOR_BYTES == 64
#define ABI_f32 "_ZGVeN16"
#define ABI_f64 "_ZGVeN8"
#elif VECTOR_BYTES == 32
#define ABI_f32 "_ZGVdN8"
#define ABI_f64 "_ZGVdN4"
#else
#define ABI_f32 "_ZGVbN4"
#define ABI_f64 "_ZGVbN2"
#endif

/* The function is NaN below LOW and above HIGH.  */
#define LIBRARY_UNARY(name, low, high)                                         \
  lanes_f32 mvec_##name##_f32 (lanes_f32) __asm__(ABI_f32 "v_" #name "f");     \
  lanes_f64 mvec_##name##_f64 (lanes_f64) __asm__(ABI_f64 "v_" #name);         \
  VECTOR_UNARY (name##_f32, f32, within_f32 (mvec_##name##_f32, a, low, high)) \
  VECTOR_UNARY (name##_f64, f64, within_f64 (mvec_##name##_f64, a, low, high))

/* These have a wrapper of their own in libmvec.h.  */
#define WRAPPED_UNARY(name) OWN_UNARY (name)
#define WRAPPED_BINARY(name) OWN_BINARY (name)

#define TEMPLATE "cpu/vector/loops/libmvec.h"
#include "cpu/vector/maths/each-float.h"

#else

#define LIBRARY_UNARY(name, low, high)                                         \
  SCALAR_UNARY (name##_f32, f32, name##f (a))                                  \
  SCALAR_UNARY (name##_f64, f64, name (a))

#define WRAPPED_UNARY(name) LIBRARY_UNARY (name, , )

#define WRAPPED_BINARY(name)                                                   \
  SCALAR_BINARY (name##_f32, f32, name##f (a, b))                              \
  SCALAR_BINARY (name##_f64, f64, name (a, b))

#endif

/* Plain lgamma writes the sign to a global variable.  Between the poles,
   the double version errs by up to 5 ulp.  */
static double
log_gamma (double x)
{
  int sign;
  return x < 0 ? (double)lgammal_r (x, &sign) : lgamma_r (x, &sign);
}

/* On narrower vectors, glibc's table is twice as fast as our polynomial.  */
#if defined HAVE_LIBMVEC && VECTOR_BYTES < 64
lanes_f64 mvec_erf_f64 (lanes_f64) __asm__(ABI_f64 "v_erf");
VECTOR_UNARY (erf_f32, f32, lanes_erf_f32 (a))
VECTOR_UNARY (erf_f64, f64, mvec_erf_f64 (a))
#else
OWN_UNARY (erf)
#endif

/* clang-format off */
OWN_UNARY (rsqrt)
OWN_UNARY (exp)
OWN_UNARY (expm1)
OWN_UNARY (log)
OWN_UNARY (log1p)
OWN_UNARY (log2)
OWN_UNARY (log10)
OWN_UNARY (tanh)
OWN_UNARY (erfc)
OWN_UNARY (sigmoid)
OWN_UNARY (softplus)
OWN_UNARY (silu)
OWN_UNARY (gelu)
OWN_UNARY (gelu_tanh)
OWN_BINARY (hypot)
OWN_BINARY (logaddexp)
WRAPPED_UNARY (cbrt)
LIBRARY_UNARY (sin, -INFINITY, INFINITY)
LIBRARY_UNARY (cos, -INFINITY, INFINITY)
LIBRARY_UNARY (tan, -INFINITY, INFINITY)
LIBRARY_UNARY (asin, -1, 1)
LIBRARY_UNARY (acos, -1, 1)
LIBRARY_UNARY (atan, -INFINITY, INFINITY)
LIBRARY_UNARY (sinh, -INFINITY, INFINITY)
LIBRARY_UNARY (cosh, -INFINITY, INFINITY)
LIBRARY_UNARY (asinh, -INFINITY, INFINITY)
LIBRARY_UNARY (acosh, 1, INFINITY)
LIBRARY_UNARY (atanh, -1, 1)
WRAPPED_BINARY (pow)
WRAPPED_BINARY (atan2)
SCALAR_UNARY (lgamma_f32, f32, (f32)log_gamma (a))
SCALAR_UNARY (lgamma_f64, f64, log_gamma (a))

const struct op_loops VARIANT (maths_loops) = { {
  ON_FLOATS (rsqrt), ON_FLOATS (cbrt), ON_FLOATS (pow), ON_FLOATS (hypot),
  ON_FLOATS (exp), ON_FLOATS (expm1), ON_FLOATS (logaddexp),
  ON_FLOATS (log), ON_FLOATS (log1p), ON_FLOATS (log2), ON_FLOATS (log10),
  ON_FLOATS (sin), ON_FLOATS (cos), ON_FLOATS (tan),
  ON_FLOATS (asin), ON_FLOATS (acos), ON_FLOATS (atan), ON_FLOATS (atan2),
  ON_FLOATS (sinh), ON_FLOATS (cosh), ON_FLOATS (tanh),
  ON_FLOATS (asinh), ON_FLOATS (acosh), ON_FLOATS (atanh),
  ON_FLOATS (erf), ON_FLOATS (erfc), ON_FLOATS (lgamma),
  ON_FLOATS (sigmoid), ON_FLOATS (softplus), ON_FLOATS (silu),
  ON_FLOATS (gelu), ON_FLOATS (gelu_tanh),
} };
/* clang-format on */
