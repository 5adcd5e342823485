/* VNNI: instructions that multiply small integers and add up their products.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_SIMD_VNNI_H
#define MORPH_CPU_SIMD_VNNI_H

#include <stdbool.h>

/* Whether the variant in use may use them.  It may if the processor has them,
   unless MORPH_CPU names a variant without "+vnni" after it.  */
extern bool cpu_has_vnni;

#endif
