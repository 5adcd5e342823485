/* Vector passes over a spectrum.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "fft/spectra.h"

#include "cpu/vector/maths/lanes.h"

/* The lanes of a vector of complex numbers: with the numbers in reverse, and
   with the two parts of each exchanged.  */
#define REVERSED_2 0, 1
#define REVERSED_4 2, 3, REVERSED_2
#define REVERSED_8 6, 7, 4, 5, REVERSED_4
#define REVERSED_16 14, 15, 12, 13, 10, 11, 8, 9, REVERSED_8
#define EXCHANGED_2 1, 0
#define EXCHANGED_4 EXCHANGED_2, 3, 2
#define EXCHANGED_8 EXCHANGED_4, 5, 4, 7, 6
#define EXCHANGED_16 EXCHANGED_8, 9, 8, 11, 10, 13, 12, 15, 14

#if VECTOR_BYTES == 64
#define SHUFFLE(x, order)                                                      \
  PICK (__builtin_shufflevector (x, x, order##_16),                            \
        __builtin_shufflevector (x, x, order##_8))
#elif VECTOR_BYTES == 32
#define SHUFFLE(x, order)                                                      \
  PICK (__builtin_shufflevector (x, x, order##_8),                             \
        __builtin_shufflevector (x, x, order##_4))
#else
#define SHUFFLE(x, order)                                                      \
  PICK (__builtin_shufflevector (x, x, order##_4),                             \
        __builtin_shufflevector (x, x, order##_2))
#endif

#define TEMPLATE "cpu/vector/spectra-template.h"
#include "cpu/vector/maths/each-float.h"
