/* Sizes that are known only at run time.  A plan is made with a prime, the
   witness, in place of each; (morph core extents) has the reasons.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_EXEC_SIZES_H
#define MORPH_EXEC_SIZES_H

#include "core/run.h"

enum
{
  SIZES_MAX = 16
};

/* Each value is above 0 and below its witness.  */
struct sizes
{
  int count;
  int64_t witnesses[SIZES_MAX], values[SIZES_MAX];
};

struct plan_step;

/* Return NUMBER with a value for each factor that is a witness.  */
int64_t sizes_apply (const struct sizes *sizes, int64_t number);

/* Return whether STEP has a length or a stride that SIZES would change.  */
bool sizes_affect (const struct sizes *sizes, const struct plan_step *step);

/* Make *SIZED what STEP is at SIZES, not yet prepared, in RUN's memory.
   Returns false if the run is refused.  */
bool sizes_fit (const struct sizes *sizes, const struct plan_step *step,
                struct plan_step *sized, struct morph_run *run);

#endif
