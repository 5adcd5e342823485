/* Errands: long work that cannot be stopped, done so that it can be abandoned.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "lapack/errand.h"

#include "core/pool.h"
#include "core/threads.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

/* A caller that has been in a poll for this long is taken to be gone.  */
static const double patience_seconds = 1;

static const double poll_seconds = 10e-3;

/* OpenBLAS's threaded LU recurses with large frames.  */
static const size_t stack_size = 64 << 20;

/* An errand as its thread, which owns this, sees it.  */
struct keeper
{
  struct keeper *next;
  uint64_t ticket;
  void *memory;                /* Null once the caller has ended the errand.  */
  void (*work) (void *memory); /* Not null until it is done.  */
  bool working;
  double away_since; /* When the caller's poll began, or 0.  */
};

/* The lock guards all of these, and the keepers.  */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct keeper *keepers;
static uint64_t last_ticket;
static bool exiting;

/* Return the link to the keeper of TICKET, which holds null if it is gone.  */
static struct keeper **
link_to (uint64_t ticket)
{
  struct keeper **link = &keepers;
  while (*link && (*link)->ticket != ticket)
    link = &(*link)->next;
  return link;
}

static void
wait_for_change (double seconds)
{
  double end = seconds_now () + seconds;
  struct timespec until = { .tv_sec = (time_t)end };

  until.tv_nsec = (long)(1e9 * (end - (double)until.tv_sec));
  pthread_cond_clockwait (&changed, &lock, CLOCK_MONOTONIC, &until);
}

static bool
abandoned (const struct keeper *keeper)
{
  return keeper->away_since > 0
         && seconds_now () > keeper->away_since + patience_seconds;
}

static void *
keep (void *data)
{
  struct keeper *keeper = data;

  pthread_mutex_lock (&lock);
  while (keeper->memory && !abandoned (keeper))
    if (keeper->work && !exiting)
      {
        keeper->working = true;
        pthread_mutex_unlock (&lock);
        keeper->work (keeper->memory);
        pthread_mutex_lock (&lock);
        keeper->working = false;
        keeper->work = NULL;
        pthread_cond_broadcast (&changed);
      }
    else
      wait_for_change (patience_seconds / 4);
  *link_to (keeper->ticket) = keeper->next;
  pthread_mutex_unlock (&lock);

  if (keeper->memory)
    pool_release (keeper->memory);
  free (keeper);
  return NULL;
}

static bool
start_thread (struct keeper *keeper)
{
  pthread_attr_t attributes;
  pthread_t thread;

  pthread_attr_init (&attributes);
  pthread_attr_setstacksize (&attributes, stack_size);
  pthread_attr_setdetachstate (&attributes, PTHREAD_CREATE_DETACHED);
  bool started = start_quiet_thread (&thread, &attributes, keep, keeper) == 0;
  pthread_attr_destroy (&attributes);
  return started;
}

bool
errand_begin (struct errand *errand, struct morph_run *run, size_t size,
              bool polls)
{
  struct keeper *keeper = malloc (sizeof *keeper);
  void *memory = keeper ? pool_allocate (size) : NULL;

  if (memory)
    {
      pthread_mutex_lock (&lock);
      *keeper = (struct keeper){ .next = keepers,
                                 .ticket = ++last_ticket,
                                 .memory = memory };
      *errand = (struct errand){ run, keeper->ticket, memory, polls, false };
      bool started = start_thread (keeper);
      if (started)
        keepers = keeper;
      pthread_mutex_unlock (&lock);
      if (started)
        return true;
      pool_release (memory);
      morph_refuse (run, MORPH_ERROR_MEMORY, "cannot start a thread");
    }
  else
    run_refuse_memory (run, size);
  free (keeper);
  return false;
}

/* Note when the caller left for a poll, or with 0 that it is back.  */
static void
set_away (struct errand *errand, double since)
{
  pthread_mutex_lock (&lock);
  struct keeper *keeper = *link_to (errand->ticket);
  if (keeper)
    keeper->away_since = since;
  errand->lost = !keeper;
  pthread_mutex_unlock (&lock);
}

bool
errand_poll (struct errand *errand)
{
  if (errand->polls)
    {
      set_away (errand, seconds_now ());
      morph_run_poll (errand->run);
      set_away (errand, 0);
    }
  return !errand->lost;
}

bool
errand_do (struct errand *errand, void (*work) (void *memory))
{
  pthread_mutex_lock (&lock);
  struct keeper *keeper = *link_to (errand->ticket);
  keeper->work = work;
  pthread_cond_broadcast (&changed);
  pthread_mutex_unlock (&lock);

  for (;;)
    {
      pthread_mutex_lock (&lock);
      if (keeper->work)
        wait_for_change (poll_seconds);
      bool done = !keeper->work;
      pthread_mutex_unlock (&lock);
      if (done || !errand_poll (errand))
        return done;
    }
}

void
errand_end (struct errand *errand)
{
  pthread_mutex_lock (&lock);
  struct keeper *keeper = *link_to (errand->ticket);
  if (keeper)
    keeper->memory = NULL;
  pthread_cond_broadcast (&changed);
  pthread_mutex_unlock (&lock);
  if (keeper)
    pool_release (errand->memory);
}

/* OpenBLAS unmaps its buffers at exit, under any call that is still running. */
static void
finish_work (void)
{
  pthread_mutex_lock (&lock);
  exiting = true;
  for (struct keeper *keeper = keepers; keeper;)
    if (keeper->working)
      {
        pthread_cond_wait (&changed, &lock);
        keeper = keepers;
      }
    else
      keeper = keeper->next;
  pthread_mutex_unlock (&lock);
}

/* A forked child has none of the threads.  */
static void
forget_keepers (void)
{
  pthread_mutex_init (&lock, NULL);
  pthread_cond_init (&changed, NULL);
  keepers = NULL;
}

__attribute__ ((constructor)) static void
errands_init (void)
{
  pthread_atfork (NULL, NULL, forget_keepers);
  (void)atexit (finish_work);
}
