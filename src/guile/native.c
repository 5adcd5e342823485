/* The parameter for native code, and telling what runs as that.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "guile/control/native.h"
#include "generate/host/steps.h"
#include "native/kernel.h"

#include <string.h>

static SCM mode_fluid = SCM_BOOL_F;

/* The symbols of the modes, in order.  */
static SCM modes[NATIVE_WAIT + 1];

PRIMITIVE ("%set-native-fluid!", 2, set_native_fluid, (SCM fluid, SCM names))
{
  for (int mode = 0; mode <= NATIVE_WAIT; mode++)
    modes[mode]
        = scm_permanent_object (scm_list_ref (names, make_fixnum (mode)));
  mode_fluid = scm_permanent_object (fluid);
  return SCM_UNSPECIFIED;
}

enum native_mode
current_native_mode (void)
{
  SCM mode = scm_is_true (mode_fluid) ? scm_fluid_ref (mode_fluid) : modes[0];

  return scm_is_eq (mode, modes[NATIVE_OFF])    ? NATIVE_OFF
         : scm_is_eq (mode, modes[NATIVE_AUTO]) ? NATIVE_AUTO
                                                : NATIVE_WAIT;
}

/* Return #t if step NUMBER of the plan at POINTER runs as native code, or a
   string that says why not; or #f if it has no code of its own.  The plan is
   part of a loop if IN_LOOP.  */
PRIMITIVE ("%native-status", 3, native_status,
           (SCM pointer, SCM number, SCM in_loop))
{
  const struct plan *plan = scm_to_pointer (pointer);
  const struct plan_step *step
      = &plan->steps[scm_to_signed_integer (number, 0, plan->step_count - 1)];

  if (step->on_host || !step->device->is_host
      || (step->control ? signature_of (step).form > FORM_WHILE
                        : strcmp (step->kernel.name, "fused") != 0))
    return SCM_BOOL_F;

  struct fused *fused = step->control ? NULL : cpu_program (step->prepared);
  const char *excuse = current_native_mode () == NATIVE_OFF
                           ? "morph-native is off"
                       : !fused         ? loop_excuse (step)
                       : step->is_sized ? "its lengths vary"
                                        : fused_excuse (&step->kernel, fused);
  SCM status = !excuse ? SCM_BOOL_T
               : scm_is_true (in_loop) && (!fused || is_small_program (fused))
                   ? SCM_BOOL_F
                   : scm_from_reason (excuse);
  scm_remember_upto_here_1 (pointer);
  return status;
}
