/* Chains: runs of f32 or f64 arithmetic whose running result stays in vector
   registers, so that all their operands stream through memory side by side.
   Each operation is rounded by itself, exactly as in a loop of its own.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_FUSED_CHAIN_H
#define MORPH_CPU_FUSED_CHAIN_H

#include "cpu/simd/variant.h"

#include <stdbool.h>
#include <stddef.h>

/* What a link does to the running result x, with its operands a and b.  */
enum link_code
{
  LINK_START,         /* a */
  LINK_ADD,           /* x + a */
  LINK_SUBTRACT,      /* x - a */
  LINK_SUBTRACT_FROM, /* a - x */
  LINK_MULTIPLY,      /* x * a */
  LINK_DIVIDE,        /* x / a */
  LINK_DIVIDE_INTO,   /* a / x */
  LINK_SQUARE,        /* x * x */
  /* Those with STRONG are the same by strong_multiply or strong_divide.  */
  LINK_STRONG_MULTIPLY,
  LINK_STRONG_DIVIDE,
  LINK_STRONG_DIVIDE_INTO,
  LINK_ADD_PRODUCT,      /* x + a * b */
  LINK_SUBTRACT_PRODUCT, /* x - a * b */
  LINK_ADD_STRONG_PRODUCT,
  LINK_SUBTRACT_STRONG_PRODUCT
};

/* The operands are blocks as in loops.h.  A mask is 0 for a uniform one, and
   all ones for the others.  A far one is a part of an array in main memory.  */
struct link
{
  enum link_code code;
  bool a_far, b_far;
  const char *a, *b;
  size_t a_mask, b_mask;
};

/* Write the chain's results for COUNT elements to OUT, and nothing beyond them.
   With STREAM they bypass the cache, and OUT overlaps no operand.  */
typedef void (*chain_function) (size_t count, void *out,
                                const struct link *links, int length,
                                bool stream);

/* Write to the block OUT fewer numbers that have the same sum as the chain's
   COUNT results, by adding short runs of those.  Returns how many, or 0 if one
   is not finite, and so may have overflowed.  */
typedef size_t (*chain_sum_function) (size_t count, void *out,
                                      const struct link *links, int length);

/* The same for COUNT results that are in the block RESULTS.  */
typedef size_t (*run_sum_function) (size_t count, void *out,
                                    const void *results);

struct chain_table
{
  chain_function f32, f64;
  chain_sum_function sum_f32, sum_f64;
  run_sum_function runs_f32, runs_f64;
};

DECLARE_VARIANTS (const struct chain_table, chains);

#endif
