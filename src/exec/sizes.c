/* Sizes that are known only at run time.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "exec/sizes.h"

#include "core/layout.h"
#include "exec/plan.h"

#include <stdlib.h>

int64_t
sizes_apply (const struct sizes *sizes, int64_t number)
{
  int64_t factor = 1;

  for (int i = 0; i < sizes->count; i++)
    while (llabs (number) >= sizes->witnesses[i]
           && number % sizes->witnesses[i] == 0)
      {
        number /= sizes->witnesses[i];
        factor *= sizes->values[i];
      }
  return number * factor;
}

static bool
affects_any (const struct sizes *sizes, const int64_t *numbers, int count)
{
  for (int i = 0; i < count; i++)
    if (sizes_apply (sizes, numbers[i]) != numbers[i])
      return true;
  return false;
}

bool
sizes_affect (const struct sizes *sizes, const struct plan_step *step)
{
  const struct morph_program *program = step->kernel.program;

  for (int k = 0; k < step->kernel.layout_count; k++)
    {
      const struct morph_layout *layout = &step->kernel.layouts[k];
      if (affects_any (sizes, layout->shape, layout->rank)
          || affects_any (sizes, layout->strides, layout->rank))
        return true;
    }
  return program && affects_any (sizes, program->shape, program->rank);
}

/* Replace *NUMBERS by a copy at SIZES, and return whether there was room.  */
static bool
fit_numbers (const struct sizes *sizes, const int64_t **numbers, int count,
             struct morph_run *run)
{
  int64_t *fitted = morph_run_allocate (run, (size_t)count * sizeof *fitted);

  for (int i = 0; fitted && i < count; i++)
    fitted[i] = sizes_apply (sizes, (*numbers)[i]);
  *numbers = fitted;
  return fitted != NULL;
}

bool
sizes_fit (const struct sizes *sizes, const struct plan_step *step,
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
      if (!fit_numbers (sizes, &layout->shape, layout->rank, run)
          || !fit_numbers (sizes, &layout->strides, layout->rank, run))
        return false;
      /* Less than the span at the witnesses, which did not overflow.  */
      (void)layout_span (layout, &operands[k].low, &operands[k].high);
    }
  if (!step->kernel.program)
    return true;
  *program = *step->kernel.program;
  sized->kernel.program = program;
  return fit_numbers (sizes, &program->shape, program->rank, run);
}
