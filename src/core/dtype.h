/* Facts about dtypes.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CORE_DTYPE_H
#define MORPH_CORE_DTYPE_H

#include <guile-morph/kernel-set.h>
#include <stdbool.h>

enum dtype_kind
{
  KIND_BOOLEAN,
  KIND_SIGNED,
  KIND_UNSIGNED,
  KIND_HALF,
  KIND_FLOAT,
  KIND_COMPLEX,
  KIND_NARROW
};

struct dtype_info
{
  const char *name;
  size_t size;
  enum dtype_kind kind;
};

extern const struct dtype_info dtype_table[MORPH_DTYPE_COUNT];

/* The bytes of one element on its own: 1 if it is packed in storage.  */
static inline size_t
dtype_size (enum morph_dtype dtype)
{
  return dtype_table[dtype].size;
}

static inline bool
dtype_is_narrow (enum morph_dtype dtype)
{
  return dtype >= MORPH_f8e4m3fn && dtype <= MORPH_u4;
}

/* Whether elements take less than a byte in storage.  */
static inline bool
dtype_is_packed (enum morph_dtype dtype)
{
  return dtype >= MORPH_f6e2m3 && dtype <= MORPH_u4;
}

/* The bits of one element in storage.  */
static inline int
dtype_bits (enum morph_dtype dtype)
{
  return !dtype_is_packed (dtype) ? 8 * (int)dtype_size (dtype)
         : dtype < MORPH_f4e2m1   ? 6
                                  : 4;
}

/* The bytes of storage that COUNT elements take.  */
static inline int64_t
dtype_bytes (enum morph_dtype dtype, int64_t count)
{
  if (!dtype_is_packed (dtype))
    return count * (int64_t)dtype_size (dtype);
  return count / 8 * dtype_bits (dtype)
         + (count % 8 * dtype_bits (dtype) + 7) / 8;
}

/* How many whole elements fit in BYTES of storage.  */
static inline int64_t
dtype_capacity (enum morph_dtype dtype, int64_t bytes)
{
  return dtype_is_packed (dtype) ? bytes * 8 / dtype_bits (dtype)
                                 : bytes / (int64_t)dtype_size (dtype);
}

/* The bits of the f16 or bf16 nearest to VALUE, ties to even.  */
uint16_t half_from_double (enum morph_dtype dtype, double value);

/* The value of the f16 or bf16 with these BITS.  */
double half_to_double (enum morph_dtype dtype, uint16_t bits);

#endif
