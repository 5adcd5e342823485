/* Sizes that are known only at run time.  In a plan, each array of a kernel's
   numbers is followed by one as long, with the slot of each, or -1.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_EXEC_SIZES_H
#define MORPH_EXEC_SIZES_H

#include "exec/plan.h"

/* Make *SIZED what STEP is at the sizes in FRAME, not yet prepared, in RUN's
   memory.  Returns false if the run is refused.  */
bool sizes_fit (struct plan_frame *frame, const struct plan_step *step,
                struct plan_step *sized, struct morph_run *run);

#endif
