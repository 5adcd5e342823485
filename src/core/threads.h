/* The thread pool.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CORE_THREADS_H
#define MORPH_CORE_THREADS_H

#include "core/run.h"

#include <pthread.h>

enum
{
  MAX_THREADS = 1024
};

/* Do task number INDEX.  No two tasks run at once with the same WORKER.  A
   task fails by calling morph_refuse.  */
typedef void (*task_function) (void *data, int64_t index, int worker);

/* How many workers parallel_for may use for COUNT tasks.  */
static inline int
parallel_workers (const struct morph_run *run, int64_t count)
{
  return count < 1 ? 1 : count < run->threads ? (int)count : run->threads;
}

/* Whether the workers are spinning, and so would start a task at once.  */
bool parallel_is_awake (void);

/* Do tasks 0 to COUNT - 1, each on any worker, started in order, until one
   fails.  Between tasks this calls morph_run_poll, so it may never return, and
   a task should take from about 10 us to 20 ms.  A single task runs at once on
   the caller's thread.  Tasks must not call parallel_for or allocate from the
   run.  */
enum morph_answer parallel_for (struct morph_run *run, int64_t count,
                                task_function task, void *data);

/* Likewise, but each worker starts on a run of tasks of its own, and then helps
   the others.  So it reads memory in one long stream, and finds in its cache
   what it left there in an earlier call.  */
enum morph_answer parallel_for_any_order (struct morph_run *run, int64_t count,
                                          task_function task, void *data);

/* Like pthread_create, for a thread that leaves all signals to the
   application's.  */
int start_quiet_thread (pthread_t *thread, const pthread_attr_t *attributes,
                        void *(*function) (void *), void *argument);

#endif
