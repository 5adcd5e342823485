/* A small kernel set, to copy from.  Its two devices keep their memory on the
   heap, and interpret fused programs on f32, f64 and bool one point at a time.
   They decline every other kernel, and still multiply matrices, since a product
   has a composed form.  To build it against an installed guile-morph:

     cc -shared -fPIC -O2 $(pkg-config --cflags guile-morph) toy.c -o toy.so -lm

   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include <guile-morph/kernel-set.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Devices and their memory.  */

static enum morph_answer
toy_open (int *count, struct morph_run *run)
{
  (void)run;
  *count = 2;
  return MORPH_DONE;
}

static const char *
toy_device_name (int device)
{
  return device == 0 ? "first toy" : "second toy";
}

static size_t
toy_capacity (int device)
{
  (void)device;
  return 64 << 20;
}

static void *
toy_allocate (int device, size_t size)
{
  (void)device;
  return malloc (size);
}

static void
toy_release (int device, void *memory)
{
  (void)device;
  free (memory);
}

static enum morph_answer
toy_copy (int device, void *memory, size_t offset, void *host, size_t size,
          int to_device, struct morph_run *run)
{
  char *start = (char *)memory + offset;

  (void)device, (void)run;
  memcpy (to_device ? start : host, to_device ? host : start, size);
  return MORPH_DONE;
}

/* Elements, all of which are computed as doubles.  */

static double
load (const void *memory, enum morph_dtype dtype, int64_t offset)
{
  return dtype == MORPH_f64 ? ((const double *)memory)[offset]
         : dtype == MORPH_f32
             ? ((const float *)memory)[offset]
             : (double)(((const uint8_t *)memory)[offset] != 0);
}

static void
store (void *memory, enum morph_dtype dtype, int64_t offset, double value)
{
  if (dtype == MORPH_f64)
    ((double *)memory)[offset] = value;
  else if (dtype == MORPH_f32)
    ((float *)memory)[offset] = (float)value;
  else
    ((uint8_t *)memory)[offset] = value != 0;
}

static double
rounded (enum morph_dtype dtype, double value)
{
  return dtype == MORPH_f64   ? value
         : dtype == MORPH_f32 ? (float)value
                              : (double)(value != 0);
}

/* Set *RESULT to OP of X, and return whether this set knows OP.  */
static bool
apply (enum morph_op op, const double x[3], double *result)
{
  switch (op)
    {
#define CASE(name, value)                                                      \
  case MORPH_OP_##name:                                                        \
    *result = (value);                                                         \
    return true;
      CASE (add, x[0] + x[1])
      CASE (subtract, x[0] - x[1])
      CASE (multiply, x[0] * x[1])
      CASE (divide, x[0] / x[1])
      CASE (negate, -x[0])
      CASE (sqrt, sqrt (x[0]))
      CASE (exp, exp (x[0]))
      CASE (log, log (x[0]))
      CASE (maximum, isnan (x[0]) || x[0] > x[1] ? x[0] : x[1])
      CASE (minimum, isnan (x[0]) || x[0] < x[1] ? x[0] : x[1])
      CASE (equal, x[0] == x[1])
      CASE (less, x[0] < x[1])
      CASE (where, x[0] != 0 ? x[1] : x[2])
#undef CASE
    default:
      return false;
    }
}

/* The operation that folds a row for REDUCER, or MORPH_OP_COUNT.  */
static enum morph_op
folding_op (int reducer)
{
  return reducer == MORPH_REDUCE_SUM   ? MORPH_OP_add
         : reducer == MORPH_REDUCE_MAX ? MORPH_OP_maximum
         : reducer == MORPH_REDUCE_MIN ? MORPH_OP_minimum
                                       : MORPH_OP_COUNT;
}

/* Preparing is the time to decline.  */

static bool
knows (const struct morph_instruction *each)
{
  const double x[3] = { 0 };
  double unused;

  if (each->dtype != MORPH_f32 && each->dtype != MORPH_f64
      && each->dtype != MORPH_bool)
    return false;
  if (each->code == MORPH_APPLY)
    return apply ((enum morph_op)each->detail, x, &unused);
  if (each->code == MORPH_REDUCE)
    return folding_op (each->detail) != MORPH_OP_COUNT;
  return each->code != MORPH_BITCAST;
}

static enum morph_answer
toy_prepare (int device, const struct morph_kernel *kernel, void **prepared,
             struct morph_run *run)
{
  (void)device;
  if (strcmp (kernel->name, "fused") != 0)
    return MORPH_DECLINED;
  for (int i = 0; i < kernel->program->length; i++)
    if (!knows (&kernel->program->instructions[i]))
      return MORPH_DECLINED;
  morph_run_take_sizes (run);
  *prepared = (void *)kernel;
  return MORPH_DONE;
}

static void
toy_discard (void *prepared)
{
  (void)prepared;
}

/* Running.  */

struct machine
{
  const struct morph_kernel *kernel;
  const struct morph_binding *bindings;
  const struct morph_scalar *scalars;
  int64_t point[MORPH_MAX_LOOPS];
  double *values; /* Of each instruction, at the point.  */
  int64_t work;
  struct morph_run *run;
};

/* Go to the next point along the loops in MASK; or back to the first, and
   return false.  */
static bool
advance (struct machine *m, uint64_t mask)
{
  const struct morph_program *program = m->kernel->program;

  if (++m->work % 100000 == 0)
    morph_run_poll (m->run);
  for (int loop = program->rank - 1; loop >= 0; loop--)
    if (mask >> loop & 1)
      {
        if (++m->point[loop] < program->shape[loop])
          return true;
        m->point[loop] = 0;
      }
  return false;
}

static int64_t
offset_in (const struct machine *m, int operand)
{
  int64_t offset = m->bindings[operand].offset;

  for (int loop = 0; loop < m->kernel->program->rank; loop++)
    offset += m->point[loop] * m->kernel->layouts[operand].strides[loop];
  return offset;
}

/* Evaluate the instructions before END.  Reductions keep their values, and only
   a pass over the whole program stores.  */
static void
evaluate (struct machine *m, int end)
{
  const struct morph_program *program = m->kernel->program;

  for (int i = 0; i < end; i++)
    {
      const struct morph_instruction *each = &program->instructions[i];
      double x[3] = { 0 }, value = m->values[i];

      for (int k = 0; k < 3 && each->arguments[k] >= 0; k++)
        x[k] = m->values[each->arguments[k]];
      if (each->code == MORPH_LOAD)
        value = load (m->bindings[each->detail].memory, each->dtype,
                      offset_in (m, each->detail));
      else if (each->code == MORPH_CONSTANT)
        value = load (m->scalars[each->detail].bytes, each->dtype, 0);
      else if (each->code == MORPH_APPLY)
        apply ((enum morph_op)each->detail, x, &value);
      else if (each->code == MORPH_CAST)
        value = x[0];
      else if (each->code == MORPH_STORE && end == program->length)
        store (m->bindings[each->detail].memory, each->dtype,
               offset_in (m, each->detail), x[0]);
      m->values[i] = rounded (each->dtype, value);
    }
}

static void
reduce_row (struct machine *m, int index)
{
  const struct morph_program *program = m->kernel->program;
  const struct morph_instruction *each = &program->instructions[index];
  double x[3] = { 0 };

  evaluate (m, index);
  x[0] = m->values[each->arguments[0]];
  while (advance (m, program->reduced))
    {
      evaluate (m, index);
      x[1] = m->values[each->arguments[0]];
      apply (folding_op (each->detail), x, &x[0]);
    }
  m->values[index] = x[0];
}

static enum morph_answer
toy_run (const void *prepared, const struct morph_binding *bindings,
         const struct morph_scalar *scalars, struct morph_run *run)
{
  (void)prepared;
  const struct morph_kernel *kernel = morph_run_kernel (run);
  const struct morph_program *program = kernel->program;
  size_t size = (size_t)program->length * sizeof (double);
  struct machine m = { .kernel = kernel,
                       .bindings = bindings,
                       .scalars = scalars,
                       .values = morph_run_allocate (run, size),
                       .run = run };

  if (!m.values)
    return MORPH_REFUSED;
  memset (m.values, 0, size);
  do
    {
      for (int i = 0; i < program->length; i++)
        if (program->instructions[i].code == MORPH_REDUCE)
          reduce_row (&m, i);
      do
        evaluate (&m, program->length);
      while (advance (&m, program->reduced));
    }
  while (advance (&m, ~program->reduced));
  return MORPH_DONE;
}

/* A kernel has ended by the time that toy_run returns.  */
static enum morph_answer
toy_wait (int device, struct morph_run *run)
{
  (void)device, (void)run;
  return MORPH_DONE;
}

const struct morph_kernel_set morph_kernel_set
    = { .version = MORPH_KERNEL_SET_VERSION,
        .name = "toy",
        .open = toy_open,
        .device_name = toy_device_name,
        .capacity = toy_capacity,
        .allocate = toy_allocate,
        .release = toy_release,
        .copy = toy_copy,
        .prepare = toy_prepare,
        .discard = toy_discard,
        .run = toy_run,
        .wait = toy_wait };
