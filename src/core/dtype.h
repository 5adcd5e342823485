/* Facts about dtypes.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CORE_DTYPE_H
#define MORPH_CORE_DTYPE_H

#include <guile-morph/kernel-set.h>

enum dtype_kind
{
  KIND_BOOLEAN,
  KIND_SIGNED,
  KIND_UNSIGNED,
  KIND_HALF,
  KIND_FLOAT,
  KIND_COMPLEX
};

struct dtype_info
{
  const char *name;
  size_t size;
  enum dtype_kind kind;
};

extern const struct dtype_info dtype_table[MORPH_DTYPE_COUNT];

static inline size_t
dtype_size (enum morph_dtype dtype)
{
  return dtype_table[dtype].size;
}

/* The bits of the f16 or bf16 nearest to VALUE, ties to even.  */
uint16_t half_from_double (enum morph_dtype dtype, double value);

/* The value of the f16 or bf16 with these BITS.  */
double half_to_double (enum morph_dtype dtype, uint16_t bits);

#endif
