/* One execution of a loop or a branch, as the interpreter and native code share
   it.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GUILE_CONTROL_EXECUTION_H
#define MORPH_GUILE_CONTROL_EXECUTION_H

#include "exec/turns.h"
#include "guile/control/control.h"

/* In the order of (morph plan nested).  */
enum form
{
  FORM_FOR,
  FORM_REVERSE,
  FORM_WHILE,
  FORM_IF,
  FORM_SCOPE
};

struct state
{
  int seed; /* The number of an input, or -1.  */
  enum morph_dtype dtype;
  size_t bytes;
  struct morph_binding own, spare, now, next;
};

struct execution;

/* The frame of one of the block's plans.  */
struct activation
{
  struct plan_frame methods;
  struct execution *execution;
  SCM variant;
  const struct plan *plan;
  SCM *slots;
  bool has_others; /* It has results that are not outputs.  */
  int64_t runs;
  /* Unless null, the turn from which the step, a loop whose states are in its
     outputs, is to go on.  */
  const int64_t *resume;
  struct activation *next;
};

struct execution
{
  enum form form;
  SCM nested; /* The block's plans.  */
  const struct device *device;
  const struct morph_binding *inputs;
  int input_count, state_count, value_count;
  struct state *states;
  SCM *values; /* Of the block's variables, the turn first.  */
  bool timed;
  struct activation *activations; /* The latest used first.  */
  const struct plan_step *step;
  const struct turn *turn; /* Of the innermost loop, or null.  */
  /* The run's heat when that turn began, if the loop could be native.  */
  int64_t since;
  struct morph_run *run;
};

/* How the operands and the integers of a loop or a branch are used.  */
struct signature
{
  enum form form;
  SCM control;
  /* The first inputs are read by the step itself, and the first integers are a
     loop's bounds.  The block's first variables are the step's own.  */
  int read, bounds, own;
  int input_count, state_count, value_count;
};

static inline struct signature
signature_of (const struct plan_step *step)
{
  SCM control = SCM_PACK_POINTER (step->control);
  enum form form = (enum form)fixnum_value (field (control, CONTROL_FORM));
  int read = (int)fixnum_value (field (control, CONTROL_READ));
  int bounds = form <= FORM_WHILE ? 2 : 0;
  int own = bounds ? 1 : form == FORM_SCOPE ? read : 0;

  return (struct signature){ .form = form,
                             .control = control,
                             .read = read,
                             .bounds = bounds,
                             .own = own,
                             .input_count = step->kernel.input_count - read,
                             .state_count = step->kernel.output_count,
                             .value_count
                             = own + step->kernel.integer_count - bounds };
}

/* An integer that a scope reads is brought within this.  */
#define GREATEST_READ ((int64_t)1 << 57)

static inline int64_t
slot_at (SCM record, int index, int number)
{
  return fixnum_value (SCM_SIMPLE_VECTOR_REF (field (record, index), number));
}

static inline bool
flag_at (SCM variant, int index, int number)
{
  return scm_is_true (SCM_SIMPLE_VECTOR_REF (field (variant, index), number));
}

static inline SCM
variants_of (SCM nested)
{
  return SCM_SIMPLE_VECTOR_REF (field (nested, NESTED_VARIANTS), 0);
}

/* Return VARIANT's activation if it serves the present values, or null.  */
struct activation *activate (struct execution *execution, SCM variant);

/* Raise the error with which STEP of ACTIVATION's plan was refused.  */
void raise_step_failure (const struct activation *activation, int step);

#endif
