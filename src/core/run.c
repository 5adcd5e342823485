/* The state of one execution of a plan.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/run.h"

#include "core/device.h"
#include "core/pool.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

/* The header of a temporary from the pool; the caller's bytes follow it.  */
struct run_block
{
  _Alignas(64) struct run_block *next;
  atomic_int references;
};

void
run_init (struct morph_run *run, int threads, void (*poll) (struct morph_run *))
{
  run->threads = threads;
  run->native = NATIVE_OFF;
  run->in_loop = false;
  run->loop_heat = 0;
  run->poll = poll;
  atomic_init (&run->failed, false);
  run->instruction = -1;
  run->position = run->failed_position = -1;
  run->device = NULL;
  run->busy_count = 0;
  run->device_blocks = NULL;
  run->kernel = NULL;
  run->transients = NULL;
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

enum morph_answer
morph_refuse_at (struct morph_run *run, int position, int instruction,
                 enum morph_error kind, const char *format, ...)
{
  if (!atomic_exchange (&run->failed, true))
    {
      va_list arguments;
      va_start (arguments, format);
      run->error = kind;
      run->failed_position = position;
      run->instruction = instruction;
      (void)vsnprintf (run->reason, sizeof run->reason, format, arguments);
      va_end (arguments);
    }
  return MORPH_REFUSED;
}

int
morph_run_position (const struct morph_run *run)
{
  return run->position;
}

void
morph_run_take_sizes (struct morph_run *run)
{
  run->takes_sizes = true;
}

const struct morph_kernel *
morph_run_kernel (const struct morph_run *run)
{
  return run->kernel;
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
  return run_allocate_counted (run, size);
}

void *
run_allocate_counted (struct morph_run *run, size_t size)
{
  struct run_block *block
      = size > SIZE_MAX / 2 ? NULL : pool_allocate (sizeof *block + size);
  if (!block)
    {
      run_refuse_memory (run, size);
      return NULL;
    }
  block->next = run->blocks;
  atomic_init (&block->references, 1);
  run->blocks = block;
  return block + 1;
}

void
run_add_reference (void *memory)
{
  ((struct run_block *)memory - 1)->references++;
}

void
run_drop_reference (void *memory)
{
  struct run_block *block = (struct run_block *)memory - 1;

  if (--block->references == 0)
    pool_release (block);
}

void *
morph_run_allocate_device (struct morph_run *run, size_t size)
{
  if (!run->device || run->device->is_host)
    return morph_run_allocate (run, size);

  struct device_block *block = device_allocate (run->device, size);
  if (!block)
    {
      morph_refuse (run, MORPH_ERROR_MEMORY,
                    "cannot allocate %zu bytes (%.3g GB) on the device %s %d",
                    size, (double)size * 1e-9, run->device->set->name,
                    run->device->index);
      return NULL;
    }
  block->next = run->device_blocks;
  run->device_blocks = block;
  return block->memory;
}

void
run_release_to (struct morph_run *run, struct run_mark mark)
{
  while (run->device_blocks != mark.device_blocks)
    {
      struct device_block *block = run->device_blocks;
      run->device_blocks = block->next;
      device_release (block);
    }
  while (run->blocks != mark.blocks)
    {
      struct run_block *block = run->blocks;
      run->blocks = block->next;
      run_drop_reference (block + 1);
    }
  run->arena_used = mark.arena_used;
}

void
run_release (struct morph_run *run)
{
  if (run->busy_count > 0)
    run->poll = NULL;
  while (run->busy_count > 0)
    device_wait (run->busy[--run->busy_count], run);
  for (; run->transients; run->transients = run->transients->next)
    run->transients->discard (run->transients->prepared);
  run_release_to (run, (struct run_mark){ NULL, NULL, 0 });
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
