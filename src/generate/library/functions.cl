/* A template: the real functions of ops.def on the float T.  If T is f16 or
   bf16, there are only those that work on its bits.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/maths/bits.h"

#define PARAMETERS_1 (T a)
#define PARAMETERS_2 (T a, T b)
#define OPERANDS_1 (a)
#define OPERANDS_2 (a, b)

#define BITS_1 BITCAST (T, BITS, a)
#define BITS_2 BITS_1, BITCAST (T, BITS, b)
#define RESULT_SAME T
#define RESULT_BOOL b8
#define RETURN_SAME(value) return BITCAST (BITS, T, value)
#define RETURN_BOOL(value) return value

#define FROM_BITS(prefix, name, arity, result)                                 \
  INLINE RESULT_##result JOIN (prefix, T) PARAMETERS_##arity                   \
  {                                                                            \
    RETURN_##result (JOIN (bits_##prefix, T) (BITS_##arity));                  \
  }

/* float.cl defines this.  */
#ifdef WITH_MATHS
#define FROM_DRIVER(prefix, name, arity, result)                               \
  INLINE T JOIN (prefix, T) PARAMETERS_##arity { return name OPERANDS_##arity; }
#else
#define FROM_DRIVER(...)
#endif
#define FROM_LIBRARY FROM_DRIVER
#define FROM_SHARED(prefix, name, arity, result)                               \
  FROM_DRIVER (prefix, JOIN (lanes_##prefix, T), arity, result)

#define OP(...)
#define OP_FUNCTION(name, arity, kinds, result, cost, source, docstring)       \
  FROM_##source (name##_, name, arity, result)
#include "include/guile-morph/ops.def"

#undef FROM_DRIVER
#undef WITH_MATHS
