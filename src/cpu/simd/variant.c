/* The choice of a CPU variant.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/simd/variant.h"

#include "cpu/simd/vnni.h"

#include <stdlib.h>
#include <string.h>

#ifdef HAVE_X86_VARIANTS
#include <cpuid.h>
#endif

static const char *const names[] = { "baseline", "avx2", "avx512" };

enum cpu_variant cpu_variant;
bool cpu_has_vnni;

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

static bool
has_vnni (enum cpu_variant variant)
{
#ifdef HAVE_X86_VARIANTS
  unsigned a, b, c, d;

  if (variant == VARIANT_AVX512)
    return __builtin_cpu_supports ("avx512vnni");
  return variant == VARIANT_AVX2 && __get_cpuid_count (7, 1, &a, &b, &c, &d)
         && (a & bit_AVXVNNI);
#else
  (void)variant;
  return false;
#endif
}

__attribute__ ((constructor)) static void
choose_variant (void)
{
  const char *wanted = getenv ("MORPH_CPU");
  bool allows_vnni = true;

  cpu_variant = best_variant ();
  for (enum cpu_variant named = VARIANT_BASELINE;
       wanted && named <= cpu_variant; named++)
    {
      size_t length = strlen (names[named]);
      if (strncmp (wanted, names[named], length) == 0)
        {
          cpu_variant = named;
          allows_vnni = strcmp (wanted + length, "+vnni") == 0;
        }
    }
  cpu_has_vnni = allows_vnni && has_vnni (cpu_variant);
}

const char *
cpu_variant_name (void)
{
  return names[cpu_variant];
}
