/* Loops of the real maths functions.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/vector/maths.h"
#include "cpu/vector/loops/define.h"

#define OWN_UNARY(name)                                                        \
  VECTOR_UNARY (name##_f32, f32, lanes_##name##_f32 (a))                       \
  VECTOR_UNARY (name##_f64, f64, lanes_##name##_f64 (a))

#define OWN_BINARY(name)                                                       \
  VECTOR_BINARY (name##_f32, f32, lanes_##name##_f32 (a, b))                   \
  VECTOR_BINARY (name##_f64, f64, lanes_##name##_f64 (a, b))

#define WHOLE_UNARY(name)                                                      \
  VECTOR_UNARY (name##_f32, f32, whole_##name##_f32 (a))                       \
  VECTOR_UNARY (name##_f64, f64, whole_##name##_f64 (a))

/* libmvec's names give the instruction set and the number of lanes.  */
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

#define TEMPLATE "cpu/vector/loops/library.h"
#include "cpu/vector/maths/each-float.h"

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
OWN_UNARY (cbrt)
OWN_UNARY (asin)
OWN_UNARY (acos)
OWN_UNARY (atan)
OWN_UNARY (sinh)
OWN_UNARY (cosh)
OWN_UNARY (asinh)
OWN_UNARY (acosh)
OWN_UNARY (atanh)
OWN_BINARY (pow)
OWN_BINARY (atan2)
WHOLE_UNARY (sin)
WHOLE_UNARY (cos)
WHOLE_UNARY (tan)
WHOLE_UNARY (lgamma)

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
