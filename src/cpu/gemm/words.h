/* The vector code with which gemm_integers puts several terms in a word.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_GEMM_WORDS_H
#define MORPH_CPU_GEMM_WORDS_H

#include "cpu/gemm/gemm.h"
#include "cpu/simd/variant.h"

/* Each writer copies the COUNT contiguous terms at FROM to TO, and pads them
   with zeros to whole vectors.  */
struct word_writers
{
  /* As s16, from DTYPE, which is that, s8 or u8.  */
  void (*pairs) (void *to, const void *from, int64_t count,
                 enum morph_dtype dtype);
  /* As s8 if IS_SIGNED and otherwise u8, with the high bits inverted if FLIPS.
     Returns the sum of what it wrote.  */
  uint32_t (*quads) (void *to, const void *from, int64_t count, bool is_signed,
                     bool flips);
  /* Add ROWS[i] + COLUMNS[j] to each element (i, j) of BLOCK's C.  */
  void (*offset) (const struct gemm *block, const uint32_t *rows,
                  const uint32_t *columns);
};

DECLARE_VARIANTS (const struct word_writers, word_writers);
DECLARE_VARIANTS (const struct gemm_kernels, gemm_pairs);
DECLARE_VARIANTS (const struct gemm_kernels, gemm_quads);

#endif
