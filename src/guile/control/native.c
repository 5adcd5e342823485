/* Running loops as native code.

   A block gets its plans as its turns need them, so the code has those that
   there were when it was written.  It leaves a turn that none serves to the
   interpreter, and if such turns get hot, it is written again.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "guile/control/native.h"

#include "core/dtype.h"
#include "core/layout.h"
#include "cpu/undo-log.h"
#include "guile/control/source.h"
#include "native/units.h"

#include <stdlib.h>
#include <string.h>

enum
{
  MOST_WRITINGS = 24,
  POLL_NANOSECONDS = 2000000,
  HANDOVER_NANOSECONDS = 200
};

struct loop_code
{
  struct unit *unit;
  _Atomic (loop_entry) entry;
  struct loop_code *older; /* Some thread may still be running it.  */
  struct loop_source written;
};

struct hot_loop
{
  _Atomic (struct loop_code *) newest, ready;
  _Atomic int64_t heat; /* Since the source was last written.  */
  atomic_int writings;
  atomic_bool is_writing;
};

static void
discard_code (struct loop_code *code)
{
  unit_release (code->unit);
  free (code->written.source.functions);
  free (code);
}

static void
discard_hot_loops (void *pointer)
{
  struct hot_loop *loops = pointer;

  for (int form = 0; form <= FORM_WHILE; form++)
    for (struct loop_code *code = loops[form].newest, *older; code;
         code = older)
      {
        older = code->older;
        discard_code (code);
      }
  free (loops);
}

/* Return what a block keeps for each form of loop that it is the body of.  */
PRIMITIVE ("%make-hot-loops", 0, make_hot_loops, (void))
{
  struct hot_loop *loops = calloc (FORM_WHILE + 1, sizeof *loops);

  if (!loops)
    raise_error (MORPH_ERROR_MEMORY, "cannot allocate a plan");
  return scm_from_pointer (loops, discard_hot_loops);
}

static struct hot_loop *
hot_loop_in (SCM nested, enum form form)
{
  return (struct hot_loop *)SCM_POINTER_VALUE (field (nested, NESTED_HOT))
         + form;
}

struct hot_loop *
hot_loop_of (const struct execution *execution)
{
  const struct morph_kernel *kernel = &execution->step->kernel;

  if (execution->run->native == NATIVE_OFF || execution->timed
      || !execution->device->is_host)
    return NULL;
  for (int k = 0; k < kernel->layout_count; k++)
    if (dtype_is_packed (kernel->layouts[k].dtype))
      return NULL;
  for (int k = 0; k < execution->state_count; k++)
    if (undo_log_covers (execution->states[k].own.memory))
      return NULL;
  return hot_loop_in (execution->nested, execution->form);
}

const struct loop_code *
hot_loop_code (const struct hot_loop *hot)
{
  return hot->ready;
}

static void
write_code (struct hot_loop *hot, const struct plan_step *step)
{
  struct loop_code *code = calloc (1, sizeof *code);
  struct text whole = { 0 };

  hot->heat = 0;
  hot->writings++;
  if (!code)
    return;
  write_loop (&code->written, step);
  source_finish (&code->written.source, &whole);
  code->unit = unit_for (&whole);
  code->older = hot->newest;
  if (code->unit && code->written.variant_count > 0
      && !(code->older && code->older->unit == code->unit))
    hot->newest = code;
  else
    discard_code (code);
}

void
hot_loop_heat (struct hot_loop *hot, const struct execution *execution,
               int64_t nanoseconds)
{
  struct loop_code *code = hot->newest;

  if ((!code || code->entry) && hot->writings < MOST_WRITINGS
      && (warm_by (&hot->heat, nanoseconds) >= WARM_NANOSECONDS
          || execution->run->native == NATIVE_WAIT)
      && !atomic_exchange (&hot->is_writing, true))
    {
      write_code (hot, execution->step);
      hot->is_writing = false;
      code = hot->newest;
    }
  if (code && !code->entry)
    {
      void *entry = unit_heat (code->unit, nanoseconds, execution->run);
      if (entry)
        {
          code->entry = (loop_entry)entry;
          hot->ready = code;
        }
    }
}

/* One call of a loop's code.  */
struct call
{
  struct native_turns turns;
  const struct loop_code *code;
  struct hot_loop *hot;
  struct execution *execution;
  /* For each plan that has handed over a step.  */
  struct activation **activations;
};

static void
grow (struct native_turns *turns, int room, int64_t size)
{
  struct morph_run *run = ((struct call *)turns)->execution->run;

  size = max64 (size + 1, 2 * turns->rooms[room].size);
  turns->rooms[room]
      = (struct span){ morph_run_allocate (run, (size_t)size), size };
}

static void
poll_run (struct native_turns *turns)
{
  turns->budget = POLL_NANOSECONDS;
  morph_run_poll (((struct call *)turns)->execution->run);
}

/* Return the activation of HANDOVER's plan at its values, or null.  */
static struct activation *
activation_for (struct call *call, const struct handover *handover)
{
  const struct written_variant *written
      = &call->code->written.variants[handover->variant];
  struct activation **activation = &call->activations[handover->variant];
  struct morph_run *run = call->execution->run;
  struct execution *execution;

  if (*activation)
    execution = (*activation)->execution;
  else if ((execution = morph_run_allocate (
                run, sizeof *execution
                         + (size_t)written->value_count * sizeof (scm_t_bits))))
    *execution = (struct execution){ .nested = written->nested,
                                     .device = call->execution->device,
                                     .values = (SCM *)(execution + 1),
                                     .run = run };
  else
    return NULL;

  execution->turn = handover->turn;
  execution->since = run->loop_heat;
  for (int i = 0; i < written->value_count; i++)
    execution->values[i] = make_fixnum (handover->values[i]);
  if (!*activation)
    *activation = activate (execution, written->variant);
  else if (!refit_frame (field (written->variant, VARIANT_TEMPLATE),
                         execution->values, (*activation)->slots))
    return NULL;
  return *activation;
}

static bool
interpret (struct native_turns *turns, const struct handover *handover)
{
  struct call *call = (struct call *)turns;
  struct morph_run *run = call->execution->run;
  struct activation *activation = activation_for (call, handover);
  int64_t before = run->loop_heat;

  if (!activation)
    {
      morph_refuse (run, MORPH_ERROR_INDEX,
                    "a run-time length or index is too large");
      return false;
    }
  for (const struct given_buffer *each = handover->buffers; each->number >= 0;
       each++)
    activation->methods
        .storages[activation->plan->buffers[each->number].place.value]
        = (struct morph_binding){ each->span.start, 0, each->span.size };
  activation->resume = handover->resumes ? &handover->resume : NULL;
  if (handover->fault)
    run_refuse_instruction (run, handover->instruction, handover->fault);
  if (handover->fault
      || plan_run_step (activation->plan, handover->step, &activation->methods,
                        handover->scratch, run)
             != MORPH_DONE)
    {
      raise_step_failure (activation, handover->step);
      return false;
    }

  turns->budget -= HANDOVER_NANOSECONDS;
  if (turns->has_missed)
    {
      turns->has_missed = false;
      hot_loop_heat (call->hot, call->execution, run->loop_heat - before);
      turns->is_outdated = call->hot->ready != call->code;
      turns->budget = turns->is_outdated ? -1 : turns->budget;
    }
  return true;
}

static struct span
span_of (const struct morph_binding *binding, enum morph_dtype dtype)
{
  int64_t start = binding->offset * (int64_t)dtype_size (dtype);

  return (struct span){ (char *)binding->memory + start,
                        max64 (binding->size - start, 0) };
}

static void *
allocate_cleared (struct morph_run *run, size_t size)
{
  void *memory = morph_run_allocate (run, size + 1);

  return memory ? memset (memory, 0, size) : NULL;
}

enum outcome
run_loop_code (const struct loop_code *code, struct hot_loop *hot,
               struct execution *execution, int64_t from, int64_t to,
               int64_t *turn)
{
  const struct loop_source *written = &code->written;
  const struct morph_kernel *kernel = &execution->step->kernel;
  struct morph_run *run = execution->run;
  struct run_mark mark = run_mark (run);
  int states = execution->state_count, inputs = execution->input_count;
  struct span *spans = allocate_cleared (
      run, (size_t)(inputs + states + written->room_count) * sizeof *spans
               + (size_t)(states + execution->value_count) * sizeof (int64_t)
               + (size_t)written->variant_count * sizeof (struct activation *));
  /* Loops also compute on the padding of their arrays.  */
  char *workspace = allocate_cleared (run, written->source.workspace);
  if (!spans || !workspace)
    return OUTCOME_FAILED;

  int64_t *bytes = (void *)(spans + inputs + states + written->room_count);
  int64_t *values = bytes + states;
  struct call call
      = { .turns = { .functions = written->source.functions,
                     .workspace = workspace,
                     .rooms = spans + inputs + states,
                     .grow = grow,
                     .budget = POLL_NANOSECONDS,
                     .poll = poll_run,
                     .interpret = interpret },
          .code = code,
          .hot = hot,
          .execution = execution,
          .activations = (void *)(values + execution->value_count) };
  for (int i = 0; i < inputs; i++)
    spans[i]
        = span_of (&execution->inputs[i],
                   kernel->layouts[kernel->input_count - inputs + i].dtype);
  for (int i = 1; i < execution->value_count; i++)
    values[i] = fixnum_value (execution->values[i]);
  for (int k = 0; k < states; k++)
    {
      struct state *state = &execution->states[k];
      if (state->seed >= 0)
        spans[state->seed] = span_of (&state->now, state->dtype);
      spans[inputs + k] = span_of (&state->own, state->dtype);
      bytes[k] = (int64_t)state->bytes;
      state->now = state->own;
    }

  enum outcome outcome
      = code->entry (&call.turns, spans, spans + inputs, bytes, values, from,
                     to, turn, execution->turn->outer);
  run_release_to (run, mark);
  return outcome;
}

const char *
loop_excuse (const struct plan_step *step)
{
  struct signature signature = signature_of (step);
  const struct hot_loop *hot = hot_loop_in (
      SCM_CAR (field (signature.control, CONTROL_BLOCKS)), signature.form);
  const struct loop_code *code = hot->newest;

  return hot->ready                   ? NULL
         : !code && hot->writings > 0 ? "its body cannot be compiled"
                                      : unit_excuse (code ? code->unit : NULL);
}
