/* CPU variants.  Each file *.simd.c is compiled once for each, with
   CPU_VARIANT defined as its name, and one is chosen when the library loads.

   A header declares  DECLARE_VARIANTS (const struct table, name);
   the file defines   const struct table VARIANT (name) = { ... };
   and callers use    SELECT_VARIANT (name)->member.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_SIMD_VARIANT_H
#define MORPH_CPU_SIMD_VARIANT_H

#include "config.h"

enum cpu_variant
{
  VARIANT_BASELINE,
  VARIANT_AVX2,
  VARIANT_AVX512
};

/* The best variant that the processor runs, or a lesser one that MORPH_CPU
   names.  It is set before any kernel is prepared.  */
extern enum cpu_variant cpu_variant;

const char *cpu_variant_name (void);

#ifdef HAVE_X86_VARIANTS
#define DECLARE_VARIANTS(type, name)                                           \
  extern type name##_baseline, name##_avx2, name##_avx512
#define SELECT_VARIANT(name)                                                   \
  (cpu_variant == VARIANT_AVX512 ? &name##_avx512                              \
   : cpu_variant == VARIANT_AVX2 ? &name##_avx2                                \
                                 : &name##_baseline)
#else
#define DECLARE_VARIANTS(type, name) extern type name##_baseline
#define SELECT_VARIANT(name) (&name##_baseline)
#endif

#define VARIANT(name) VARIANT_EXPAND (name, CPU_VARIANT)
#define VARIANT_EXPAND(name, variant) VARIANT_PASTE (name, variant)
#define VARIANT_PASTE(name, variant) name##_##variant

/* For a function that passes vectors, or is specialized by its constant
   arguments.  */
#define INLINE static inline __attribute__ ((always_inline))

/* The width of a vector register in the variant being compiled.
   INTRINSIC (add_ps) is the x86 instruction on such vectors.  */
#if defined __AVX512F__
#define VECTOR_BYTES 64
#define INTRINSIC(name) _mm512_##name
#elif defined __AVX2__
#define VECTOR_BYTES 32
#define INTRINSIC(name) _mm256_##name
#else
#define VECTOR_BYTES 16
#define INTRINSIC(name) _mm_##name
#endif

#endif
