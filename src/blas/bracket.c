/* Sharing OpenBLAS among threads, with the application, and with fork.

   Each call takes a buffer from a table.  A sequential build has no lock on
   that table, a threaded one has only so many entries, and both try for ever to
   map a buffer that is missing.  So the buffers are mapped here beforehand, and
   a caller waits until there is one for it.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "blas/bracket.h"

#include "core/layout.h"
#include "core/pool.h"
#include "core/threads.h"

#include <cblas.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* OpenBLAS exports these, but its headers leave them out.  */
void *blas_memory_alloc (int unused);
void blas_memory_free (void *buffer);

/* The OpenMP build brings these in, and obeys them on each thread apart.  */
__attribute__ ((weak)) int omp_get_max_threads (void);
__attribute__ ((weak)) void omp_set_num_threads (int count);

/* A buffer that only adds speed must leave this much address space free.  */
static const size_t headroom = 512 << 20;

/* A fork holds the gate, so that no thread enters while it waits for those
   inside.  OpenBLAS's own handler stops its threads and would otherwise hang,
   or leave the child with a lock that nobody will release.  */
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t left = PTHREAD_COND_INITIALIZER;
static int inside, most_inside;
static atomic_int buffers;  /* Mapped, and not held by OpenBLAS's threads.  */
static int wanted_buffers;  /* The most callers that have come at once.  */
static int started_threads; /* The greatest setting that OpenBLAS has had.  */
static int application_threads;
static _Thread_local int openmp_threads;
static bool is_openmp;

bool
blas_has_wide_integers (void)
{
  return strstr (openblas_get_config (), "USE64BITINT");
}

/* Whether COUNT more buffers could be mapped, and SPARE bytes besides.  */
static bool
has_room (int count, size_t spare)
{
  size_t size = (size_t)count * BLAS_BUFFER_SIZE + spare;
  void *trial = mmap (NULL, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

  return trial != MAP_FAILED && munmap (trial, size) == 0;
}

/* Have COUNT buffers, if that leaves SPARE bytes.  Nobody may be inside.  */
static bool
map_buffers (int count, size_t spare)
{
  void *held[MAX_THREADS];

  if (count <= buffers)
    return true;
  if (count > MAX_THREADS || !has_room (count - buffers, spare))
    return false;
  for (int i = 0; i < count; i++)
    held[i] = blas_memory_alloc (0);
  for (int i = 0; i < count; i++)
    blas_memory_free (held[i]);
  buffers = count;
  return true;
}

bool
blas_reserve (void)
{
  if (buffers > 0)
    return true;
  if (!has_room (1, 0))
    pool_trim (0);
  pthread_mutex_lock (&lock);
  bool reserved = map_buffers (1, 0);
  pthread_mutex_unlock (&lock);
  return reserved;
}

/* Whether one more caller may enter.  Buffers cannot be counted while others
   use them, so then ample room for the missing ones has to do.  */
static bool
has_place (void)
{
  if (inside == 0 && !map_buffers (wanted_buffers, headroom))
    wanted_buffers = buffers;
  if (inside < buffers)
    return true;
  if (inside >= most_inside)
    return false;
  wanted_buffers = (int)max64 (wanted_buffers, inside + 1);
  return has_room (inside + 1 - buffers, headroom);
}

/* Return how many of THREADS a caller gets.  OpenBLAS has one set of threads,
   and each that it starts keeps a buffer.  */
static int
grant_threads (int threads)
{
  int granted = inside > 0 ? 1 : (int)min64 (threads, most_inside);
  int added = granted - started_threads;

  if (added > 0)
    {
      if (!map_buffers (1 + added, headroom))
        return started_threads;
      buffers -= added;
      started_threads = granted;
    }
  return granted;
}

void
blas_enter (int threads)
{
  pthread_mutex_lock (&gate);
  pthread_mutex_lock (&lock);
  while (!has_place ())
    pthread_cond_wait (&left, &lock);
  threads = grant_threads (threads);
  if (is_openmp)
    {
      openmp_threads = omp_get_max_threads ();
      omp_set_num_threads (threads);
    }
  else
    {
      if (inside == 0)
        application_threads = openblas_get_num_threads ();
      if (openblas_get_num_threads () != threads)
        openblas_set_num_threads (threads);
    }
  inside++;
  pthread_mutex_unlock (&lock);
  pthread_mutex_unlock (&gate);
}

void
blas_leave (void)
{
  pthread_mutex_lock (&lock);
  inside--;
  if (is_openmp)
    omp_set_num_threads (openmp_threads);
  else if (inside == 0 && openblas_get_num_threads () != application_threads)
    openblas_set_num_threads (application_threads);
  /* Only the holder of the gate can be waiting.  */
  pthread_cond_signal (&left);
  pthread_mutex_unlock (&lock);
}

static void
before_fork (void)
{
  pthread_mutex_lock (&gate);
  pthread_mutex_lock (&lock);
  while (inside > 0)
    pthread_cond_wait (&left, &lock);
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
  /* A sequential build says SINGLE_THREADED instead.  */
  static const char key[] = "MAX_THREADS=";
  const char *limit = strstr (openblas_get_config (), key);

  most_inside = limit ? (int)strtol (limit + strlen (key), NULL, 10) : 1;
  started_threads = openblas_get_num_threads ();
  is_openmp = openblas_get_parallel () == OPENBLAS_OPENMP;
  pthread_atfork (before_fork, after_fork, after_fork);
}
