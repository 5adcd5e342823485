/* Sizes that are known only at run time.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "exec/sizes.h"

#include "core/layout.h"

/* Replace *NUMBERS by a copy at FRAME's sizes, and return whether there was
 * room.  */
static bool
fit_numbers (struct plan_frame *frame, const int64_t **numbers, int count,
             struct morph_run *run)
{
  int64_t *fitted = morph_run_allocate (run, (size_t)count * sizeof *fitted);

  for (int i = 0; fitted && i < count; i++)
    fitted[i] = plan_value (
        (struct plan_number){ (*numbers)[i], (int)(*numbers)[count + i] },
        frame);
  *numbers = fitted;
  return fitted != NULL;
}

bool
sizes_fit (struct plan_frame *frame, const struct plan_step *step,
           struct plan_step *sized, struct morph_run *run)
{
  size_t count = (size_t)step->kernel.layout_count;
  struct morph_layout *layouts
      = morph_run_allocate (run, count * sizeof *layouts);
  struct plan_operand *operands
      = morph_run_allocate (run, count * sizeof *operands);
  struct morph_program *program = morph_run_allocate (run, sizeof *program);

  if (!layouts || !operands || !program)
    return false;
  *sized = *step;
  sized->kernel.layouts = layouts;
  sized->operands = operands;
  sized->prepared = NULL;

  for (size_t k = 0; k < count; k++)
    {
      struct morph_layout *layout = &layouts[k];
      *layout = step->kernel.layouts[k];
      operands[k] = step->operands[k];
      if (!fit_numbers (frame, &layout->shape, layout->rank, run)
          || !fit_numbers (frame, &layout->strides, layout->rank, run))
        return false;
      if (!layout_span (layout, &operands[k].low, &operands[k].high))
        {
          morph_refuse (run, MORPH_ERROR_INDEX, "an operand is too large");
          return false;
        }
    }
  if (step->kernel.integer_count > 0
      && !fit_numbers (frame, &sized->kernel.integers,
                       step->kernel.integer_count, run))
    return false;
  if (!step->kernel.program)
    return true;
  *program = *step->kernel.program;
  sized->kernel.program = program;
  return fit_numbers (frame, &program->shape, program->rank, run);
}
