/* The CPU kernel set: the table, over the kernels that have registered.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/pool.h"
#include "cpu/fused/fused.h"
#include "cpu/kernel.h"

#include <stdlib.h>
#include <string.h>

struct prepared
{
  const struct cpu_kernel *definition;
  const struct morph_kernel *kernel;
  void *state;
  struct fused *program;
};

static struct cpu_kernel *definitions;

void
cpu_register_kernel (struct cpu_kernel *kernel)
{
  kernel->next = definitions;
  definitions = kernel;
}

void *
cpu_allocate_state (size_t size, struct morph_run *run)
{
  void *state = run->kernel ? morph_run_allocate (run, size) : malloc (size);

  if (!state)
    run_refuse_memory (run, size);
  return state;
}

struct fused *
cpu_program (const void *prepared)
{
  return ((const struct prepared *)prepared)->program;
}

static void *
cpu_allocate (int device, size_t size)
{
  (void)device;
  return pool_allocate (size);
}

static void
cpu_release (int device, void *memory)
{
  (void)device;
  pool_release (memory);
}

static enum morph_answer
cpu_copy (int device, void *memory, size_t offset, void *host, size_t size,
          int to_device, struct morph_run *run)
{
  (void)device, (void)run;
  if (to_device)
    memcpy ((char *)memory + offset, host, size);
  else
    memcpy (host, (char *)memory + offset, size);
  return MORPH_DONE;
}

static void
cpu_discard (void *opaque)
{
  struct prepared *prepared = opaque;

  if (prepared->state && prepared->definition->discard)
    prepared->definition->discard (prepared->state);
  else
    free (prepared->state);
  fused_discard (prepared->program);
  free (prepared);
}

static enum morph_answer
cpu_prepare (int device, const struct morph_kernel *kernel, void **result,
             struct morph_run *run)
{
  (void)device;
  const struct cpu_kernel *definition = definitions;
  while (definition && strcmp (definition->name, kernel->name) != 0)
    definition = definition->next;
  if (!definition)
    return MORPH_DECLINED;
  for (int i = 0; i < kernel->input_count + kernel->output_count; i++)
    if (dtype_is_narrow (kernel->layouts[i].dtype) && !definition->takes_narrow)
      return MORPH_DECLINED;

  struct prepared *prepared = malloc (sizeof *prepared);
  if (!prepared)
    return run_refuse_memory (run, sizeof *prepared);
  *prepared = (struct prepared){ .definition = definition, .kernel = kernel };

  if (!definition->discard)
    morph_run_take_sizes (run);
  enum morph_answer answer = MORPH_DONE;
  if (kernel->program)
    answer = fused_prepare (kernel, &prepared->program, run);
  if (answer == MORPH_DONE && definition->prepare)
    answer = definition->prepare (kernel, &prepared->state, run);
  if (answer == MORPH_DONE)
    *result = prepared;
  else
    cpu_discard (prepared);
  return answer;
}

/* Whether the program of KERNEL has the same loops and strides as in MODEL, as
   an epilogue has if only the terms of a product vary.  */
static bool
keeps_program (const struct morph_kernel *kernel,
               const struct morph_kernel *model)
{
  for (int loop = 0; loop < kernel->program->rank; loop++)
    {
      if (kernel->program->shape[loop] != model->program->shape[loop])
        return false;
      for (int k = kernel->input_count + kernel->output_count;
           k < kernel->layout_count; k++)
        if (kernel->layouts[k].strides[loop] != model->layouts[k].strides[loop])
          return false;
    }
  return true;
}

/* Give CALL the state and the program for its kernel's sizes.  */
static bool
fit_call (struct cpu_call *call, const struct prepared *prepared)
{
  const struct cpu_kernel *definition = prepared->definition;
  void *state = NULL;

  if (definition->prepare
      && definition->prepare (call->kernel, &state, call->run) != MORPH_DONE)
    return false;
  call->state = state;
  call->is_fitted = true;
  return !call->program || keeps_program (call->kernel, prepared->kernel)
         || (call->program
             = fused_fit (prepared->program, call->kernel, call->run));
}

static enum morph_answer
cpu_run (const void *opaque, const struct morph_binding *bindings,
         const struct morph_scalar *scalars, struct morph_run *run)
{
  const struct prepared *prepared = opaque;
  struct cpu_call call = { .kernel = run->kernel,
                           .bindings = bindings,
                           .scalars = scalars,
                           .state = prepared->state,
                           .program = prepared->program,
                           .run = run };
  if (call.kernel != prepared->kernel && !fit_call (&call, prepared))
    return MORPH_REFUSED;
  return prepared->definition->run (&call);
}

static enum morph_answer
cpu_wait (int device, struct morph_run *run)
{
  (void)device, (void)run;
  return MORPH_DONE;
}

const struct morph_kernel_set cpu_kernel_set
    = { .version = MORPH_KERNEL_SET_VERSION,
        .name = "cpu",
        .allocate = cpu_allocate,
        .release = cpu_release,
        .copy = cpu_copy,
        .prepare = cpu_prepare,
        .discard = cpu_discard,
        .run = cpu_run,
        .wait = cpu_wait };
