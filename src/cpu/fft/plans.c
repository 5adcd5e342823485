/* FFTW's plans, shared with other threads, the application and fork.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/fft/plans.h"

#include "config.h"

#ifdef HAVE_FFTW

#include "core/pool.h"

#include <fftw3.h>
#include <inttypes.h>
#include <pthread.h>
#include <sys/mman.h>

/* These are in FFTW's threads libraries, which only the application links.  */
#pragma weak fftw_make_planner_thread_safe
#pragma weak fftwf_make_planner_thread_safe
#pragma weak fftw_plan_with_nthreads
#pragma weak fftwf_plan_with_nthreads
#pragma weak fftw_planner_nthreads
#pragma weak fftwf_planner_nthreads

enum
{
  /* Less than this is not worth a system call.  */
  SMALLEST_PROBE = 4 << 20,
  /* Longer prime factors go to Rader's or Bluestein's method.  */
  LARGEST_DIRECT_FACTOR = 13
};

/* Only executing a plan is thread-safe.  A fork waits for this lock, so that
   the child never finds the planner half way through a change.  */
static pthread_mutex_t planner_lock = PTHREAD_MUTEX_INITIALIZER;

static void
lock_planner (void)
{
  pthread_mutex_lock (&planner_lock);
}

static void
unlock_planner (void)
{
  pthread_mutex_unlock (&planner_lock);
}

__attribute__ ((constructor)) static void
plans_init (void)
{
  pthread_atfork (lock_planner, unlock_planner, unlock_planner);
  /* FFTW's own lock is the only one that the application's calls take too.  */
  if (fftw_make_planner_thread_safe)
    fftw_make_planner_thread_safe ();
  if (fftwf_make_planner_thread_safe)
    fftwf_make_planner_thread_safe ();
}

/* A bound on what FFTW allocates to make PLAN, or to execute it once.  */
static double
working_bytes (const struct line_plan *plan)
{
  int64_t rough = plan->length;

  for (int factor = 2; factor <= LARGEST_DIRECT_FACTOR; factor++)
    while (rough % factor == 0)
      rough /= factor;
  return (2 * (double)plan->length + 8 * (double)rough)
         * (plan->single ? sizeof (fftwf_complex) : sizeof (fftw_complex));
}

/* Whether the machine, and the limits set on this process, allow BYTES more. */
static bool
has_room (double bytes)
{
  if (bytes < SMALLEST_PROBE)
    return true;
  if (bytes + (double)pool_stats ().live > (double)pool_capacity ())
    return false;

  void *probe = mmap (NULL, (size_t)bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return probe != MAP_FAILED && munmap (probe, (size_t)bytes) == 0;
}

enum morph_answer
line_plan_check_room (const struct line_plan *plan, int count,
                      struct morph_run *run)
{
  double bytes = working_bytes (plan) * count;

  if (has_room (bytes))
    return MORPH_DONE;
  pool_trim (0);
  if (has_room (bytes))
    return MORPH_DONE;
  return morph_refuse (run, MORPH_ERROR_MEMORY,
                       "there is no room for the %.3g GB that a transform of "
                       "length %" PRId64 " may work in",
                       bytes * 1e-9, plan->length);
}

/* Make FFTW plan for COUNT threads of its own, and return the previous count,
   which is 1 unless the application chose another.  */
static int
swap_planner_threads (bool single, int count)
{
  int (*get) (void) = single ? fftwf_planner_nthreads : fftw_planner_nthreads;
  int previous = get ? get () : 1;

  if (previous != count)
    (single ? fftwf_plan_with_nthreads : fftw_plan_with_nthreads) (count);
  return previous;
}

static void *
make_handle (const struct line_plan *plan)
{
  /* Estimating looks only at the arrays' addresses.  Unlike measuring, it
     gives the same plan, and so the same bits, each time.  */
  static _Alignas(64) char arrays[2][64];
  void *in = arrays[0], *out = arrays[1];
  const unsigned flags = FFTW_ESTIMATE;
  const fftw_iodim64 line = { .n = plan->length, .is = 1, .os = 1 };
  const int sign = plan->kind == FOURIER_FORWARD ? FFTW_FORWARD : FFTW_BACKWARD;

#define PLAN(name, ...)                                                        \
  (plan->single ? (void *)fftwf_##name (1, &line, 0, NULL, __VA_ARGS__)        \
                : (void *)fftw_##name (1, &line, 0, NULL, __VA_ARGS__))
  switch (plan->kind)
    {
    case FOURIER_FROM_REAL:
      return PLAN (plan_guru64_dft_r2c, in, out, flags);
    case FOURIER_TO_REAL:
      return PLAN (plan_guru64_dft_c2r, in, out, flags);
    default:
      return PLAN (plan_guru64_dft, in, out, sign, flags);
    }
#undef PLAN
}

enum morph_answer
line_plan_create (struct line_plan *plan, struct morph_run *run)
{
  if (line_plan_check_room (plan, 1, run) != MORPH_DONE)
    return MORPH_REFUSED;

  lock_planner ();
  int threads = swap_planner_threads (plan->single, 1);
  plan->handle = make_handle (plan);
  swap_planner_threads (plan->single, threads);
  unlock_planner ();

  return plan->handle ? MORPH_DONE
                      : morph_refuse (run, MORPH_ERROR_UNSUPPORTED,
                                      "FFTW has no plan for length %" PRId64,
                                      plan->length);
}

void
line_plan_destroy (struct line_plan *plan)
{
  lock_planner ();
  if (plan->single)
    fftwf_destroy_plan (plan->handle);
  else
    fftw_destroy_plan (plan->handle);
  unlock_planner ();
}

void
line_plan_execute (const struct line_plan *plan, void *in, void *out)
{
#define EXECUTE(name)                                                          \
  (plan->single ? fftwf_##name (plan->handle, in, out)                         \
                : fftw_##name (plan->handle, in, out))
  if (plan->kind == FOURIER_FROM_REAL)
    EXECUTE (execute_dft_r2c);
  else if (plan->kind == FOURIER_TO_REAL)
    EXECUTE (execute_dft_c2r);
  else
    EXECUTE (execute_dft);
#undef EXECUTE
}

#endif
