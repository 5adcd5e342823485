/* The thread pool.  The caller works too, and never waits for a worker that has
   not taken a task, so a busy core costs no more than its share.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/threads.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Waking a thread takes tens of microseconds, so waits spin this long first. */
static const double spin_seconds = 200e-6;

/* How long work goes on between polls.  */
static const double slice_seconds = 10e-3;

enum
{
  MOST_QUEUES = 16
};

/* The tasks from NEXT below END have yet to be started.  */
struct queue
{
  _Alignas(64) _Atomic int64_t next;
  int64_t end;
};

struct job
{
  struct morph_run *run;
  task_function task;
  void *data;
  int workers;
  int queue_count;
  atomic_bool pausing;
  struct queue queues[MOST_QUEUES];
};

/* A number that threads can wait on.  */
struct signal
{
  _Alignas(64) atomic_int value;
  atomic_int sleepers;
  atomic_int cpu; /* Where it was last changed.  */
};

static struct pool
{
  atomic_bool taken; /* By a caller; another one works alone meanwhile.  */
  int started;
  struct job *_Atomic job;
  struct signal generation; /* Counts the jobs posted.  */
  struct signal inside;     /* Counts the workers that may be using the job. */
} pool;

static void
forget_workers (void)
{
  pool = (struct pool){ 0 };
}

__attribute__ ((constructor)) static void
threads_init (void)
{
  pthread_atfork (NULL, NULL, forget_workers);
}

static void
relax (void)
{
#if defined __x86_64__
  __builtin_ia32_pause ();
#elif defined __aarch64__
  __asm__ volatile("yield");
#endif
}

static void
signal_add (struct signal *signal, int amount)
{
  atomic_store_explicit (&signal->cpu, sched_getcpu (), memory_order_relaxed);
  atomic_fetch_add (&signal->value, amount);
  if (atomic_load (&signal->sleepers) > 0)
    syscall (SYS_futex, &signal->value, FUTEX_WAKE_PRIVATE, INT_MAX, NULL);
}

/* Wait until SIGNAL's value is not SEEN, and return it.  To spin on the core of
   the thread that will change it would only hold that up.  */
static int
signal_wait (struct signal *signal, int seen)
{
  double deadline = seconds_now () + spin_seconds;

  for (unsigned spins = 1;; spins++)
    {
      int value = atomic_load (&signal->value);
      if (value != seen)
        return value;
      if (spins % 32 != 0
          || (seconds_now () < deadline
              && sched_getcpu () != atomic_load (&signal->cpu)))
        relax ();
      else
        {
          atomic_fetch_add (&signal->sleepers, 1);
          syscall (SYS_futex, &signal->value, FUTEX_WAIT_PRIVATE, seen, NULL);
          atomic_fetch_sub (&signal->sleepers, 1);
        }
    }
}

static bool
has_tasks (const struct queue *queue)
{
  return atomic_load (&queue->next) < queue->end;
}

/* Do JOB's tasks, those of WORKER's own queue first, until none is left or it
   pauses.  Any worker may find that the slice is over.  */
static void
work (struct job *job, int worker)
{
  double deadline = seconds_now () + slice_seconds;

  for (int k = 0; k < job->queue_count; k++)
    for (struct queue *queue = &job->queues[(worker + k) % job->queue_count];
         has_tasks (queue);)
      {
        if (atomic_load (&job->pausing) || run_failed (job->run))
          return;
        int64_t index = atomic_fetch_add (&queue->next, 1);
        if (index < queue->end)
          job->task (job->data, index, worker);
        if (seconds_now () > deadline)
          atomic_store (&job->pausing, true);
      }
}

static void *
worker_main (void *number)
{
  int worker = (int)(intptr_t)number;

  for (int seen = 0;;)
    {
      seen = signal_wait (&pool.generation, seen);
      signal_add (&pool.inside, 1);
      struct job *job = atomic_load (&pool.job);
      if (job && worker < job->workers)
        work (job, worker);
      signal_add (&pool.inside, -1);
    }
  return NULL;
}

int
start_quiet_thread (pthread_t *thread, const pthread_attr_t *attributes,
                    void *(*function) (void *), void *argument)
{
  sigset_t all, saved;
  pthread_attr_t usual;
  size_t stack_size;

  /* The kernels need more than musl's default of 128 KiB.  */
  pthread_attr_init (&usual);
  pthread_attr_getstacksize (&usual, &stack_size);
  if (stack_size < 2 << 20)
    pthread_attr_setstacksize (&usual, 2 << 20);

  sigfillset (&all);
  pthread_sigmask (SIG_SETMASK, &all, &saved);
  int error = pthread_create (thread, attributes ? attributes : &usual,
                              function, argument);
  pthread_sigmask (SIG_SETMASK, &saved, NULL);
  pthread_attr_destroy (&usual);
  return error;
}

/* Have COUNT threads beside the caller, or as many as the system allows.  */
static void
start_workers (int count)
{
  while (pool.started < count)
    {
      pthread_t thread;
      /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
      void *number = (void *)(intptr_t)(pool.started + 1);
      if (start_quiet_thread (&thread, NULL, worker_main, number) != 0)
        break;
      pthread_setname_np (thread, "morph-worker");
      pthread_detach (thread);
      pool.started++;
    }
}

bool
parallel_is_awake (void)
{
  return !atomic_load (&pool.taken) && atomic_load (&pool.generation.value) > 0
         && atomic_load (&pool.generation.sleepers) == 0;
}

static void
run_slice (struct job *job)
{
  if (job->workers == 1 || atomic_exchange (&pool.taken, true))
    {
      work (job, 0);
      return;
    }

  if (pool.started < job->workers - 1)
    start_workers (job->workers - 1);
  atomic_store (&pool.job, job);
  signal_add (&pool.generation, 1);
  work (job, 0);
  atomic_store (&pool.job, NULL);
  for (int inside = atomic_load (&pool.inside.value); inside > 0;)
    inside = signal_wait (&pool.inside, inside);
  atomic_store (&pool.taken, false);
}

/* Do COUNT tasks, dealt in runs to QUEUES queues or fewer.  */
static void
run_job (struct morph_run *run, int64_t count, task_function task, void *data,
         int queues)
{
  struct job job;

  job.run = run;
  job.task = task;
  job.data = data;
  job.workers = parallel_workers (run, count);
  job.queue_count = job.workers < queues ? job.workers : queues;
  for (int k = 0; k < job.queue_count; k++)
    {
      atomic_init (&job.queues[k].next, k > 0 ? job.queues[k - 1].end : 0);
      job.queues[k].end = count * (k + 1) / job.queue_count;
    }

  for (bool paused = count > 0; paused && !run_failed (run);)
    {
      atomic_init (&job.pausing, false);
      run_slice (&job);
      paused = atomic_load (&job.pausing);
      if (!run_failed (run))
        morph_run_poll (run);
    }
}

static inline enum morph_answer
run_tasks (struct morph_run *run, int64_t count, task_function task, void *data,
           int queues)
{
  if (count == 1)
    task (data, 0, 0);
  else
    run_job (run, count, task, data, queues);
  return run_failed (run) ? MORPH_REFUSED : MORPH_DONE;
}

enum morph_answer
parallel_for (struct morph_run *run, int64_t count, task_function task,
              void *data)
{
  return run_tasks (run, count, task, data, 1);
}

enum morph_answer
parallel_for_any_order (struct morph_run *run, int64_t count,
                        task_function task, void *data)
{
  return run_tasks (run, count, task, data, MOST_QUEUES);
}
