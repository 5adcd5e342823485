/* Plans, from the lists that (morph plan plan) writes, and their runs.

     device       (pointer . scratch-size), the host first
     buffer       (kind device cold? dtype count place)
     step         (#f) for the host, (#f operand) for a check of a bool, or
                  (device name inputs outputs operands integers reals scalars
                   program control)
     operand      (buffer dtype shape strides offset ((slot . coefficient) ...))
     scalar       (slot . dtype)
     program      #f, or (shape reduced serial (instruction ...))
     instruction  (code dtype detail argument ...)

   A size that is known only at run time is (slot . present-value).
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "guile/control/control.h"
#include "guile/graph/revisions.h"
#include "guile/storage/devices.h"

/* Return the first of *LIST, and leave the rest there.  */
static SCM
next (SCM *list)
{
  SCM first = scm_car (*list);
  *list = scm_cdr (*list);
  return first;
}

/* Room in PLAN for an item of SIZE bytes for each in LIST, and their *COUNT. */
static void *
room_for (struct plan *plan, SCM list, size_t size, int *count)
{
  int length = scm_to_int (scm_length (list));
  void *items = plan_allocate (plan, (size_t)length, size);

  if (!items)
    raise_error (MORPH_ERROR_MEMORY, "cannot allocate a plan");
  if (count)
    *count = length;
  return items;
}

static struct plan_number
read_number (SCM number)
{
  if (!scm_is_pair (number))
    return (struct plan_number){ scm_to_int64 (number), -1 };
  return (struct plan_number){ scm_to_int64 (SCM_CDR (number)),
                               scm_to_int (SCM_CAR (number)) };
}

/* Return integers for STEP, followed by their slots; see exec/sizes.h.  */
static const int64_t *
read_integers (struct plan *plan, struct plan_step *step, SCM list, int *count)
{
  int length;
  int64_t *integers = room_for (plan, list, 2 * sizeof *integers, &length);

  for (int i = 0; i < length; i++)
    {
      struct plan_number number = read_number (next (&list));
      integers[i] = number.value;
      integers[length + i] = number.slot;
      step->is_sized |= number.slot >= 0;
    }
  if (count)
    *count = length;
  return integers;
}

static const char *
read_name (struct plan *plan, SCM symbol)
{
  SCM characters = scm_string_to_list (scm_symbol_to_string (symbol));
  char *name = room_for (plan, scm_cons (SCM_BOOL_F, characters), 1, NULL);
  for (int i = 0; scm_is_pair (characters); i++)
    name[i] = (char)scm_to_int (scm_char_to_integer (next (&characters)));
  return name;
}

static void
read_operand (struct plan *plan, struct plan_step *step, SCM fields,
              struct morph_layout *layout, struct plan_operand *operand)
{
  operand->buffer = scm_to_int (next (&fields));
  layout->is_result
      = operand->buffer >= 0 && plan->buffers[operand->buffer].is_cold;
  layout->dtype = scm_to_dtype (next (&fields));
  layout->shape = read_integers (plan, step, next (&fields), &layout->rank);
  layout->strides = read_integers (plan, step, next (&fields), NULL);
  operand->offset = read_number (next (&fields));

  SCM terms = next (&fields);
  operand->terms
      = room_for (plan, terms, sizeof *operand->terms, &operand->term_count);
  for (int i = 0; i < operand->term_count; i++)
    {
      SCM term = next (&terms);
      operand->terms[i].slot = scm_to_int (scm_car (term));
      operand->terms[i].coefficient = read_number (scm_cdr (term));
    }
}

static void
read_operands (struct plan *plan, struct plan_step *step, SCM list)
{
  struct morph_kernel *kernel = &step->kernel;
  struct morph_layout *layouts
      = room_for (plan, list, sizeof *layouts, &kernel->layout_count);

  kernel->layouts = layouts;
  step->operands = room_for (plan, list, sizeof *step->operands, NULL);
  for (int k = 0; k < kernel->layout_count; k++)
    read_operand (plan, step, next (&list), &layouts[k], &step->operands[k]);
}

static const struct morph_program *
read_program (struct plan *plan, struct plan_step *step, SCM fields)
{
  struct morph_program *program
      = room_for (plan, scm_list_1 (fields), sizeof *program, NULL);

  program->shape = read_integers (plan, step, next (&fields), &program->rank);
  program->reduced = scm_to_unsigned_integer (next (&fields), 0, UINT64_MAX);
  program->serial = scm_to_unsigned_integer (next (&fields), 0, UINT64_MAX);

  SCM list = next (&fields);
  struct morph_instruction *instructions
      = room_for (plan, list, sizeof *instructions, &program->length);
  for (int i = 0; i < program->length; i++)
    {
      struct morph_instruction *each = &instructions[i];
      fields = next (&list);
      each->code = (enum morph_code)scm_to_int (next (&fields));
      each->dtype = scm_to_dtype (next (&fields));
      each->detail = scm_to_int (next (&fields));
      for (int k = 0; k < 3; k++)
        each->arguments[k]
            = scm_is_pair (fields) ? scm_to_int (next (&fields)) : -1;
    }
  program->instructions = instructions;
  return program;
}

static void
read_step (struct plan *plan, SCM fields, struct plan_step *step)
{
  struct morph_kernel *kernel = &step->kernel;

  step->device = plan->devices[scm_to_int (next (&fields))];
  kernel->name = read_name (plan, next (&fields));
  kernel->input_count = scm_to_int (next (&fields));
  kernel->output_count = scm_to_int (next (&fields));
  read_operands (plan, step, next (&fields));
  kernel->integers
      = read_integers (plan, step, next (&fields), &kernel->integer_count);

  SCM list = next (&fields);
  double *reals = room_for (plan, list, sizeof *reals, &kernel->real_count);
  kernel->reals = reals;
  for (int k = 0; k < kernel->real_count; k++)
    reals[k] = scm_to_double (next (&list));

  list = next (&fields);
  step->scalars
      = room_for (plan, list, sizeof *step->scalars, &step->scalar_count);
  for (int k = 0; k < step->scalar_count; k++)
    {
      SCM scalar = next (&list);
      step->scalars[k].slot = scm_to_int (scm_car (scalar));
      step->scalars[k].dtype = scm_to_dtype (scm_cdr (scalar));
    }

  SCM program = next (&fields);
  if (scm_is_true (program))
    kernel->program = read_program (plan, step, program);

  /* The plan in Scheme keeps this alive.  */
  SCM control = next (&fields);
  step->control = scm_is_true (control) ? SCM_UNPACK_POINTER (control) : NULL;
}

static void
destroy (void *plan)
{
  plan_destroy (plan);
}

SCM
run_failure (const struct morph_run *run, enum morph_answer answer, int step)
{
  if (answer == MORPH_DECLINED)
    return scm_list_1 (scm_from_int (step));
  return scm_list_4 (scm_from_int (step), scm_from_int (run->instruction),
                     scm_from_error_kind (run->error),
                     scm_from_reason (run->reason));
}

/* Return a pointer to a prepared plan, or a failure.  */
PRIMITIVE ("%make-plan", 3, make_plan, (SCM devices, SCM buffers, SCM steps))
{
  struct plan *plan = plan_create ();
  if (!plan)
    raise_error (MORPH_ERROR_MEMORY, "cannot allocate a plan");
  SCM pointer = scm_from_pointer (plan, destroy);

  plan->devices
      = room_for (plan, devices, sizeof (struct device *), &plan->device_count);
  plan->scratch_sizes
      = room_for (plan, devices, sizeof *plan->scratch_sizes, NULL);
  for (int i = 0; i < plan->device_count; i++)
    {
      SCM fields = next (&devices);
      plan->devices[i] = scm_to_pointer (scm_car (fields));
      plan->scratch_sizes[i] = read_number (scm_cdr (fields));
    }

  plan->buffers
      = room_for (plan, buffers, sizeof *plan->buffers, &plan->buffer_count);
  for (int i = 0; i < plan->buffer_count; i++)
    {
      struct plan_buffer *buffer = &plan->buffers[i];
      SCM fields = next (&buffers);
      buffer->kind = (enum buffer_kind)scm_to_int (next (&fields));
      buffer->device = scm_to_int (next (&fields));
      buffer->is_cold = scm_is_true (next (&fields));
      buffer->dtype = scm_to_dtype (next (&fields));
      buffer->count = read_number (next (&fields));
      buffer->place = read_number (next (&fields));
    }

  plan->steps = room_for (plan, steps, sizeof *plan->steps, &plan->step_count);
  for (int i = 0; i < plan->step_count; i++)
    {
      SCM fields = next (&steps);
      plan->steps[i].on_host = scm_is_false (scm_car (fields));
      if (plan->steps[i].on_host)
        read_operands (plan, &plan->steps[i], SCM_CDR (fields));
      else
        read_step (plan, fields, &plan->steps[i]);
    }

  struct morph_run run;
  int step;
  run_init (&run, 1, NULL);
  enum morph_answer answer = plan_prepare (plan, &run, &step);
  run_release (&run);
  scm_remember_upto_here_1 (pointer);
  return answer == MORPH_DONE ? pointer : run_failure (&run, answer, step);
}

struct frame
{
  struct plan_frame methods;
  struct slots *slots;
  SCM host;
  /* Null, or for each slot that has a revision, how to read that.  */
  struct reading *readings;
};

static SCM
slot_ref (const struct plan_frame *frame, int64_t slot)
{
  return ((const struct frame *)frame)->slots->slots[slot];
}

static struct morph_binding
frame_storage (struct plan_frame *frame, int64_t slot,
               const struct device *device)
{
  SCM storage = slot_ref (frame, slot);
  if (!device->is_host)
    return device_storage_binding (storage, device);
  if (!SCM_BYTEVECTOR_P (storage))
    return is_record (storage, REVISION_RECORD)
               ? ((struct frame *)frame)->readings[slot].binding
               : (struct morph_binding){ 0 };
  return (struct morph_binding){ .memory = SCM_BYTEVECTOR_CONTENTS (storage),
                                 .size
                                 = (int64_t)SCM_BYTEVECTOR_LENGTH (storage) };
}

static int64_t
frame_integer (struct plan_frame *frame, int slot)
{
  SCM integer = slot_ref (frame, slot);
  return is_fixnum (integer) ? fixnum_value (integer) : INT64_MIN;
}

static void
frame_scalar (struct plan_frame *frame, const struct plan_scalar *scalar,
              struct morph_scalar *value)
{
  element_from_scm (value, scalar->dtype, slot_ref (frame, scalar->slot));
}

SCM
slots_vector (struct slots *frame)
{
  if (scm_is_false (frame->vector))
    {
      frame->vector = scm_c_make_vector (frame->count, SCM_BOOL_F);
      for (size_t i = 0; i < frame->count; i++)
        SCM_SIMPLE_VECTOR_SET (frame->vector, i, frame->slots[i]);
      frame->slots = vector_slots (frame->vector);
    }
  return frame->vector;
}

static void
frame_host_step (struct plan_frame *methods, int step, struct morph_run *run)
{
  struct frame *frame = (struct frame *)methods;

  guard_run (run);
  scm_call_2 (frame->host, slots_vector (frame->slots), scm_from_int (step));
  scm_dynwind_end ();
}

/* Return the slot of PLAN's buffer NUMBER if that has a revision, or -1.  */
static inline int64_t
revision_slot (const struct plan *plan, int number, const struct frame *frame)
{
  const struct plan_buffer *buffer = &plan->buffers[number];

  return buffer->kind == BUFFER_INPUT
                 && is_record (frame->slots->slots[buffer->place.value],
                               REVISION_RECORD)
             ? buffer->place.value
             : -1;
}

/* Begin to read the revisions among PLAN's inputs, whose nodes are in the slots
   before them.  Returns false if RUN is refused.  */
static bool
begin_readings (const struct plan *plan, struct frame *frame,
                struct morph_run *run)
{
  guard_run (run);
  for (int i = 0; i < plan->buffer_count; i++)
    {
      int64_t slot = revision_slot (plan, i, frame);
      if (slot < 0)
        continue;

      SCM node = frame->slots->slots[slot - 1];
      struct window window;
      window_of (&window, node, field (node, BUFFER));
      reading_begin (&frame->readings[slot], frame->slots->slots[slot], &window,
                     run);
    }
  scm_dynwind_end ();
  return !run_failed (run);
}

SCM
run_plan_on (SCM pointer, struct slots *slots, SCM threads, SCM host,
             SCM seconds)
{
  const struct plan *plan = SCM_POINTER_VALUE (pointer);
  struct frame frame
      = { { frame_storage, NULL, frame_integer, frame_scalar, frame_host_step,
            run_control,
            scm_is_true (seconds) ? (void *)SCM_BYTEVECTOR_CONTENTS (seconds)
                                  : NULL },
          slots,
          host,
          NULL };
  bool revised = false;

  for (int i = 0; i < plan->buffer_count; i++)
    {
      const struct plan_buffer *buffer = &plan->buffers[i];
      revised |= revision_slot (plan, i, &frame) >= 0;
      if (buffer->kind != BUFFER_RESULT
          || scm_is_true (slots->slots[buffer->place.value]))
        continue;
      int64_t count = plan_value (buffer->count, &frame.methods);
      SCM storage = buffer->device == 0
                        ? storage_try (buffer->dtype, count)
                        : device_storage_try (plan->devices[buffer->device],
                                              buffer->dtype, count);
      if (scm_is_false (storage))
        return scm_from_int (i);
      slots->slots[buffer->place.value] = storage;
    }

  struct morph_run run;
  int step;
  run_init (&run, (int)fixnum_value (threads), poll_guile);
  run.native = current_native_mode ();
  size_t room = revised ? slots->count * sizeof *frame.readings : 0;
  if (revised)
    frame.readings = room < RUN_ARENA_SIZE ? __builtin_alloca (room)
                                           : scm_gc_malloc (room, "readings");
  if (revised && !begin_readings (plan, &frame, &run))
    raise_refusal (&run);

  enum morph_answer answer = plan_run (plan, &frame.methods, &run, &step);
  run_release (&run);
  for (int i = 0; revised && i < plan->buffer_count; i++)
    if (revision_slot (plan, i, &frame) >= 0)
      reading_end (&frame.readings[revision_slot (plan, i, &frame)]);
  scm_remember_upto_here_2 (pointer, slots->vector);
  scm_remember_upto_here_1 (seconds);
  return answer == MORPH_DONE ? SCM_BOOL_F : run_failure (&run, answer, step);
}

/* Run the plan at POINTER on the vector of its arguments, in whose empty slots
   the results' storage is made.  (HOST vector step) does the host's steps.
   SECONDS is #f, or an f64vector for each step's time.  Returns #f, a failure,
   or the number of a buffer that there is no room for.  */
PRIMITIVE ("%run-plan", 5, run_plan,
           (SCM pointer, SCM vector, SCM threads, SCM host, SCM seconds))
{
  struct slots frame
      = { vector_slots (vector), SCM_SIMPLE_VECTOR_LENGTH (vector), vector };

  return run_plan_on (pointer, &frame, threads, host, seconds);
}
