/* Plans, and the executor that runs them on kernel sets.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "exec/plan.h"

#include "core/dtype.h"
#include "core/layout.h"

#include <stdlib.h>

enum
{
  /* Single tasks take no more than about 100 us, and do not poll.  */
  STEPS_BETWEEN_POLLS = 64
};

struct plan_part
{
  _Alignas(16) struct plan_part *next;
};

struct plan *
plan_create (const struct morph_kernel_set *set, int device)
{
  struct plan *plan = malloc (sizeof *plan);
  if (plan)
    *plan = (struct plan){ .set = set, .device = device };
  return plan;
}

void *
plan_allocate (struct plan *plan, size_t count, size_t size)
{
  struct plan_part *part = calloc (1, sizeof *part + count * size);
  if (!part)
    return NULL;
  part->next = plan->parts;
  plan->parts = part;
  return part + 1;
}

void
plan_destroy (struct plan *plan)
{
  for (int i = 0; i < plan->step_count; i++)
    if (plan->steps[i].prepared)
      plan->set->discard (plan->steps[i].prepared);
  while (plan->parts)
    {
      struct plan_part *part = plan->parts;
      plan->parts = part->next;
      free (part);
    }
  free (plan);
}

static enum morph_answer
refuse_bounds (struct morph_run *run)
{
  return morph_refuse (run, MORPH_ERROR_INDEX,
                       "an operand reaches outside its storage");
}

enum morph_answer
plan_prepare (struct plan *plan, struct morph_run *run, int *index)
{
  for (*index = 0; *index < plan->step_count; ++*index)
    {
      struct plan_step *step = &plan->steps[*index];
      if (step->on_host)
        continue;

      for (int k = 0; k < step->kernel.layout_count; k++)
        if (!layout_span (&step->kernel.layouts[k], &step->operands[k].low,
                          &step->operands[k].high))
          return refuse_bounds (run);
      enum morph_answer answer = plan->set->prepare (
          plan->device, &step->kernel, &step->prepared, run);
      if (answer != MORPH_DONE)
        return answer;
    }
  return MORPH_DONE;
}

/* Fill BINDING for OPERAND, and return whether it stays within its storage.  */
static bool
bind (struct morph_binding *binding, const struct plan *plan,
      const struct plan_operand *operand, int64_t size,
      struct plan_frame *frame, char *scratch)
{
  int64_t offset = operand->offset, share, end;
  bool overflow = false;

  for (int i = 0; i < operand->term_count; i++)
    {
      const struct plan_term *term = &operand->terms[i];
      overflow |= __builtin_mul_overflow (frame->integer (frame, term->slot),
                                          term->coefficient, &share);
      overflow |= __builtin_add_overflow (offset, share, &offset);
    }

  const struct plan_buffer *buffer
      = operand->buffer < 0 ? NULL : &plan->buffers[operand->buffer];
  if (!buffer)
    *binding = (struct morph_binding){ 0 };
  else if (buffer->kind == BUFFER_SCRATCH)
    *binding = (struct morph_binding){
      .memory = scratch + buffer->place,
      .size = buffer->count * (int64_t)dtype_size (buffer->dtype)
    };
  else
    *binding = frame->storage (frame, buffer->place);
  binding->offset = offset;

  if (!buffer || operand->high == 0)
    return !overflow;
  return !overflow && offset >= 0 && offset + operand->low >= 0
         && !__builtin_add_overflow (offset, operand->high, &end)
         && !__builtin_mul_overflow (end, size, &end) && end <= binding->size;
}

static enum morph_answer
run_step (const struct plan *plan, const struct plan_step *step,
          struct plan_frame *frame, char *scratch, struct morph_run *run)
{
  const struct morph_kernel *kernel = &step->kernel;
  struct morph_binding *bindings = morph_run_allocate (
      run, (size_t)kernel->layout_count * sizeof *bindings
               + (size_t)step->scalar_count * sizeof (struct morph_scalar));
  if (!bindings)
    return MORPH_REFUSED;
  struct morph_scalar *scalars = (void *)(bindings + kernel->layout_count);

  for (int k = 0; k < kernel->layout_count; k++)
    if (!bind (&bindings[k], plan, &step->operands[k],
               (int64_t)dtype_size (kernel->layouts[k].dtype), frame, scratch))
      return refuse_bounds (run);
  for (int k = 0; k < step->scalar_count; k++)
    frame->scalar (frame, &step->scalars[k], &scalars[k]);

  enum morph_answer answer
      = plan->set->run (step->prepared, bindings, scalars, run);
  return answer == MORPH_DONE && frame->seconds
             ? plan->set->wait (plan->device, run)
             : answer;
}

enum morph_answer
plan_run (const struct plan *plan, struct plan_frame *frame,
          struct morph_run *run, int *index)
{
  char *scratch = NULL;

  *index = -1;
  if (plan->scratch_size > 0
      && !(scratch = morph_run_allocate (run, (size_t)plan->scratch_size)))
    return MORPH_REFUSED;

  struct run_mark mark = run_mark (run);
  for (*index = 0; *index < plan->step_count; ++*index)
    {
      const struct plan_step *step = &plan->steps[*index];
      double start = frame->seconds ? seconds_now () : 0;

      if (step->on_host)
        frame->host_step (frame, *index, run);
      else if (run_step (plan, step, frame, scratch, run) != MORPH_DONE
               || run_failed (run))
        return MORPH_REFUSED;
      run_release_to (run, mark);
      if (frame->seconds)
        frame->seconds[*index] = seconds_now () - start;
      if ((*index + 1) % STEPS_BETWEEN_POLLS == 0)
        morph_run_poll (run);
    }
  *index = plan->step_count - 1;
  return plan->set->wait (plan->device, run);
}
