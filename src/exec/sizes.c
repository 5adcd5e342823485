/* Sizes that are known only at run time.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "exec/sizes.h"

#include "core/layout.h"

/* Replace *NUMBERS by a copy at FRAME's sizes in ROOM, and return its end.  */
static inline int64_t *
fit_numbers (struct plan_frame *frame, const int64_t **numbers, int count,
             int64_t *room)
{
  for (int i = 0; i < count; i++)
    room[i] = plan_value (
        (struct plan_number){ (*numbers)[i], (int)(*numbers)[count + i] },
        frame);
  *numbers = room;
  return room + count;
}

struct plan_step *
sizes_fit (struct plan_frame *frame, const struct plan_step *step,
           struct morph_run *run)
{
  const struct morph_kernel *kernel = &step->kernel;
  size_t count = (size_t)kernel->layout_count;
  int numbers
      = kernel->integer_count + (kernel->program ? kernel->program->rank : 0);

  for (size_t k = 0; k < count; k++)
    numbers += 2 * kernel->layouts[k].rank;
  struct plan_step *sized = morph_run_allocate (
      run, sizeof *sized + sizeof *kernel->program
               + count * (sizeof *kernel->layouts + sizeof *step->operands)
               + (size_t)numbers * sizeof (int64_t));
  if (!sized)
    return NULL;
  struct morph_program *program = (void *)(sized + 1);
  struct morph_layout *layouts = (void *)(program + 1);
  struct plan_operand *operands = (void *)(layouts + count);
  int64_t *room = (void *)(operands + count);

  *sized = *step;
  sized->kernel.layouts = layouts;
  sized->operands = operands;
  for (size_t k = 0; k < count; k++)
    {
      struct morph_layout *layout = &layouts[k];
      *layout = kernel->layouts[k];
      operands[k] = step->operands[k];
      room = fit_numbers (frame, &layout->shape, layout->rank, room);
      room = fit_numbers (frame, &layout->strides, layout->rank, room);
      if (!layout_span (layout, &operands[k].low, &operands[k].high))
        {
          morph_refuse (run, MORPH_ERROR_INDEX, "an operand is too large");
          return NULL;
        }
    }
  room = fit_numbers (frame, &sized->kernel.integers, kernel->integer_count,
                      room);
  if (kernel->program)
    {
      *program = *kernel->program;
      sized->kernel.program = program;
      fit_numbers (frame, &program->shape, program->rank, room);
    }
  return sized;
}
