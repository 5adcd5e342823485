/* Writing the small steps of a loop's body as C.

   The code expects slotK, the integer in slot K; bN, the struct span of buffer
   N; f and w, as in nest.h; h, the struct native_turns; and the flag `bad'.  It
   goes to the label `slow' before it writes anything if the step must be left
   to the interpreter, which is always so where that would refuse it.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GENERATE_HOST_STEPS_H
#define MORPH_GENERATE_HOST_STEPS_H

#include "generate/host/nest.h"

enum
{
  /* A step of more points is not slowed by being started through the executor,
     and may have threads.  */
  SMALL_POINTS = 4096
};

/* Whether FUSED is written into the code of a loop that it is a step of.  */
static inline bool
is_small_program (const struct fused *fused)
{
  return fused_points (fused) <= SMALL_POINTS
         && (fused->passes == 0 || is_one_tile (&fused->geometry));
}

/* Number I of a kernel's COUNT NUMBERS; see exec/sizes.h.  */
static inline struct plan_number
number_at (const int64_t *numbers, int count, int i)
{
  return (struct plan_number){ numbers[i], (int)numbers[count + i] };
}

/* Declare oK, the span of operand K of STEP from its first element on, with pK
   and xK as in nest.h.  */
void write_operands (struct text *out, const struct plan_step *step);

/* Write the product of LAYOUT's extents.  */
void write_points (struct text *out, const struct morph_layout *layout);

/* Write STEP, which is on the CPU, and has the variables constantI of its
   constants. Returns about how many nanoseconds it takes at most, or 0 if it
   has written nothing, since the step is better left to the interpreter.  */
int64_t write_step (struct host_source *source, const struct plan_step *step);

#endif
