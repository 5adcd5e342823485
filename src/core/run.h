/* The state of one execution of a plan: its threads, its temporary memory and
   the reason why it failed.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CORE_RUN_H
#define MORPH_CORE_RUN_H

#include <guile-morph/kernel-set.h>
#include <stdatomic.h>
#include <stdbool.h>

enum
{
  RUN_ARENA_SIZE = 24576,
  RUN_REASON_SIZE = 400
};

struct device;
struct device_block;
struct run_block;

/* A kernel that was prepared for one run alone, in that run's memory.  */
struct run_transient
{
  struct run_transient *next;
  void (*discard) (void *prepared);
  void *prepared;
};

/* When kernels and loops are compiled, in the order of (morph run native).  */
enum native_mode
{
  NATIVE_OFF,
  NATIVE_AUTO, /* Once they are hot, while the interpreter goes on.  */
  NATIVE_WAIT  /* Before they run.  */
};

struct morph_run
{
  int threads;
  enum native_mode native;
  /* Whether a loop is running, and about how many nanoseconds of the loops so
     far went to what their native code would replace.  */
  bool in_loop;
  int64_t loop_heat;
  /* Called by morph_run_poll, unless null.  If it does not return, it must see
     to it that run_release is called.  */
  void (*poll) (struct morph_run *run);

  atomic_bool failed;
  enum morph_error error;
  int instruction; /* The one that failed, in a fused program; else -1.  */
  char reason[RUN_REASON_SIZE];

  /* The step in progress and its device; the step that failed, or -1 if that is
     the one in progress.  */
  int position;
  struct device *device;
  int failed_position;
  const struct morph_kernel *kernel; /* Null until a step has run.  */
  bool takes_sizes;                  /* Set by morph_run_take_sizes.  */
  /* The devices other than the host that must be waited for.  */
  int busy_count;
  struct device *const *busy;
  struct device_block *device_blocks;
  struct run_transient *transients;

  /* Small temporaries come from the arena, the others from the pool.  */
  struct run_block *blocks;
  size_t arena_used;
  _Alignas(64) char arena[RUN_ARENA_SIZE];
};

/* A point to which temporary memory can be released.  */
struct run_mark
{
  struct run_block *blocks;
  struct device_block *device_blocks;
  size_t arena_used;
};

void run_init (struct morph_run *run, int threads,
               void (*poll) (struct morph_run *));

static inline struct run_mark
run_mark (const struct morph_run *run)
{
  return (struct run_mark){ run->blocks, run->device_blocks, run->arena_used };
}

/* Like morph_run_allocate, for memory that may outlive the run.  The run holds
   one reference, and any thread may add and drop others.  */
void *run_allocate_counted (struct morph_run *run, size_t size);
void run_add_reference (void *memory);
void run_drop_reference (void *memory);

/* Release the temporaries that have been given out since MARK.  */
void run_release_to (struct morph_run *run, struct run_mark mark);

/* Wait for the busy devices, and release all the run's temporaries.  */
void run_release (struct morph_run *run);

static inline bool
run_failed (struct morph_run *run)
{
  return atomic_load_explicit (&run->failed, memory_order_relaxed);
}

/* Refuse with a value error that is the fault of a program's INSTRUCTION.  */
void run_refuse_instruction (struct morph_run *run, int instruction,
                             const char *reason);

/* Refuse with a memory error, for want of SIZE bytes.  */
enum morph_answer run_refuse_memory (struct morph_run *run, size_t size);

/* Seconds on a monotonic clock.  */
double seconds_now (void);

#endif
