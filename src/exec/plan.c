/* Plans, and the executor that runs them on kernel sets.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "exec/plan.h"

#include "core/dtype.h"
#include "core/layout.h"
#include "exec/sizes.h"

#include <stdlib.h>
#include <string.h>

enum
{
  /* Single tasks take no more than about 100 us, and do not poll.  */
  STEPS_BETWEEN_POLLS = 64,
  /* A step that spans more elements is followed by a poll at once.  */
  LARGE_OPERAND = 4096
};

struct plan_part
{
  _Alignas(16) struct plan_part *next;
};

struct plan *
plan_create (void)
{
  return calloc (1, sizeof (struct plan));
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
      plan->steps[i].device->set->discard (plan->steps[i].prepared);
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

      for (int k = 0; k < step->kernel.layout_count; k++)
        if (!layout_span (&step->kernel.layouts[k], &step->operands[k].low,
                          &step->operands[k].high))
          return refuse_bounds (run);
      if (step->on_host)
        continue;

      step->is_copy = strcmp (step->kernel.name, "copy") == 0;
      if (step->is_copy || step->control)
        continue;

      run->takes_sizes = false;
      enum morph_answer answer = step->device->set->prepare (
          step->device->index, &step->kernel, &step->prepared, run);
      if (answer != MORPH_DONE)
        return answer;
      step->takes_sizes = run->takes_sizes;
    }
  return MORPH_DONE;
}

/* Fill BINDING for OPERAND, and return whether it stays within its storage.  */
static bool
bind (struct morph_binding *binding, const struct plan *plan,
      const struct plan_operand *operand, enum morph_dtype dtype,
      struct plan_frame *frame, void *const *arenas)
{
  int64_t offset = plan_value (operand->offset, frame), share, end;
  bool overflow = false;

  for (int i = 0; i < operand->term_count; i++)
    {
      const struct plan_term *term = &operand->terms[i];
      int64_t coefficient = plan_value (term->coefficient, frame);
      overflow |= __builtin_mul_overflow (frame->integer (frame, term->slot),
                                          coefficient, &share);
      overflow |= __builtin_add_overflow (offset, share, &offset);
    }

  const struct plan_buffer *buffer
      = operand->buffer < 0 ? NULL : &plan->buffers[operand->buffer];
  int64_t place = buffer ? plan_value (buffer->place, frame) : 0, size = 0;
  char *memory = NULL;
  if (buffer && buffer->kind == BUFFER_SCRATCH)
    {
      memory = arenas[buffer->device];
      size = dtype_bytes (buffer->dtype, plan_value (buffer->count, frame));
    }
  else if (buffer)
    {
      struct morph_binding given;
      const struct morph_binding *storage
          = frame->storages ? &frame->storages[place] : &given;
      if (!frame->storages)
        given = frame->storage (frame, place, plan->devices[buffer->device]);
      memory = storage->memory;
      size = storage->size;
      overflow |= __builtin_add_overflow (offset, storage->offset, &offset);
    }

  if (buffer && operand->high != 0)
    {
      if (overflow || offset < 0 || offset + operand->low < 0
          || __builtin_add_overflow (offset, operand->high, &end)
          || end > INT64_MAX / 16 || dtype_bytes (dtype, end) > size)
        return false;
      /* Only the host's handles can be added to.  */
      if (buffer->kind == BUFFER_SCRATCH && buffer->device == 0)
        memory += place;
      else if (buffer->kind == BUFFER_SCRATCH)
        {
          offset += dtype_capacity (dtype, place);
          size += place;
        }
    }
  binding->memory = memory;
  binding->offset = offset;
  binding->size = size;
  return !overflow;
}

static bool
is_passed_check (const struct plan *plan, const struct plan_step *step,
                 struct plan_frame *frame, void *const *arenas)
{
  struct morph_binding condition;

  return step->kernel.layout_count > 0
         && bind (&condition, plan, step->operands, MORPH_bool, frame, arenas)
         && condition.memory
         && ((const uint8_t *)condition.memory)[condition.offset];
}

static enum morph_answer
run_copy (const struct plan *plan, const struct plan_step *step,
          const struct morph_binding *bindings, struct morph_run *run)
{
  struct device_address ends[2];
  enum morph_dtype dtype = MORPH_u8;

  for (int k = 0; k < 2; k++)
    {
      dtype = step->kernel.layouts[k].dtype;
      if (bindings[k].offset * dtype_bits (dtype) % 8 != 0)
        return morph_refuse (run, MORPH_ERROR_UNSUPPORTED,
                             "cannot move a view of %s that starts inside a "
                             "byte; copy it first, with morph",
                             dtype_table[dtype].name);
      ends[k] = (struct device_address){
        plan->devices[plan->buffers[step->operands[k].buffer].device],
        bindings[k].memory, (size_t)dtype_bytes (dtype, bindings[k].offset)
      };
    }
  return device_copy (ends[1], ends[0],
                      (size_t)dtype_bytes (dtype, step->operands[1].high), run);
}

static enum morph_answer
run_step (const struct plan *plan, const struct plan_step *step,
          struct plan_frame *frame, void *const *arenas, struct morph_run *run)
{
  const struct morph_kernel *kernel = &step->kernel;
  struct morph_binding *bindings = morph_run_allocate (
      run, (size_t)kernel->layout_count * sizeof *bindings
               + (size_t)step->scalar_count * sizeof (struct morph_scalar));
  if (!bindings)
    return MORPH_REFUSED;
  struct morph_scalar *scalars = (void *)(bindings + kernel->layout_count);

  for (int k = 0; k < kernel->layout_count; k++)
    if (!bind (&bindings[k], plan, &step->operands[k], kernel->layouts[k].dtype,
               frame, arenas))
      return refuse_bounds (run);
  for (int k = 0; k < step->scalar_count; k++)
    frame->scalar (frame, &step->scalars[k], &scalars[k]);

  run->kernel = kernel;
  enum morph_answer answer
      = step->control ? frame->control_step (frame, plan, step, bindings, run)
        : step->is_copy
            ? run_copy (plan, step, bindings, run)
            : step->device->set->run (step->prepared, bindings, scalars, run);
  if (answer == MORPH_DONE)
    return frame->seconds ? device_wait (step->device, run) : MORPH_DONE;
  /* This reason counts only if the set has given none.  */
  return morph_refuse (run, MORPH_ERROR_DEVICE,
                       "the kernel %s failed on the device %s %d", kernel->name,
                       step->device->set->name, step->device->index);
}

/* Return STEP at the frame's sizes, or null if the run is refused.  If it must
   last until the run ends, move *MARK past it.  */
static const struct plan_step *
fit_step (const struct plan_step *step, struct plan_frame *frame,
          struct run_mark *mark, struct morph_run *run)
{
  const struct device *device = step->device;
  struct plan_step *sized = sizes_fit (frame, step, run);

  if (!sized || step->is_copy || step->control
      || (step->takes_sizes && device->is_host))
    return sized;
  if (!step->takes_sizes)
    {
      struct run_transient *kept = morph_run_allocate (run, sizeof *kept);
      if (!kept
          || device->set->prepare (device->index, &sized->kernel,
                                   &sized->prepared, run)
                 != MORPH_DONE)
        {
          morph_refuse (run, MORPH_ERROR_DEVICE,
                        "the device %s %d has no kernel %s at these sizes",
                        device->set->name, device->index, step->kernel.name);
          return NULL;
        }
      *kept = (struct run_transient){ run->transients, device->set->discard,
                                      sized->prepared };
      run->transients = kept;
    }
  *mark = run_mark (run);
  return sized;
}

static inline void
count_step (struct morph_run *run, bool large)
{
  static _Thread_local unsigned steps;

  if (large || ++steps % STEPS_BETWEEN_POLLS == 0)
    morph_run_poll (run);
}

/* Run step I, and release RUN's memory since *MARK.  If some must last as long
   as a transient, *MARK and *KEPT move past that.  */
static inline bool
take_step (const struct plan *plan, int i, struct plan_frame *frame,
           void *const *arenas, struct morph_run *run, struct run_mark *mark,
           struct run_mark *kept, bool polls)
{
  const struct plan_step *step = &plan->steps[i];
  double start = frame->seconds ? seconds_now () : 0;
  const struct run_transient *transients = run->transients;

  run->device = step->device;
  if (step->on_host)
    {
      if (!is_passed_check (plan, step, frame, arenas))
        frame->host_step (frame, i, run);
    }
  else if ((step->is_sized && !(step = fit_step (step, frame, mark, run)))
           || run_step (plan, step, frame, arenas, run) != MORPH_DONE
           || run_failed (run))
    return false;
  if (run->transients != transients)
    *kept = *mark;
  bool large = !step->on_host && step->operands[0].high > LARGE_OPERAND;
  run_release_to (run, *mark);
  if (frame->seconds)
    frame->seconds[i] += seconds_now () - start;
  if (polls)
    count_step (run, large);
  return true;
}

/* Unless NESTED, the run's position is that of the step.  */
static inline enum morph_answer
run_steps (const struct plan *plan, struct plan_frame *frame,
           struct morph_run *run, bool nested, struct run_mark *kept,
           int *index)
{
  void *host_arena = NULL, **arenas = &host_arena;

  *index = -1;
  if (plan->device_count > 1
      && !(arenas = morph_run_allocate (run, (size_t)plan->device_count
                                                 * sizeof *arenas)))
    return MORPH_REFUSED;
  for (int i = 0; i < plan->device_count; i++)
    {
      size_t size = (size_t)plan_value (plan->scratch_sizes[i], frame);
      *index = -1 - i;
      run->device = plan->devices[i];
      arenas[i] = size > 0 ? morph_run_allocate_device (run, size) : NULL;
      if (size > 0 && !arenas[i])
        return MORPH_REFUSED;
    }

  struct run_mark mark = run_mark (run);
  for (int i = 0; i < plan->step_count; i++)
    {
      *index = i;
      if (!nested)
        run->position = i;
      if (!take_step (plan, i, frame, arenas, run, &mark, kept,
                      nested || plan->step_count >= STEPS_BETWEEN_POLLS))
        return MORPH_REFUSED;
    }
  return MORPH_DONE;
}

enum morph_answer
plan_run_nested (const struct plan *plan, struct plan_frame *frame,
                 struct morph_run *run, struct run_mark *mark, int *index)
{
  if (plan->step_count == 0)
    count_step (run, false);
  return run_steps (plan, frame, run, true, mark, index);
}

static enum morph_answer
wait_for (const struct device *device, struct morph_run *run)
{
  return device_wait (device, run) == MORPH_DONE
             ? MORPH_DONE
             : morph_refuse (run, MORPH_ERROR_DEVICE,
                             "a kernel failed on the device %s %d",
                             device->set->name, device->index);
}

bool
run_discard_transients (struct morph_run *run, const struct device *device,
                        const struct run_transient *settled)
{
  if (run->transients != settled && wait_for (device, run) != MORPH_DONE)
    return false;
  for (; run->transients != settled; run->transients = run->transients->next)
    run->transients->discard (run->transients->prepared);
  return true;
}

enum morph_answer
plan_run_step (const struct plan *plan, int index, struct plan_frame *frame,
               void *scratch, struct morph_run *run)
{
  const struct run_transient *settled = run->transients;
  struct run_mark start = run_mark (run), mark = start;

  if (!take_step (plan, index, frame, &scratch, run, &mark, &mark, true)
      || !run_discard_transients (run, plan->devices[0], settled))
    return MORPH_REFUSED;
  run_release_to (run, start);
  return MORPH_DONE;
}

enum morph_answer
plan_run (const struct plan *plan, struct plan_frame *frame,
          struct morph_run *run, int *index)
{
  struct run_mark mark;

  run->busy = plan->devices + 1;
  run->busy_count = plan->step_count > 0 ? plan->device_count - 1 : 0;
  enum morph_answer answer = run_steps (plan, frame, run, false, &mark, index);
  for (; answer == MORPH_DONE && run->busy_count > 0;
       run->busy_count -= answer == MORPH_DONE)
    answer = wait_for (run->busy[run->busy_count - 1], run);
  if (run->failed_position >= 0 && run->failed_position < plan->step_count)
    *index = run->failed_position;
  return answer;
}
