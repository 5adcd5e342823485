/* The kernel "fused" of the CPU: interpreted at first, and then native.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "native/kernel.h"

#include "generate/host/steps.h"
#include "native/units.h"

#include <stdlib.h>
#include <string.h>

enum
{
  /* Less work takes no longer than starting the kernel.  */
  LEAST_WORK = 10000,
  /* The tile of a map that needs no arrays.  */
  WIDE_TILE = 4096,
  /* At first native code takes turns with the interpreter.  It is dropped if it
     stays much slower for the most, as when it has not been vectorized.  */
  LEAST_TRIALS = 16,
  MOST_TRIALS = 128
};

struct hot_kernel
{
  struct hot_program base;
  const char *_Atomic excuse; /* Unless null, why it stays interpreted.  */
  struct unit *unit;
  struct fused native;
  atomic_bool is_ready;
  atomic_bool has_passed;
  _Atomic int64_t best[2]; /* Nanoseconds, interpreted and native.  */
  atomic_int trials;
};

static void
discard (struct hot_program *base)
{
  struct hot_kernel *hot = (struct hot_kernel *)base;

  unit_release (hot->unit);
  free ((void *)hot->native.functions);
  free (hot);
}

/* The interpreter's passes over a tile that native code merges.  */
static int
merged_passes (const struct nest *nest)
{
  const struct fused *fused = nest->fused;
  int passes = 0;

  for (int i = 0; i < fused->action_count; i++)
    {
      const struct action *action = &fused->actions[i];
      bool moves = action->code == ACTION_LOAD || action->code == ACTION_STORE;

      if (nest->roles[i].section % 2 == 0 || fused->passes == 0)
        passes += moves ? !action->dense && !action->repeats
                        : nest->roles[i].kind == ROLE_FORMULA
                              && action->code != ACTION_LINK;
    }
  return passes;
}

/* Why native code would not be faster than the interpreter, or null.  */
static const char *
futility (const struct nest *nest)
{
  const struct fused *fused = nest->fused;

  if (nest->formulas == 0)
    return "it has no arithmetic to merge";
  if (is_small_program (fused))
    return NULL;
  if (fused->geometry.transposes || fused->interleaving.last)
    return "the interpreter is better at its transposition";
  return merged_passes (nest) <= nest->passes
             ? "the interpreter makes no more passes"
             : NULL;
}

/* Write the source of HOT's program, or return why not.  */
static const char *
write_program (struct hot_kernel *hot, const struct morph_kernel *kernel,
               struct nest *nest)
{
  struct fused *native = &hot->native;
  struct host_source source = { 0 };
  struct text whole = { 0 };

  if (!nest_of_tiles (nest, kernel, native))
    return "memory has run out";
  nest->streams = true;
  const char *excuse = nest_schedule (nest);
  if (excuse || (excuse = futility (nest)))
    return excuse;
  if (nest->workspace == 0 && native->passes == 0)
    {
      geometry_widen (&native->geometry, WIDE_TILE);
      for (int axis = 0; axis < nest->rank; axis++)
        nest->is_single[axis] = native->geometry.tile[axis] == 1;
    }

  write_sections (&source, nest);
  source_finish (&source, &whole);
  native->functions = source.functions;
  native->workspace_size = source.workspace;
  native->interleaving.last = NULL;
  native->action_count = 0;
  hot->unit = unit_for (&whole);
  return hot->unit ? NULL : "memory has run out";
}

/* Return what is kept of FUSED, which is made now if need be; or null.  */
static struct hot_kernel *
hot_kernel (const struct morph_kernel *kernel, struct fused *fused)
{
  struct hot_program *known = fused->hot;
  struct hot_kernel *hot;
  struct nest nest;

  if (known || !(hot = calloc (1, sizeof *hot)))
    return (struct hot_kernel *)known;
  hot->base.discard = discard;
  memcpy (&hot->native, fused, offsetof (struct fused, other));
  hot->excuse = write_program (hot, kernel, &nest);
  nest_release (&nest);
  if (atomic_compare_exchange_strong (&fused->hot, &known, &hot->base))
    return hot;
  discard (&hot->base);
  return (struct hot_kernel *)known;
}

static void
add_heat (const struct cpu_call *call, int64_t nanoseconds)
{
  struct fused *fused = (struct fused *)call->program;

  if (!fused->hot && call->run->native != NATIVE_WAIT
      && warm_by (&fused->heat, nanoseconds) < WARM_NANOSECONDS)
    return;

  struct hot_kernel *hot = hot_kernel (call->kernel, fused);
  if (!hot || hot->excuse)
    return;

  void *entry = unit_heat (hot->unit, nanoseconds, call->run);
  if (entry)
    {
      hot->native.native = (sections_function)entry;
      hot->is_ready = true;
    }
}

/* Like fused_run, and set *NANOSECONDS to what it took.  */
static enum morph_answer
run_timed (const struct cpu_call *call, int64_t *nanoseconds)
{
  double start = seconds_now ();
  enum morph_answer answer = fused_run (call);

  *nanoseconds = (int64_t)((seconds_now () - start) * 1e9);
  return answer;
}

static enum morph_answer
run_native (const struct cpu_call *call, struct hot_kernel *hot)
{
  struct cpu_call native = *call;

  native.program = &hot->native;
  if (hot->has_passed || call->run->native == NATIVE_WAIT)
    return fused_run (&native);

  int trial = atomic_fetch_add (&hot->trials, 1);
  int64_t time;
  enum morph_answer answer = run_timed (trial % 2 ? &native : call, &time);
  _Atomic int64_t *best = &hot->best[trial % 2];
  *best = trial < 2 ? time : min64 (time, *best);
  if (trial >= LEAST_TRIALS && 2 * hot->best[1] < 3 * hot->best[0])
    hot->has_passed = true;
  else if (trial > MOST_TRIALS)
    hot->excuse = "the interpreter has proved faster";
  return answer;
}

static enum morph_answer
run_fused (const struct cpu_call *call)
{
  const struct fused *fused = call->program;
  struct morph_run *run = call->run;
  double work = (double)fused->cost * (double)fused_points (fused);

  if (run->native == NATIVE_OFF)
    return fused_run (call);
  if (run->in_loop && is_small_program (fused))
    {
      run->loop_heat += (int64_t)work / WORK_A_NANOSECOND;
      return fused_run (call);
    }
  if (call->is_fitted)
    return fused_run (call);
  if (run->native == NATIVE_WAIT)
    add_heat (call, 0);

  struct hot_kernel *hot = (struct hot_kernel *)fused->hot;
  if (hot && hot->is_ready && !hot->excuse)
    return run_native (call, hot);
  if (work < LEAST_WORK
      || (hot && (hot->excuse || unit_has_failed (hot->unit))))
    return fused_run (call);

  int64_t time;
  enum morph_answer answer = run_timed (call, &time);
  if (answer == MORPH_DONE)
    add_heat (call, time);
  return answer;
}

CPU_KERNEL (fused, .name = "fused", .run = run_fused)

const char *
fused_excuse (const struct morph_kernel *kernel, struct fused *fused)
{
  const struct hot_kernel *hot = hot_kernel (kernel, fused);

  return !hot          ? "memory has run out"
         : hot->excuse ? hot->excuse
                       : unit_excuse (hot->unit);
}
