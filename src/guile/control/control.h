/* Loops and branches: steps that run nested plans.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GUILE_CONTROL_CONTROL_H
#define MORPH_GUILE_CONTROL_CONTROL_H

#include "exec/plan.h"
#include "guile/graph/graph.h"

/* The control_step of a frame that is not itself a nested plan's.  */
enum morph_answer run_control (struct plan_frame *frame,
                               const struct plan *plan,
                               const struct plan_step *step,
                               const struct morph_binding *bindings,
                               struct morph_run *run);

/* The value of the parameter morph-native.  */
enum native_mode current_native_mode (void);

/* The list (step instruction kind reason), or just (step) for a decline.  */
SCM run_failure (const struct morph_run *run, enum morph_answer answer,
                 int step);

#endif
