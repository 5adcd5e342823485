/* The Fourier transform of one contiguous line, at any address.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_FFT_LINE_H
#define MORPH_CPU_FFT_LINE_H

#include "cpu/fft/plans.h"

struct line_transform
{
  struct line_plan plan;
  double scale;
  int64_t in_bytes, out_bytes;
  /* Null unless the plan is for a real signal's pairs, as complex numbers.  */
  void *twiddles;
};

/* Complete LINE, whose plan has no handle yet and which has no twiddles.  It
   must be destroyed even if this is refused.  */
enum morph_answer line_transform_create (struct line_transform *line,
                                         struct morph_run *run);

void line_transform_destroy (struct line_transform *line);

/* Transform IN, which is only read, to OUT.  The two SPARES are aligned, and
   have room for an input and for an output.  OUT may be the second.  */
void transform_line (const struct line_transform *line, void *in, void *out,
                     void *const spares[2]);

#endif
