/* Vector passes over a spectrum.  Nothing here need be aligned.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_FFT_SPECTRA_H
#define MORPH_CPU_FFT_SPECTRA_H

#include "cpu/simd/variant.h"

#include <stdint.h>

struct spectrum_passes
{
  /* Multiply COUNT reals by FACTOR.  */
  void (*scale) (void *reals, int64_t count, double factor);

  /* For each k from 1 to HALF / 2, with the complex numbers
       A = FACTOR IN[k]  and  B = FACTOR conj IN[HALF - k],
     set OUT[k] and conj OUT[HALF - k] to (A + B) +- T[k] (A - B).
     TWIDDLES holds (re T[k], re T[k]) for each k, then (-im T[k], im T[k]).
     OUT may be IN.  */
  void (*mirror) (void *out, const void *in, const void *twiddles, int64_t half,
                  double factor);
};

DECLARE_VARIANTS (const struct spectrum_passes, spectrum_passes_f32);
DECLARE_VARIANTS (const struct spectrum_passes, spectrum_passes_f64);

#endif
