/* The CPU kernel set, and how a kernel joins it.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_KERNEL_H
#define MORPH_CPU_KERNEL_H

#include "core/dtype.h"
#include "core/layout.h"
#include "core/threads.h"

extern const struct morph_kernel_set cpu_kernel_set;

struct fused;

/* One run of a kernel.  Inputs have any strides and may be empty; outputs are
   contiguous and not cleared.  A kernel is not run if all outputs are empty. */
struct cpu_call
{
  const struct morph_kernel *kernel;
  const struct morph_binding *bindings;
  const struct morph_scalar *scalars;
  const void *state;           /* What the kernel's `prepare' made.  */
  const struct fused *program; /* Its prologue or epilogue, or null.  */
  bool is_fitted;              /* Those were made for this run's sizes.  */
  struct morph_run *run;
};

/* The address of the first element of operand number INDEX, which is not
   packed.  */
static inline void *
cpu_operand (const struct cpu_call *call, int index)
{
  const struct morph_binding *binding = &call->bindings[index];
  int64_t size = (int64_t)dtype_size (call->kernel->layouts[index].dtype);
  return (char *)binding->memory + binding->offset * size;
}

struct cpu_kernel
{
  const char *name;
  enum morph_answer (*run) (const struct cpu_call *call);
  /* Optional: decline KERNEL, or set *STATE, which runs must only read, to
     memory from cpu_allocate_state.  If KERNEL's sizes change, each run does
     this for itself.  */
  enum morph_answer (*prepare) (const struct morph_kernel *kernel, void **state,
                                struct morph_run *run);
  /* Optional: release a state that was made in some other way.  */
  void (*discard) (void *state);
  /* It can be given narrow operands; otherwise they are declined.  */
  bool takes_narrow;
  struct cpu_kernel *next;
};

/* Return SIZE bytes, not cleared, for a state; or refuse and return null.  */
void *cpu_allocate_state (size_t size, struct morph_run *run);

/* The program of a kernel that the set has prepared, or null.  */
struct fused *cpu_program (const void *prepared);

void cpu_register_kernel (struct cpu_kernel *kernel);

/* Add a kernel to the set when the library loads:
     CPU_KERNEL (sort, .name = "sort", .run = run_sort)  */
#define CPU_KERNEL(identifier, ...)                                            \
  __attribute__ ((constructor)) static void register_##identifier (void)       \
  {                                                                            \
    static struct cpu_kernel definition = { __VA_ARGS__ };                     \
    cpu_register_kernel (&definition);                                         \
  }

/* A kernel's prologue or epilogue, ready to run.  */
struct attached;

/* Make CALL's program, which is not null, ready for WORKERS workers.  Returns
   null if the run is refused.  */
struct attached *attached_begin (const struct cpu_call *call, int workers);

/* Run the program for COUNT elements of the kernel's first output, from
   row-major position FIRST.  A prologue computes those elements of the first
   input, which is then contiguous and in the output's own memory.  An epilogue
   consumes those elements of the output, which must be final, and may overwrite
   them.  A kernel does this exactly once for each element, while it is in the
   cache.  */
void attached_run (struct attached *attached, int worker, int64_t first,
                   int64_t count);

#endif
