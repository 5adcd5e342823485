/* Background calls.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/lapack/background.h"

#include "core/threads.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static const double poll_seconds = 10e-3;

/* OpenBLAS's threaded LU recurses with large frames.  */
static const size_t stack_size = 64 << 20;

/* The lock guards these, and each call's `done'.  */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed;
static int working;
static bool exiting;

static void *
thread_main (void *data)
{
  struct background_call *call = data;

  pthread_mutex_lock (&lock);
  while (exiting)
    pthread_cond_wait (&changed, &lock);
  working++;
  pthread_mutex_unlock (&lock);

  call->work (call);

  pthread_mutex_lock (&lock);
  working--;
  call->done = true;
  run_drop_reference (call);
  pthread_cond_broadcast (&changed);
  pthread_mutex_unlock (&lock);
  return NULL;
}

static bool
start_thread (struct background_call *call)
{
  pthread_attr_t attributes;
  pthread_t thread;

  pthread_attr_init (&attributes);
  pthread_attr_setstacksize (&attributes, stack_size);
  pthread_attr_setdetachstate (&attributes, PTHREAD_CREATE_DETACHED);
  int error = start_quiet_thread (&thread, &attributes, thread_main, call);
  pthread_attr_destroy (&attributes);
  return error == 0;
}

/* Return whether CALL is done, after waiting for that until the next poll.  */
static bool
wait_for (const struct background_call *call)
{
  double end = seconds_now () + poll_seconds;
  struct timespec until = { .tv_sec = (time_t)end };

  until.tv_nsec = (long)(1e9 * (end - (double)until.tv_sec));
  pthread_mutex_lock (&lock);
  if (!call->done)
    pthread_cond_timedwait (&changed, &lock, &until);
  bool done = call->done;
  pthread_mutex_unlock (&lock);
  return done;
}

bool
background_call (struct background_call *call, struct morph_run *run)
{
  pid_t process = getpid ();

  call->done = false;
  run_add_reference (call);
  if (!start_thread (call))
    morph_refuse (run, MORPH_ERROR_MEMORY, "cannot start a thread");
  else
    while (!wait_for (call) && getpid () == process)
      morph_run_poll (run);
  /* If the work is not done, there is no thread to drop its reference.  */
  if (!call->done)
    run_drop_reference (call);
  return call->done;
}

/* OpenBLAS unmaps its buffers at exit, under any call that is still running. */
static void
finish_work (void)
{
  pthread_mutex_lock (&lock);
  exiting = true;
  while (working > 0)
    pthread_cond_wait (&changed, &lock);
  pthread_mutex_unlock (&lock);
}

/* Start with no threads, as a forked child does too.  */
static void
forget_threads (void)
{
  pthread_condattr_t attributes;

  pthread_mutex_init (&lock, NULL);
  pthread_condattr_init (&attributes);
  pthread_condattr_setclock (&attributes, CLOCK_MONOTONIC);
  pthread_cond_init (&changed, &attributes);
  pthread_condattr_destroy (&attributes);
  working = 0;
}

__attribute__ ((constructor)) static void
background_init (void)
{
  forget_threads ();
  pthread_atfork (NULL, NULL, forget_threads);
  (void)atexit (finish_work);
}
