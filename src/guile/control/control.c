/* Loops and branches: steps that run nested plans; see (morph plan nested).

   A step's output is a state if it has a seed among the inputs.  A state starts
   in its seed's memory, which is only read.  A turn writes it to the output's
   own, or if that is where it reads it, to a spare; unless the plan updates it
   in place.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "guile/control/native.h"

#include "core/dtype.h"
#include "core/layout.h"

#include <string.h>

enum
{
  /* A device's kernels for run-time sizes are let go after this many turns.  */
  TURNS_BETWEEN_WAITS = 256,
  /* In nanoseconds: what it takes to start a turn or a step, and the heat that
     is added at a time.  */
  START_HEAT = 120,
  HEAT_AT_A_TIME = 100000,
  /* A loop's code includes the loops inside it.  Those get their own only if a
     turn of it takes this long.  */
  LONG_TURN = 20000000
};

/* For the turn of a loop that is not there, or cannot be native.  */
#define LONG_AGO (INT64_MIN / 2)

static inline bool
same_place (const struct morph_binding *a, const struct morph_binding *b)
{
  return a->memory == b->memory && a->offset == b->offset;
}

static bool
copy_bytes (struct device_address to, const struct execution *execution,
            const struct morph_binding *from, enum morph_dtype dtype,
            size_t bytes)
{
  struct device_address source = { execution->device, from->memory,
                                   (size_t)dtype_bytes (dtype, from->offset) };

  if (from->offset * dtype_bits (dtype) % 8 != 0)
    morph_refuse (
        execution->run, MORPH_ERROR_UNSUPPORTED,
        "a state of %s starts inside a byte; copy it first, with morph",
        dtype_table[dtype].name);
  return !run_failed (execution->run)
         && (bytes == 0
             || device_copy (to, source, bytes, execution->run) == MORPH_DONE);
}

static bool
move_state (const struct execution *execution, const struct state *state,
            const struct morph_binding *to, const struct morph_binding *from)
{
  return same_place (to, from)
         || copy_bytes (
             (struct device_address){
                 execution->device, to->memory,
                 (size_t)dtype_bytes (state->dtype, to->offset) },
             execution, from, state->dtype, state->bytes);
}

/* Read the only element of FROM, a bool or an s64.  This waits for a device. */
static inline bool
read_element (const struct execution *execution, const struct device *host,
              const struct morph_binding *from, enum morph_dtype dtype,
              int64_t *value)
{
  union
  {
    int64_t integer;
    uint8_t truth;
  } element;
  size_t size = dtype == MORPH_s64 ? sizeof element.integer : 1;

  if (execution->device->is_host)
    memcpy (&element, (char *)from->memory + from->offset * (int64_t)size,
            size);
  else if (!copy_bytes ((struct device_address){ host, &element, 0 }, execution,
                        from, dtype, size)
           || device_wait (execution->device, execution->run) != MORPH_DONE)
    return false;
  *value = size == 1 ? element.truth != 0 : element.integer;
  return true;
}

/* Calls of Scheme, which need not return.  */

static SCM
list_of (const SCM *items, int count)
{
  SCM list = SCM_EOL;

  while (count-- > 0)
    list = scm_cons (items[count], list);
  return list;
}

/* Call the procedure in FIELD of the block's plans, with the turns of the loops
   that are running and the list ARGUMENTS.  */
static SCM
ask (const struct execution *execution, int index, SCM arguments)
{
  SCM procedure = field (execution->nested, index), turns = SCM_EOL;

  guard_run (execution->run);
  for (const struct turn *each = execution->turn; each; each = each->outer)
    turns = scm_cons (scm_from_int64 (each->number), turns);
  SCM answer = scm_apply_1 (procedure, turns, arguments);
  scm_dynwind_end ();
  return answer;
}

static SCM
frame_vector (const struct activation *activation)
{
  struct slots slots
      = { activation->slots,
          frame_size (field (activation->variant, VARIANT_TEMPLATE)),
          SCM_BOOL_F };

  return slots_vector (&slots);
}

void
raise_step_failure (const struct activation *activation, int step)
{
  SCM frame = frame_vector (activation);

  ask (activation->execution, NESTED_FAIL,
       scm_list_3 (
           activation->variant, frame,
           run_failure (activation->execution->run, MORPH_REFUSED, step)));
}

/* An activation's methods.  */

static int64_t
frame_integer (struct plan_frame *frame, int slot)
{
  SCM integer = ((struct activation *)frame)->slots[slot];
  return is_fixnum (integer) ? fixnum_value (integer) : INT64_MIN;
}

static void
frame_scalar (struct plan_frame *frame, const struct plan_scalar *scalar,
              struct morph_scalar *value)
{
  element_from_scm (value, scalar->dtype,
                    ((struct activation *)frame)->slots[scalar->slot]);
}

/* Scheme copies what it reads and writes of these bytevectors.  */
static void
frame_host_step (struct plan_frame *frame, int step, struct morph_run *run)
{
  const struct activation *activation = (struct activation *)frame;
  const struct plan *plan = activation->plan;
  SCM vector = frame_vector (activation);

  (void)run;
  for (int i = 0; i < plan->buffer_count; i++)
    {
      const struct plan_buffer *buffer = &plan->buffers[i];
      if (buffer->kind == BUFFER_SCRATCH || buffer->device != 0)
        continue;

      const struct morph_binding *storage
          = &frame->storages[buffer->place.value];
      int64_t start = dtype_bytes (buffer->dtype, storage->offset);
      SCM_SIMPLE_VECTOR_SET (
          vector, buffer->place.value,
          storage_foreign (SCM_BOOL_F, (char *)storage->memory + start,
                           (size_t)max64 (storage->size - start, 0), true));
    }
  ask (activation->execution, NESTED_HOST,
       scm_list_3 (activation->variant, vector, scm_from_int (step)));
}

static enum morph_answer run_inside (bool is_nested, struct plan_frame *frame,
                                     const struct plan *plan,
                                     const struct plan_step *step,
                                     const struct morph_binding *bindings,
                                     struct morph_run *run);

static enum morph_answer
frame_control_step (struct plan_frame *frame, const struct plan *plan,
                    const struct plan_step *step,
                    const struct morph_binding *bindings, struct morph_run *run)
{
  return run_inside (true, frame, plan, step, bindings, run);
}

/* Choosing a plan.  */

struct activation *
activate (struct execution *execution, SCM variant)
{
  SCM template = field (variant, VARIANT_TEMPLATE);
  const struct plan *plan
      = SCM_POINTER_VALUE (field (variant, VARIANT_POINTER));
  size_t count = frame_size (template),
         steps = execution->timed ? plan->step_count : 0;
  struct run_mark mark = run_mark (execution->run);
  struct activation *activation = morph_run_allocate (
      execution->run,
      sizeof *activation + steps * sizeof (double)
          + count * (sizeof (scm_t_bits) + sizeof (struct morph_binding)));
  if (!activation)
    return NULL;

  struct morph_binding *storages = (void *)(activation + 1);
  SCM *slots = (SCM *)(storages + count);
  memcpy (slots, vector_slots (field (template, TEMPLATE_INITIAL)),
          count * sizeof (scm_t_bits));
  if (!refit_frame (template, execution->values, slots))
    {
      run_release_to (execution->run, mark);
      return NULL;
    }
  *activation = (struct activation){
    .methods
    = { .storages = storages,
        .integer = frame_integer,
        .scalar = frame_scalar,
        .host_step = frame_host_step,
        .control_step = frame_control_step,
        .seconds
        = steps ? memset (slots + count, 0, steps * sizeof (double)) : NULL },
    .execution = execution,
    .variant = variant,
    .plan = plan,
    .slots = slots,
    .has_others = scm_is_pair (field (variant, VARIANT_OTHERS)),
    .next = execution->activations
  };
  for (int i = 0; i < execution->input_count; i++)
    storages[slot_at (variant, VARIANT_INPUTS, i)] = execution->inputs[i];
  return execution->activations = activation;
}

static inline struct activation *
choose (struct execution *execution)
{
  for (struct activation **link = &execution->activations, *each;
       (each = *link); link = &each->next)
    if (refit_frame (field (each->variant, VARIANT_TEMPLATE), execution->values,
                     each->slots))
      {
        *link = each->next;
        each->next = execution->activations;
        return execution->activations = each;
      }

  struct activation *found = NULL;
  for (SCM rest = variants_of (execution->nested);
       scm_is_pair (rest) && !found && !run_failed (execution->run);
       rest = SCM_CDR (rest))
    found = activate (execution, SCM_CAR (rest));
  if (!found && !run_failed (execution->run))
    found = activate (
        execution,
        ask (execution, NESTED_MORE,
             scm_list_1 (list_of (execution->values, execution->value_count))));
  if (!found)
    morph_refuse (execution->run, MORPH_ERROR_INDEX,
                  "a run-time length or index is too large");
  return found;
}

/* Turns.  */

static bool
allocate (struct morph_binding *binding, const struct device *device,
          size_t bytes, struct morph_run *run)
{
  run->device = (struct device *)device;
  *binding = (struct morph_binding){
    .memory = morph_run_allocate_device (run, bytes + 1), .size = (int64_t)bytes
  };
  return binding->memory != NULL;
}

/* Give ACTIVATION the memory from which it reads each state, and that to which
   it writes it.  */
static inline bool
bind_states (const struct execution *execution, struct activation *activation)
{
  struct morph_binding *storages = activation->methods.storages;
  SCM variant = activation->variant;

  for (int k = execution->state_count - 1; k >= 0; k--)
    {
      struct state *state = &execution->states[k];
      int64_t output = slot_at (variant, VARIANT_OUTPUTS, k);
      int64_t input = state->seed < 0
                          ? -1
                          : slot_at (variant, VARIANT_INPUTS, state->seed);
      bool owned = same_place (&state->now, &state->own);

      if (!owned && !same_place (&state->now, &state->spare)
          && flag_at (variant, VARIANT_SPOILED, k))
        {
          if (!move_state (execution, state, &state->own, &state->now))
            return false;
          state->now = state->own;
          owned = true;
        }
      if (output != input && owned && !state->spare.memory
          && !allocate (&state->spare, execution->device, state->bytes,
                        execution->run))
        return false;
      state->next = output == input ? state->now
                    : owned         ? state->spare
                                    : state->own;
      if (input >= 0)
        storages[input] = state->now;
      /* Of equal outputs, the first is written.  */
      if (!flag_at (variant, VARIANT_REPEATED, k))
        storages[output] = state->next;
    }
  return true;
}

static bool
allocate_others (struct activation *activation, struct morph_run *run)
{
  for (SCM rest = field (activation->variant, VARIANT_OTHERS);
       scm_is_pair (rest); rest = SCM_CDR (rest))
    {
      const struct plan_buffer *buffer
          = &activation->plan->buffers[fixnum_value (SCM_CAR (rest))];
      if (!allocate (&activation->methods.storages[buffer->place.value],
                     activation->plan->devices[buffer->device],
                     (size_t)dtype_bytes (
                         buffer->dtype,
                         plan_value (buffer->count, &activation->methods)),
                     run))
        return false;
    }
  return true;
}

static inline bool
take_turn (struct execution *execution)
{
  struct morph_run *run = execution->run;
  struct activation *activation = choose (execution);
  if (!activation || !bind_states (execution, activation))
    return false;

  struct run_mark mark = run_mark (run);
  SCM variant = activation->variant;
  int step = 0;
  if ((activation->has_others && !allocate_others (activation, run))
      || plan_run_nested (activation->plan, &activation->methods, run, &mark,
                          &step)
             != MORPH_DONE)
    {
      raise_step_failure (activation, step);
      return false;
    }
  run_release_to (run, mark);
  activation->runs++;
  run->loop_heat += START_HEAT * (1 + activation->plan->step_count);

  for (int k = 0; k < execution->state_count; k++)
    {
      struct state *state = &execution->states[k];
      if (flag_at (variant, VARIANT_REPEATED, k)
          && !move_state (execution, state, &state->next,
                          &activation->methods.storages[slot_at (
                              variant, VARIANT_OUTPUTS, k)]))
        return false;
      state->now = state->next;
    }
  return true;
}

/* How a loop moves between the interpreter and native code.  */
struct pace
{
  struct hot_loop *hot; /* Null if it stays on the interpreter.  */
  int64_t outer_since, heat;
  /* The code that has last missed a turn, which is tried again after WAIT more
     turns, and then after twice as many.  */
  const struct loop_code *missed;
  int64_t wait, last_wait;
};

static inline void
add_heat (struct pace *pace, const struct execution *execution, int64_t least)
{
  if (pace->heat > 0
      && (pace->heat >= least || execution->run->native == NATIVE_WAIT))
    {
      if (execution->run->loop_heat - pace->outer_since > LONG_TURN)
        hot_loop_heat (pace->hot, execution, pace->heat);
      pace->heat = 0;
    }
}

/* Take the turns from *TURN on that there is native code for.  */
static inline enum outcome
run_natively (struct pace *pace, struct execution *execution, int64_t from,
              int64_t to, int64_t *turn)
{
  const struct loop_code *code = pace->hot ? hot_loop_code (pace->hot) : NULL;

  if (!code || (code == pace->missed && pace->wait-- > 0))
    return OUTCOME_MISSED;

  int64_t first = *turn;
  enum outcome outcome
      = run_loop_code (code, pace->hot, execution, from, to, turn);
  pace->missed = code;
  pace->wait = pace->last_wait = *turn > first ? 0 : 2 * pace->last_wait + 1;
  return outcome;
}

/* Take the turns from number TURN on, of those FROM below TO.  */
static bool
run_loop (struct execution *execution, const struct device *host, int64_t from,
          int64_t to, int64_t turn)
{
  struct morph_run *run = execution->run;
  const struct run_transient *settled = run->transients;
  struct turn here = { 0, execution->turn };
  struct pace pace
      = { .hot = hot_loop_of (execution), .outer_since = execution->since };

  execution->turn = &here;
  for (int64_t going = 1; turn < to || execution->form == FORM_WHILE; turn++)
    {
      enum outcome outcome = run_natively (&pace, execution, from, to, &turn);
      if (outcome == OUTCOME_FAILED)
        return false;
      if (outcome == OUTCOME_DONE
          || (turn >= to && execution->form != FORM_WHILE))
        break;

      int64_t before = run->loop_heat;
      here.number
          = execution->form == FORM_REVERSE ? from + to - 1 - turn : turn;
      execution->values[0] = make_fixnum (here.number);
      execution->since = pace.hot ? before : LONG_AGO;
      if (execution->form == FORM_WHILE
          && !read_element (execution, host, &execution->states[0].now,
                            MORPH_bool, &going))
        return false;
      if (!going)
        break;
      if (!take_turn (execution))
        return false;
      if ((turn - from) % TURNS_BETWEEN_WAITS == TURNS_BETWEEN_WAITS - 1
          && !run_discard_transients (run, execution->device, settled))
        return false;
      pace.heat += pace.hot ? run->loop_heat - before : 0;
      add_heat (&pace, execution, HEAT_AT_A_TIME);
    }
  add_heat (&pace, execution, 0);
  execution->turn = here.outer;
  return true;
}

static void
report_times (const struct execution *execution)
{
  for (const struct activation *each = execution->activations; each;
       each = each->next)
    {
      SCM seconds = storage_make (MORPH_f64, each->plan->step_count);
      if (each->methods.seconds)
        memcpy (SCM_BYTEVECTOR_CONTENTS (seconds), each->methods.seconds,
                SCM_BYTEVECTOR_LENGTH (seconds));
      ask (execution, NESTED_REPORT,
           scm_list_4 (each->variant, frame_vector (each), seconds,
                       scm_from_int64 (each->runs)));
    }
}

static enum morph_answer
run_inside (bool is_nested, struct plan_frame *frame, const struct plan *plan,
            const struct plan_step *step, const struct morph_binding *bindings,
            struct morph_run *run)
{
  const struct morph_kernel *kernel = &step->kernel;
  struct signature signature = signature_of (step);
  SCM control = signature.control;
  enum form form = signature.form;
  int read = signature.read, bounds = signature.bounds, own = signature.own;
  const struct activation *outer
      = is_nested ? (struct activation *)frame : NULL;
  const int64_t *resume = is_nested ? outer->resume : NULL;
  struct execution execution
      = { .form = form,
          .nested = SCM_CAR (field (control, CONTROL_BLOCKS)),
          .device = step->device,
          .inputs = bindings + read,
          .input_count = signature.input_count,
          .state_count = signature.state_count,
          .value_count = signature.value_count,
          .timed = frame->seconds != NULL,
          .step = step,
          .turn = is_nested ? outer->execution->turn : NULL,
          .since = is_nested ? outer->execution->since : LONG_AGO,
          .run = run };
  const struct run_transient *settled = run->transients;
  const struct device *host = plan->devices[0];

  execution.states = morph_run_allocate (
      run, execution.state_count * sizeof (struct state)
               + execution.value_count * sizeof (scm_t_bits));
  if (!execution.states)
    return MORPH_REFUSED;
  execution.values = (SCM *)(execution.states + execution.state_count);
  for (int i = own; i < execution.value_count; i++)
    execution.values[i] = make_fixnum (kernel->integers[bounds + i - own]);
  for (int i = 0; i < read; i++)
    {
      int64_t value;
      if (!read_element (&execution, host, &bindings[i],
                         kernel->layouts[i].dtype, &value))
        return MORPH_REFUSED;
      if (form == FORM_SCOPE)
        execution.values[i] = make_fixnum (
            max64 (min64 (value, GREATEST_READ), -GREATEST_READ));
      else if (!value)
        execution.nested = SCM_CADR (field (control, CONTROL_BLOCKS));
    }
  for (int k = 0; k < execution.state_count; k++)
    {
      struct state *state = &execution.states[k];
      const struct morph_layout *layout
          = &kernel->layouts[kernel->input_count + k];
      *state
          = (struct state){ .seed = (int)slot_at (control, CONTROL_SEEDS, k),
                            .dtype = layout->dtype,
                            .bytes = (size_t)dtype_bytes (
                                layout->dtype,
                                extents_product (layout->shape, layout->rank)),
                            .own = bindings[kernel->input_count + k] };
      if (resume || state->seed >= 0)
        state->now = resume ? state->own : execution.inputs[state->seed];
    }

  bool was_in_loop = run->in_loop;
  run->in_loop |= bounds > 0;
  if (bounds ? !run_loop (&execution, host, kernel->integers[0],
                          kernel->integers[1],
                          resume ? *resume : kernel->integers[0])
             : !take_turn (&execution))
    return MORPH_REFUSED;
  run->in_loop = was_in_loop;
  for (int k = 0; k < execution.state_count; k++)
    if (!move_state (&execution, &execution.states[k], &execution.states[k].own,
                     &execution.states[k].now))
      return MORPH_REFUSED;
  if (execution.timed)
    report_times (&execution);
  return run_discard_transients (run, execution.device, settled)
             ? MORPH_DONE
             : MORPH_REFUSED;
}

enum morph_answer
run_control (struct plan_frame *frame, const struct plan *plan,
             const struct plan_step *step, const struct morph_binding *bindings,
             struct morph_run *run)
{
  return run_inside (false, frame, plan, step, bindings, run);
}
