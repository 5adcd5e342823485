/* Sizes that are known only at run time.  In a plan, each array of a kernel's
   numbers is followed by one as long, with the slot of each, or -1.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_EXEC_SIZES_H
#define MORPH_EXEC_SIZES_H

#include "exec/plan.h"

/* Return what STEP is at the sizes in FRAME, in RUN's memory; or null if the
   run is refused.  */
struct plan_step *sizes_fit (struct plan_frame *frame,
                             const struct plan_step *step,
                             struct morph_run *run);

#endif
