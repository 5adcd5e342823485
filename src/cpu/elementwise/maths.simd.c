/* Loops of the real maths functions.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/maths/maths.h"
#include "cpu/elementwise/operations.h"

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

#define TEMPLATE "cpu/elementwise/library.h"
#include "cpu/maths/each-float.h"

/* On narrower vectors, glibc's table is twice as fast as our polynomial.  */
#if defined HAVE_LIBMVEC && VECTOR_BYTES < 64
lanes_f64 mvec_erf_f64 (lanes_f64) __asm__(ABI_f64 "v_erf");
#define lanes_erf_f64 mvec_erf_f64
#endif

/* NOLINTBEGIN(readability-duplicate-include) */
#define F(name) name##_f16
#include "cpu/maths/bits.h"
#undef F
#define F(name) name##_bf16
#include "cpu/maths/bits.h"
#undef F
/* NOLINTEND(readability-duplicate-include) */
#define TEMPLATE "cpu/maths/bits.h"
#include "cpu/maths/each-float.h"

/* The loop of a function with 1 or 2 operands of dtype T.  */
#define ON_LANES_1(from, name, T) VECTOR_UNARY (name##T, T, from##name##T (a))
#define ON_LANES_2(from, name, T)                                              \
  VECTOR_BINARY (name##T, T, from##name##T (a, b))
#define ON_BITS_1(result, name, T)                                             \
  UNARY (name##T, result (T), bits_##T, bits_##name##T (a))
#define ON_BITS_2(result, name, T)                                             \
  BINARY (name##T, result (T), bits_##T, bits_##name##T (a, b))
#define RESULT_SAME(T) bits_##T
#define RESULT_BOOL(T) u8

#define FROM_SHARED(name, arity, kinds, result)                                \
  KINDS_F (ON_LANES_##arity, lanes_, name)
#define FROM_DRIVER FROM_SHARED
#define FROM_LIBRARY(name, arity, kinds, result)                               \
  KINDS_F (ON_LANES_##arity, whole_, name)
#define FROM_BITS(name, arity, kinds, result)                                  \
  KINDS_##kinds (ON_BITS_##arity, RESULT_##result, name)

#define OP(...)
#define OP_FUNCTION(name, arity, kinds, result, cost, source, docstring)       \
  FROM_##source (name##_, arity, kinds, result)
#include <guile-morph/ops.def>

KINDS_F (ON_LANES_2, lanes_, pow_)
