/* The choice of a CPU variant.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/simd/variant.h"

#include <stdlib.h>
#include <string.h>

static const char *const names[] = { "baseline", "avx2", "avx512" };

enum cpu_variant cpu_variant;

static enum cpu_variant
best_variant (void)
{
#ifdef HAVE_X86_VARIANTS
  __builtin_cpu_init ();
  /* Every processor with these three has F16C as well.  */
  if (!__builtin_cpu_supports ("avx2") || !__builtin_cpu_supports ("fma")
      || !__builtin_cpu_supports ("bmi2"))
    return VARIANT_BASELINE;
  if (__builtin_cpu_supports ("avx512f") && __builtin_cpu_supports ("avx512dq")
      && __builtin_cpu_supports ("avx512bw")
      && __builtin_cpu_supports ("avx512vl"))
    return VARIANT_AVX512;
  return VARIANT_AVX2;
#else
  return VARIANT_BASELINE;
#endif
}

__attribute__ ((constructor)) static void
choose_variant (void)
{
  const char *wanted = getenv ("MORPH_CPU");

  cpu_variant = best_variant ();
  for (enum cpu_variant lesser = VARIANT_BASELINE;
       wanted && lesser < cpu_variant; lesser++)
    if (strcmp (wanted, names[lesser]) == 0)
      cpu_variant = lesser;
}

const char *
cpu_variant_name (void)
{
  return names[cpu_variant];
}
