/* FFTW's plans, each for the transform of one contiguous line.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_FFT_PLANS_H
#define MORPH_CPU_FFT_PLANS_H

#include "core/run.h"

/* In the order of fourier-kinds, in (morph primitives fourier).  */
enum fourier_kind
{
  FOURIER_FORWARD,
  FOURIER_INVERSE,
  FOURIER_FROM_REAL,
  FOURIER_TO_REAL
};

enum
{
  /* A plan reads and writes only at multiples of this.  */
  LINE_ALIGNMENT = 16
};

struct line_plan
{
  enum fourier_kind kind;
  bool single; /* In f32 and c32, not f64 and c64.  */
  int64_t length;
  void *handle;
};

/* Set PLAN's handle from its other members.  */
enum morph_answer line_plan_create (struct line_plan *plan,
                                    struct morph_run *run);

void line_plan_destroy (struct line_plan *plan);

/* Refuse unless there is room for COUNT executions at once.  FFTW aborts the
   process when it cannot allocate.  */
enum morph_answer line_plan_check_room (const struct line_plan *plan, int count,
                                        struct morph_run *run);

/* Transform IN to OUT, unscaled.  FOURIER_TO_REAL, alone, overwrites IN.  */
void line_plan_execute (const struct line_plan *plan, void *in, void *out);

#endif
