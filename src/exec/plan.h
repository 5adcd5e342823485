/* Plans, and the executor that runs them on kernel sets.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_EXEC_PLAN_H
#define MORPH_EXEC_PLAN_H

#include "core/device.h"
#include "core/run.h"

/* A slot is the place of one of a run's arguments in its caller's frame.  */

/* The integer in SLOT; or VALUE, if SLOT is -1.  */
struct plan_number
{
  int64_t value;
  int slot;
};

enum buffer_kind
{
  BUFFER_INPUT,
  BUFFER_RESULT,
  BUFFER_SCRATCH
};

struct plan_buffer
{
  enum buffer_kind kind;
  int device;   /* Its place among the plan's.  */
  bool is_cold; /* Its memory was last used long ago.  */
  enum morph_dtype dtype;
  struct plan_number count;
  struct plan_number
      place; /* A slot; or for scratch, its first byte in the arena.  */
};

/* A run-time integer's share of an offset.  */
struct plan_term
{
  int slot;
  struct plan_number coefficient;
};

struct plan_operand
{
  int buffer; /* -1 if it is only an index.  */
  struct plan_number offset;
  int term_count;
  struct plan_term *terms;
  int64_t low, high; /* Its layout's span.  */
};

struct plan_scalar
{
  int slot;
  enum morph_dtype dtype;
};

struct plan_step
{
  /* The caller computes it.  If it has an operand, it is a check of that bool,
     and is left out where that is true.  */
  bool on_host;
  bool is_copy;  /* Of its input's bytes to its output, by the executor.  */
  bool is_sized; /* Its kernel has numbers that are known only at run time.  */
  bool takes_sizes; /* PREPARED serves whatever they are.  */
  struct device *device;
  struct morph_kernel kernel;
  struct plan_operand *operands; /* One for each of the kernel's layouts.  */
  int scalar_count;
  struct plan_scalar *scalars;
  void *prepared;
  void *control; /* Unless null, the caller runs it, and knows it by this.  */
};

struct plan_part;

struct plan
{
  /* The host comes first.  Each has an arena for scratch.  */
  int device_count;
  struct device **devices;
  struct plan_number *scratch_sizes;
  int buffer_count;
  struct plan_buffer *buffers;
  int step_count;
  struct plan_step *steps;
  struct plan_part *parts;
};

/* How a run gets at its caller's frame.  */
struct plan_frame
{
  /* The storage of an input or result; of size 0 unless it is on DEVICE.  */
  struct morph_binding (*storage) (struct plan_frame *frame, int64_t slot,
                                   const struct device *device);
  /* Or else, for each slot, that storage, whose offset is added to.  */
  struct morph_binding *storages;
  int64_t (*integer) (struct plan_frame *frame, int slot);
  void (*scalar) (struct plan_frame *frame, const struct plan_scalar *scalar,
                  struct morph_scalar *value);
  /* Like a run's poll, this need not return.  */
  void (*host_step) (struct plan_frame *frame, int step, struct morph_run *run);
  enum morph_answer (*control_step) (struct plan_frame *frame,
                                     const struct plan *plan,
                                     const struct plan_step *step,
                                     const struct morph_binding *bindings,
                                     struct morph_run *run);
  double *seconds; /* Unless null, each step's time is added to it.  */
};

static inline int64_t
plan_value (struct plan_number number, struct plan_frame *frame)
{
  return number.slot < 0 ? number.value : frame->integer (frame, number.slot);
}

/* Return an empty plan, or null.  */
struct plan *plan_create (void);

/* Return COUNT cleared items of SIZE bytes that last as long as PLAN, or null.
 */
void *plan_allocate (struct plan *plan, size_t count, size_t size);

void plan_destroy (struct plan *plan);

/* Prepare the steps of a plan that has been filled in.  Unless the answer is
   MORPH_DONE, *INDEX is the step at fault.  */
enum morph_answer plan_prepare (struct plan *plan, struct morph_run *run,
                                int *index);

/* Run a prepared plan; several threads may at once.  *INDEX is as above; or,
   if there was no room for scratch, -1 less the device's place.  Unless the
   answer is MORPH_DONE, devices may be busy until run_release.  */
enum morph_answer plan_run (const struct plan *plan, struct plan_frame *frame,
                            struct morph_run *run, int *index);

/* Like plan_run, as a part of another plan's step, and with no wait for
   devices. RUN's memory since *MARK may then be released: that moves past what
   must last as long as a transient.  */
enum morph_answer plan_run_nested (const struct plan *plan,
                                   struct plan_frame *frame,
                                   struct morph_run *run, struct run_mark *mark,
                                   int *index);

/* Run only step INDEX of a nested plan that is all on the host.  */
enum morph_answer plan_run_step (const struct plan *plan, int index,
                                 struct plan_frame *frame, void *scratch,
                                 struct morph_run *run);

/* Wait for DEVICE and discard RUN's transients since SETTLED, if there are any.
   Returns false if the run is refused.  */
bool run_discard_transients (struct morph_run *run, const struct device *device,
                             const struct run_transient *settled);

#endif
