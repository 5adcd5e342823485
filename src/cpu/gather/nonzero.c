/* The kernel "nonzero".  Its input is a contiguous bool vector, and its output
   gets the positions of the true elements, which it has room for exactly.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/kernel.h"

#include <string.h>

enum
{
  TASK_LENGTH = 1 << 17
};

struct nonzero_job
{
  const uint8_t *mask;
  int64_t length;
  int64_t *positions;
  int64_t *starts; /* Where each task's positions go, and where they end.  */
};

static void
count_task (void *data, int64_t index, int worker)
{
  const struct nonzero_job *job = data;
  const uint8_t *mask = job->mask + index * TASK_LENGTH;
  int64_t length = min64 (TASK_LENGTH, job->length - index * TASK_LENGTH);
  int64_t count = 0;
  int64_t i = 0;

  (void)worker;
  for (; i + 8 <= length; i += 8)
    {
      const uint64_t ones = 0x0101010101010101;
      const uint64_t low = 0x7f * ones;
      uint64_t word;

      /* The top bit of each byte that is not 0, moved down and summed.  */
      memcpy (&word, mask + i, sizeof word);
      count += (int64_t)(((((word & low) + low) | word) >> 7 & ones) * ones
                         >> 56);
    }
  for (; i < length; i++)
    count += mask[i] != 0;
  job->starts[index + 1] = count;
}

static void
list_task (void *data, int64_t index, int worker)
{
  const struct nonzero_job *job = data;
  const uint8_t *mask = job->mask;
  int64_t end = min64 ((index + 1) * TASK_LENGTH, job->length);
  int64_t *next = job->positions + job->starts[index];
  const int64_t *limit = job->positions + job->starts[index + 1];

  (void)worker;
  for (int64_t i = index * TASK_LENGTH; i < end && next < limit; i++)
    {
      *next = i;
      next += mask[i] != 0;
    }
}

static enum morph_answer
run_nonzero (const struct cpu_call *call)
{
  struct nonzero_job job = { .mask = cpu_operand (call, 0),
                             .length = call->kernel->layouts[0].shape[0],
                             .positions = cpu_operand (call, 1) };
  int64_t tasks = ceiling_quotient (job.length, TASK_LENGTH);

  job.starts = morph_run_allocate (call->run,
                                   (size_t)(tasks + 1) * sizeof *job.starts);
  if (!job.starts
      || parallel_for (call->run, tasks, count_task, &job) != MORPH_DONE)
    return MORPH_REFUSED;
  job.starts[0] = 0;
  for (int64_t i = 0; i < tasks; i++)
    job.starts[i + 1] += job.starts[i];
  if (job.starts[tasks] != call->kernel->layouts[1].shape[0])
    return morph_refuse (call->run, MORPH_ERROR_VALUE,
                         "a mask has changed since it was counted\n"
                         "hint: do not write to memory that an array shares");
  return parallel_for (call->run, tasks, list_task, &job);
}

CPU_KERNEL (nonzero, .name = "nonzero", .run = run_nonzero)
