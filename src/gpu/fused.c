/* The kernel "fused": passing a program its arguments, and launching it.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "generate/fused/fused.h"
#include "gpu/driver.h"
#include "gpu/kernel.h"

#include <string.h>

enum
{
  /* Up to this many groups' worth of points, one group does a serial iteration
     sooner than a launch could.  */
  GROUPS_A_LAUNCH = 8,
  /* The serial iterations of such a launch, which must end before a display
     driver's watchdog stops it.  */
  TURNS_A_LAUNCH = 4096,
  /* These bytes hold a whole number of elements of any dtype.  */
  COPY_ALIGNMENT = 48
};

static void
report (struct morph_run *run, int position, const struct morph_kernel *kernel,
        const int64_t *values)
{
  (void)kernel;
  morph_refuse_at (run, position, (int)values[0], MORPH_ERROR_VALUE, "%s",
                   values[1] == FAULT_DIVISION
                       ? "integer division by zero"
                       : "an integer has no negative integer power\n"
                         "hint: cast the base to a float");
}

static const struct morph_instruction *
instruction (const struct gpu_call *call, int64_t number)
{
  return &call->kernel->program->instructions[number];
}

static const struct morph_binding *
binding_of (const struct gpu_call *call, int64_t number)
{
  return &call->bindings[instruction (call, number)->detail];
}

/* Copy the loads that have no pointer of their own to BLOCK, and set their
   OFFSETS; or if BLOCK is null, only count.  Return the bytes, or -1.  */
static int64_t
copy_loads (const struct gpu_call *call, void *block, int64_t *offsets)
{
  const struct fused *fused = call->state;
  int64_t end = 0;

  for (int i = fused->pointers; i < fused->operand_count; i++)
    {
      const struct morph_instruction *each
          = instruction (call, fused->operands[i]);
      const struct morph_binding *binding = &call->bindings[each->detail];
      int64_t low, high;

      if (each->code != MORPH_LOAD)
        continue;
      layout_span (&call->kernel->layouts[each->detail], &low, &high);

      /* Every fourth element starts a byte, even if they are packed.  */
      int64_t first = (binding->offset + low) / 4 * 4;
      int64_t size = dtype_bytes (each->dtype, binding->offset + high - first);
      offsets[i] = dtype_capacity (each->dtype, end) + binding->offset - first;
      if (block
          && driver_transfer (call->device, block, end, binding->memory,
                              dtype_bytes (each->dtype, first), size, call->run)
                 != MORPH_DONE)
        return -1;
      end += round_up (size, COPY_ALIGNMENT);
    }
  return end;
}

static bool
pass_table (struct gpu_launch *launch)
{
  const struct gpu_call *call = launch->call;
  const struct fused *fused = call->state;
  int count
      = fused->operand_count + 2 * fused->scalar_count + fused->number_count;
  int64_t *table = morph_run_allocate (call->run, count * sizeof *table);
  int64_t *word = table;

  if (!table)
    return false;
  for (int i = 0; i < fused->operand_count; i++)
    *word++ = binding_of (call, fused->operands[i])->offset;
  for (int i = 0; i < fused->scalar_count; i++, word += 2)
    {
      const struct morph_instruction *each
          = instruction (call, fused->scalars[i]);
      word[0] = word[1] = 0;
      memcpy (word, &call->scalars[each->detail], dtype_size (each->dtype));
    }
  memcpy (word, fused->numbers, fused->number_count * sizeof *word);

  void *block = NULL;
  int64_t size = copy_loads (call, NULL, table);
  if (size > 0
      && (!(block = morph_run_allocate_device (call->run, size))
          || copy_loads (call, block, table) < 0))
    return false;
  gpu_pass_memory (launch, block);
  gpu_pass_table (launch, table, count);
  return true;
}

static void
pass_directly (struct gpu_launch *launch)
{
  const struct gpu_call *call = launch->call;
  const struct fused *fused = call->state;

  for (int i = 0; i < fused->operand_count; i++)
    gpu_pass_integer (launch, binding_of (call, fused->operands[i])->offset);
  for (int i = 0; i < fused->scalar_count; i++)
    {
      const struct morph_instruction *each
          = instruction (call, fused->scalars[i]);
      gpu_pass (launch, &call->scalars[each->detail], dtype_size (each->dtype));
    }
  for (int i = 0; i < fused->number_count; i++)
    if (fused->geometry.narrow)
      gpu_pass (launch, &(int32_t){ (int32_t)fused->numbers[i] },
                sizeof (int32_t));
    else
      gpu_pass_integer (launch, fused->numbers[i]);
}

/* Launch GROUPS for the passes or serial iterations from FIRST to LAST.  */
static enum morph_answer
enqueue_range (struct gpu_launch *launch, int64_t first, int64_t last,
               int64_t groups)
{
  gpu_pass_integer (launch, first);
  gpu_pass_integer (launch, last);
  enum morph_answer answer = gpu_enqueue (launch, "fused", groups);
  launch->count -= 2;
  return answer;
}

static enum morph_answer
run_serial (struct gpu_launch *launch, const struct geometry *g)
{
  bool alone = g->groups <= GROUPS_A_LAUNCH;
  int64_t turns = alone ? TURNS_A_LAUNCH : 1;

  for (int64_t first = 0; first < g->length; first += turns)
    {
      if (enqueue_range (launch, first, min64 (first + turns, g->length) - 1,
                         alone ? 1 : g->groups)
          != MORPH_DONE)
        return MORPH_REFUSED;
      if (first % TURNS_A_LAUNCH == 0 && first > 0)
        morph_run_poll (launch->call->run);
    }
  return MORPH_DONE;
}

static enum morph_answer
run_segments (struct gpu_launch *launch, const struct fused *fused)
{
  const struct geometry *g = &fused->geometry;
  int64_t states = max64 (fused->reductions, 1) * g->rows * g->segments;
  void *partials
      = morph_run_allocate_device (launch->call->run, states * STATE_SIZE);

  if (!partials)
    return MORPH_REFUSED;
  gpu_pass_memory (launch, partials);
  for (int pass = 0; pass <= fused->passes; pass++)
    {
      bool only_merges = pass == fused->passes && !fused->ends_in_pass;
      if (enqueue_range (launch, pass, pass,
                         g->groups * (only_merges ? 1 : g->segments))
          != MORPH_DONE)
        return MORPH_REFUSED;
    }
  return MORPH_DONE;
}

static enum morph_answer
fused_run (const struct gpu_call *call)
{
  const struct fused *fused = call->state;
  const struct geometry *g = &fused->geometry;
  struct gpu_launch launch = { .call = call };

  for (int i = 0; i < fused->pointers; i++)
    gpu_pass_memory (&launch, binding_of (call, fused->operands[i])->memory);
  if (!fused->crowded)
    pass_directly (&launch);
  else if (!pass_table (&launch))
    return MORPH_REFUSED;
  if (fused->can_fail)
    gpu_pass_faults (&launch, report);

  if (g->form == FORM_SERIAL)
    return run_serial (&launch, g);
  if (g->form != FORM_ROWS)
    return gpu_enqueue (&launch, "fused", g->groups);
  return g->segments > 1 ? run_segments (&launch, fused)
                         : enqueue_range (&launch, 0, fused->passes, g->groups);
}

static enum morph_answer
fused_prepare (const struct gpu_device *device,
               const struct morph_kernel *kernel, struct text *source,
               void **state)
{
  return fused_write (&device->target, kernel, source, state);
}

static bool
fused_fit (struct gpu_call *call)
{
  call->state = fused_resize (call->state, &call->device->target, call->kernel,
                              call->run);
  return call->state;
}

const struct gpu_kernel gpu_fused = {
  .name = "fused", .prepare = fused_prepare, .run = fused_run, .fit = fused_fit
};
