/* Macros that make a loop of an expression in its operands a, b and c.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_ELEMENTWISE_DEFINE_H
#define MORPH_CPU_ELEMENTWISE_DEFINE_H

#include "cpu/elementwise/tables.h"
#include "cpu/maths/lanes.h"

/* This needs <math.h>.  */
#include "cpu/elementwise/scalars.h"

#define UNUSED __attribute__ ((unused))

/* A result may replace its own operand, but never another element's.  */
#ifdef __clang__
#define INDEPENDENT _Pragma ("clang loop vectorize(assume_safety)")
#pragma clang diagnostic ignored "-Wpass-failed"
#else
#define INDEPENDENT _Pragma ("GCC ivdep")
#endif

#ifndef LOOP_LINKAGE
#define LOOP_LINKAGE static
#endif

/* The head of a loop_function.  */
#define LOOP(name)                                                             \
  LOOP_LINKAGE const char *name##_loop (                                       \
      size_t count, void *out, const void *as, UNUSED const void *bs,          \
      UNUSED const void *cs, UNUSED unsigned uniform)

/* In a LOOP, the address of element I of operand NUMBER, whose block is BLOCK;
   or of its first if it is uniform.  */
#define OPERAND(type, block, number, i)                                        \
  ((const type *)(block) + ((i) & ((size_t)(uniform >> (number)&1) - 1)))

/* Loops that the compiler vectorizes: EXPRESSION has no calls or branches.  */

#define UNARY(name, result, type, expression)                                  \
  LOOP (name)                                                                  \
  {                                                                            \
    for (size_t i = 0; i < count; i += LOOP_PADDING)                           \
      {                                                                        \
        INDEPENDENT for (size_t j = 0; j < LOOP_PADDING; j++)                  \
        {                                                                      \
          type a = ((const type *)as + i)[j];                                  \
          ((result *)out + i)[j] = (expression);                               \
        }                                                                      \
      }                                                                        \
    return NULL;                                                               \
  }

#define BINARY(name, result, type, expression)                                 \
  LOOP (name)                                                                  \
  {                                                                            \
    for (size_t i = 0; i < count; i += LOOP_PADDING)                           \
      {                                                                        \
        const type *a_part = OPERAND (type, as, 0, i);                         \
        const type *b_part = OPERAND (type, bs, 1, i);                         \
        INDEPENDENT for (size_t j = 0; j < LOOP_PADDING; j++)                  \
        {                                                                      \
          type a = a_part[j], b = b_part[j];                                   \
          ((result *)out + i)[j] = (expression);                               \
        }                                                                      \
      }                                                                        \
    return NULL;                                                               \
  }

/* Loops whose operands and EXPRESSION are vectors of f32 or f64.  */

#define VECTOR_UNARY(name, type, expression)                                   \
  LOOP (name)                                                                  \
  {                                                                            \
    for (size_t i = 0; i < count; i += VECTOR_BYTES / sizeof (type))           \
      {                                                                        \
        lanes_##type a = lanes_load_##type ((const type *)as + i);             \
        lanes_store_##type ((type *)out + i, expression);                      \
      }                                                                        \
    return NULL;                                                               \
  }

#define VECTOR_BINARY(name, type, expression)                                  \
  LOOP (name)                                                                  \
  {                                                                            \
    for (size_t i = 0; i < count; i += VECTOR_BYTES / sizeof (type))           \
      {                                                                        \
        lanes_##type a = lanes_load_##type (OPERAND (type, as, 0, i));         \
        lanes_##type b = lanes_load_##type (OPERAND (type, bs, 1, i));         \
        lanes_store_##type ((type *)out + i, expression);                      \
      }                                                                        \
    return NULL;                                                               \
  }

/* Loops for what cannot be vectorized, which spend nothing on the padding.  */

#define SCALAR_UNARY(name, type, expression)                                   \
  LOOP (name)                                                                  \
  {                                                                            \
    for (size_t i = 0; i < count; i++)                                         \
      {                                                                        \
        type a = ((const type *)as)[i];                                        \
        ((type *)out)[i] = (expression);                                       \
      }                                                                        \
    return NULL;                                                               \
  }

#define SCALAR_BINARY(name, type, expression)                                  \
  LOOP (name)                                                                  \
  {                                                                            \
    for (size_t i = 0; i < count; i++)                                         \
      {                                                                        \
        type a = *OPERAND (type, as, 0, i), b = *OPERAND (type, bs, 1, i);     \
        ((type *)out)[i] = (expression);                                       \
      }                                                                        \
    return NULL;                                                               \
  }

#endif
