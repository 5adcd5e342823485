/* Sharing OpenBLAS with the application, and with fork.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "blas/bracket.h"

#include <cblas.h>
#include <pthread.h>
#include <stdbool.h>

/* A fork holds the gate, so that no thread enters while it waits for those
   inside.  OpenBLAS's own handler stops its threads and would otherwise hang,
   or leave the child with a lock that nobody will release.  */
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t emptied = PTHREAD_COND_INITIALIZER;
static int inside;
static int application_threads;

/* The OpenMP build of OpenBLAS has a setting for each thread.  */
static bool
setting_is_per_thread (void)
{
  return openblas_get_parallel () == OPENBLAS_OPENMP;
}

void
blas_enter (void)
{
  pthread_mutex_lock (&gate);
  pthread_mutex_lock (&lock);
  if (inside++ == 0)
    application_threads = openblas_get_num_threads ();
  if (openblas_get_num_threads () != 1 || setting_is_per_thread ())
    openblas_set_num_threads (1);
  pthread_mutex_unlock (&lock);
  pthread_mutex_unlock (&gate);
}

void
blas_leave (void)
{
  pthread_mutex_lock (&lock);
  if (--inside == 0)
    pthread_cond_signal (&emptied);
  if (application_threads != 1 && (inside == 0 || setting_is_per_thread ()))
    openblas_set_num_threads (application_threads);
  pthread_mutex_unlock (&lock);
}

static void
before_fork (void)
{
  pthread_mutex_lock (&gate);
  pthread_mutex_lock (&lock);
  while (inside > 0)
    pthread_cond_wait (&emptied, &lock);
}

static void
after_fork (void)
{
  pthread_mutex_unlock (&lock);
  pthread_mutex_unlock (&gate);
}

/* OpenBLAS is loaded first, so its handler runs after this one.  */
__attribute__ ((constructor)) static void
bracket_init (void)
{
  pthread_atfork (before_fork, after_fork, after_fork);
}
