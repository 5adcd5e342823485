/* The state of one execution of a plan.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/run.h"

#include "core/pool.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

/* The header of a temporary from the pool; the caller's bytes follow it.  */
struct run_block
{
  _Alignas(64) struct run_block *next;
};

void
run_init (struct morph_run *run, int threads, void (*poll) (struct morph_run *))
{
  run->threads = threads;
  run->poll = poll;
  atomic_init (&run->failed, false);
  run->instruction = -1;
  run->blocks = NULL;
  run->arena_used = 0;
}

enum morph_answer
morph_refuse (struct morph_run *run, enum morph_error kind, const char *format,
              ...)
{
  if (!atomic_exchange (&run->failed, true))
    {
      va_list arguments;
      va_start (arguments, format);
      run->error = kind;
      (void)vsnprintf (run->reason, sizeof run->reason, format, arguments);
      va_end (arguments);
    }
  return MORPH_REFUSED;
}

void
run_refuse_instruction (struct morph_run *run, int instruction,
                        const char *reason)
{
  if (!atomic_exchange (&run->failed, true))
    {
      run->error = MORPH_ERROR_VALUE;
      run->instruction = instruction;
      (void)snprintf (run->reason, sizeof run->reason, "%s", reason);
    }
}

enum morph_answer
run_refuse_memory (struct morph_run *run, size_t size)
{
  return morph_refuse (run, MORPH_ERROR_MEMORY,
                       "cannot allocate %zu bytes (%.3g GB)", size,
                       (double)size * 1e-9);
}

void *
morph_run_allocate (struct morph_run *run, size_t size)
{
  if (size < RUN_ARENA_SIZE - run->arena_used && !pool_is_plain ())
    {
      void *memory = run->arena + run->arena_used;
      run->arena_used += (size + 63) & ~(size_t)63;
      return memory;
    }

  struct run_block *block
      = size > SIZE_MAX / 2 ? NULL : pool_allocate (sizeof *block + size);
  if (!block)
    {
      run_refuse_memory (run, size);
      return NULL;
    }
  block->next = run->blocks;
  run->blocks = block;
  return block + 1;
}

void
run_release_to (struct morph_run *run, struct run_mark mark)
{
  while (run->blocks != mark.blocks)
    {
      struct run_block *block = run->blocks;
      run->blocks = block->next;
      pool_release (block);
    }
  run->arena_used = mark.arena_used;
}

void
run_release (struct morph_run *run)
{
  run_release_to (run, (struct run_mark){ NULL, 0 });
}

void
morph_run_poll (struct morph_run *run)
{
  if (run->poll)
    run->poll (run);
}

double
seconds_now (void)
{
  struct timespec now;
  clock_gettime (CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
