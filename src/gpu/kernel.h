/* The kernel sets of GPUs, and how a kernel joins them.  They differ only in
   their drivers; see gpu/driver.h.

   A kernel is a C file with GPU_KERNEL, and a file in
   gpu/kernels. Its `prepare' writes a source: definitions of what is fixed at
   build time, such as dtypes, and then an #include of that file.  Its `run'
   passes the rest as arguments, so that other shapes need no other build.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GPU_KERNEL_H
#define MORPH_GPU_KERNEL_H

#include "core/dtype.h"
#include "core/layout.h"
#include "generate/text.h"
#include "generate/types.h"
#include "gpu/faults.h"

/* One run of a kernel.  Inputs have any strides and may be empty; outputs are
   contiguous and not cleared.  A kernel is not run if all outputs are empty. */
struct gpu_call
{
  const struct morph_kernel *kernel;
  const struct morph_binding *bindings;
  const struct morph_scalar *scalars;
  const struct text *source; /* What the kernel's `prepare' made.  */
  const void *state;
  struct gpu_device *device;
  struct morph_run *run;
  /* Set if the driver cannot run SOURCE in work-groups of DEVICE's size.  The
     call then fails without a reason, and is made again with smaller ones.  */
  bool *too_large;
};

struct gpu_kernel
{
  const char *name;
  /* Decline KERNEL, or write its SOURCE.  *STATE may be set to memory from
     malloc, which runs must only read; refusing means that there was none.
     The set has already declined dtypes that DEVICE lacks.  */
  enum morph_answer (*prepare) (const struct gpu_device *device,
                                const struct morph_kernel *kernel,
                                struct text *source, void **state);
  enum morph_answer (*run) (const struct gpu_call *call);
  /* Optional: whether to decline KERNEL because another form is quicker.  */
  bool (*is_slow) (const struct gpu_device *device,
                   const struct morph_kernel *kernel);
  /* Sizes may change from run to run.  If the source or a decline depends on
     them, VARIANT numbers the cases, and each is prepared when it is first met.
     If the state does, FIT gives CALL one for its sizes in place of the one
     that it has, or returns false if that one's source does not serve.  */
  int (*variant) (const struct gpu_device *device,
                  const struct morph_kernel *kernel);
  bool (*fit) (struct gpu_call *call);
  /* Whether the set is to run the kernel's program after it.  Otherwise a
     kernel with a program is declined, and is asked for again without.  */
  bool has_epilogue;
  /* Whether its inputs may have narrow dtypes.  */
  bool takes_narrow;
  struct gpu_kernel *next;
};

/* It also runs the epilogues of the others.  */
extern const struct gpu_kernel gpu_fused;

void gpu_register_kernel (struct gpu_kernel *kernel);

/* Add a kernel to the set when the library loads:
     GPU_KERNEL (sort, .name = "sort", .prepare = ..., .run = ...)  */
#define GPU_KERNEL(identifier, ...)                                            \
  __attribute__ ((constructor)) static void register_##identifier (void)       \
  {                                                                            \
    static struct gpu_kernel definition = { __VA_ARGS__ };                     \
    gpu_register_kernel (&definition);                                         \
  }

/* Launching.  Start with { .call = call }, pass the arguments in order, and
   enqueue.  If passing one fails, the run is refused, and so is enqueueing.  */

struct gpu_argument
{
  size_t size;
  /* Unless null, the bytes of a table, which must last until it is queued.  */
  const void *table;
  struct morph_scalar value;
};

struct gpu_launch
{
  const struct gpu_call *call;
  bool failed;
  int count;
  struct gpu_argument arguments[GPU_MOST_ARGUMENTS];
};

/* A value of SIZE bytes, at most 16.  */
void gpu_pass (struct gpu_launch *launch, const void *value, size_t size);

/* A `long'; and COUNT of them, each for a parameter of its own.  */
void gpu_pass_integer (struct gpu_launch *launch, int64_t value);
void gpu_pass_integers (struct gpu_launch *launch, const int64_t *values,
                        size_t count);

/* A pointer to global MEMORY, such as morph_run_allocate_device's; or null.  */
void gpu_pass_memory (struct gpu_launch *launch, void *memory);

/* BINDING, whose memory may be null, or that of operand number INDEX; for the
   parameters OPERAND (type, name).  */
void gpu_pass_binding (struct gpu_launch *launch, struct morph_binding binding);
void gpu_pass_operand (struct gpu_launch *launch, int index);

/* COUNT integers, above 0, for a parameter `TABLE name'.  Equal tables are sent
   to the device only once.  */
void gpu_pass_table (struct gpu_launch *launch, const int64_t *integers,
                     int count);

/* For the parameters FAULTS, with which the kernel may call `fault'.  */
void gpu_pass_faults (struct gpu_launch *launch, fault_reporter report);

/* Queue GROUPS work-groups, perhaps none, of the kernel NAME in the call's
   source, which is built on first use.  LAUNCH may be enqueued again.  */
enum morph_answer gpu_enqueue (const struct gpu_launch *launch,
                               const char *name, int64_t groups);

/* Likewise, the fewest groups that have at least COUNT work-items.  */
enum morph_answer gpu_enqueue_items (const struct gpu_launch *launch,
                                     const char *name, int64_t count);

#endif
