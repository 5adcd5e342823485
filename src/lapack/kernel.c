/* The kernels of linear algebra, one for each routine.

   Inputs: A, which is not empty, and for a solve B, with the same batch axes.
   Integers: upper, unit diagonal, full.  Real: rcond.  Short problems are tasks
   of the thread pool.  Long ones are errands, since LAPACK cannot be
   interrupted.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "blas/bracket.h"
#include "lapack/batch.h"
#include "lapack/complaints.h"

#include <cblas.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const double task_effort = 5e6;
static const double long_effort = 2e8;

static const struct routine *const routines[] = { &cholesky_routine,
                                                  &lu_routine,
                                                  &qr_routine,
                                                  &determinant_routine,
                                                  &solve_routine,
                                                  &triangular_routine,
                                                  &least_squares_routine,
                                                  &svd_routine,
                                                  &eigh_routine,
                                                  &eig_routine };

static const char *const failures[OUTCOME_COUNT]
    = { [A_NOT_FINITE] = "has an element that is infinite or NaN",
        [B_NOT_FINITE] = "has a right-hand side that is infinite or NaN",
        [SINGULAR]
        = "is singular\nhint: morph-lstsq and morph-pinv accept that",
        [INDEFINITE] = "is not positive definite",
        [NOT_CONVERGED] = "defeats the algorithm, which does not converge" };

/* Refuse CALL, whose problem number INDEX ended in OUTCOME.  */
static enum morph_answer
refuse_problem (const struct cpu_call *call, int64_t index,
                enum outcome outcome)
{
  const struct batch *batch = call->state;
  const int64_t *shape = call->kernel->layouts[0].shape;
  char place[MORPH_MAX_RANK * 21];
  int length = 0;

  if (batch->rank == 0)
    return morph_refuse (call->run, MORPH_ERROR_VALUE, "the matrix %s",
                         failures[outcome]);
  for (int axis = 0; axis < batch->rank; axis++)
    {
      int64_t inner
          = extents_product (shape + axis + 1, batch->rank - axis - 1);
      length += snprintf (place + length, sizeof place - length, " %" PRId64,
                          index / inner % shape[axis]);
    }
  return morph_refuse (call->run, MORPH_ERROR_VALUE,
                       "matrix (%s) of the batch %s", place + 1,
                       failures[outcome]);
}

static enum outcome
solve_quietly (const struct routine *routine, const struct problem *p)
{
  complaints_begin ();
  enum outcome outcome = routine->solve (p);
  return complaints_end () ? NOT_CONVERGED : outcome;
}

/* Short problems.  */

struct sweep
{
  const struct cpu_call *call;
  char *memory;
  int64_t per_task;
  /* The least of index * OUTCOME_COUNT + outcome among the failures, so that
     the message does not depend on the threads.  */
  _Atomic int64_t failure;
};

static void
note_failure (struct sweep *sweep, int64_t failure)
{
  int64_t known = atomic_load (&sweep->failure);
  while (failure < known
         && !atomic_compare_exchange_weak (&sweep->failure, &known, failure))
    continue;
}

static void
solve_some (void *data, int64_t task, int worker)
{
  struct sweep *sweep = data;
  const struct cpu_call *call = sweep->call;
  const struct batch *batch = call->state;
  int64_t first = task * sweep->per_task;
  int64_t end = min64 (first + sweep->per_task, batch->count);

  if (first * OUTCOME_COUNT > atomic_load (&sweep->failure))
    return;
  struct problem p = batch_problem (batch, call->kernel,
                                    sweep->memory + worker * batch->room);
  blas_enter ();
  for (int64_t index = first; index < end; index++)
    {
      enum outcome outcome = batch_load (call, index, &p, NULL);
      if (outcome == SOLVED)
        outcome = solve_quietly (batch->routine, &p);
      if (outcome != SOLVED)
        {
          note_failure (sweep, index * OUTCOME_COUNT + outcome);
          break;
        }
      batch_store (call, index, &p, NULL);
    }
  blas_leave ();
}

static enum morph_answer
run_short (const struct cpu_call *call)
{
  const struct batch *batch = call->state;
  struct sweep sweep
      = { .call = call,
          .per_task = max64 ((int64_t)(task_effort / batch->effort), 1),
          .failure = INT64_MAX };
  int64_t tasks = ceiling_quotient (batch->count, sweep.per_task);

  sweep.memory = morph_run_allocate (
      call->run, (size_t)(parallel_workers (call->run, tasks) * batch->room));
  if (!sweep.memory
      || parallel_for (call->run, tasks, solve_some, &sweep) != MORPH_DONE)
    return MORPH_REFUSED;
  if (sweep.failure == INT64_MAX)
    return MORPH_DONE;
  return refuse_problem (call, sweep.failure / OUTCOME_COUNT,
                         sweep.failure % OUTCOME_COUNT);
}

/* Long problems.  */

/* The problems that an errand solves at once.  This opens its memory, and
   refers to nothing else that could be freed.  */
struct round
{
  const struct routine *routine;
  int count;
  int blas_threads; /* For each problem.  */
  struct
  {
    struct problem problem;
    enum outcome outcome;
  } lanes[];
};

static void
solve_lane (void *data, int64_t lane, int worker)
{
  /* OpenBLAS has one set of threads, which one problem at a time may use.  */
  static atomic_bool threads_taken;
  struct round *round = data;

  (void)worker;
  blas_enter ();
  bool threaded
      = round->blas_threads > 1 && !atomic_exchange (&threads_taken, true);
  if (threaded)
    openblas_set_num_threads (round->blas_threads);
  round->lanes[lane].outcome
      = solve_quietly (round->routine, &round->lanes[lane].problem);
  if (threaded)
    {
      openblas_set_num_threads (1);
      atomic_store (&threads_taken, false);
    }
  blas_leave ();
}

static void
solve_round (void *memory)
{
  struct round *round = memory;
  struct morph_run run;

  run_init (&run, round->count, NULL);
  parallel_for (&run, round->count, solve_lane, round);
}

/* Solve the problems of ERRAND's round, numbered from FIRST.  Return false if
   the run is refused or the errand lost.  */
static bool
do_round (const struct cpu_call *call, struct errand *errand, int64_t first)
{
  struct round *round = errand->memory;

  for (int i = 0; i < round->count; i++)
    {
      struct problem p = round->lanes[i].problem;
      enum outcome outcome = batch_load (call, first + i, &p, errand);
      if (errand->lost)
        return false;
      if (outcome != SOLVED)
        {
          refuse_problem (call, first + i, outcome);
          return false;
        }
    }
  if (!errand_do (errand, solve_round))
    return false;
  for (int i = 0; !errand->lost && i < round->count; i++)
    {
      struct problem p = round->lanes[i].problem;
      if (round->lanes[i].outcome != SOLVED)
        {
          refuse_problem (call, first + i, round->lanes[i].outcome);
          return false;
        }
      batch_store (call, first + i, &p, errand);
    }
  return !errand->lost;
}

/* Solve problems from *NEXT on in one errand, moving *NEXT past those that are
   done.  Without POLLS, stop after one round.  */
static void
run_errand (const struct cpu_call *call, int64_t *next, bool polls)
{
  const struct batch *batch = call->state;
  int threads = call->run->threads;
  /* A problem to each thread is quicker, if there are enough.  */
  int lanes
      = 2 * batch->count > threads ? (int)min64 (batch->count, threads) : 1;
  int threads_each = lanes == 1 ? threads : 1;
  struct round *round;
  int64_t header
      = round_up ((int64_t)(sizeof *round + lanes * sizeof *round->lanes), 64);
  struct errand errand;

  if (!errand_begin (&errand, call->run, (size_t)(header + lanes * batch->room),
                     polls))
    return;
  round = errand.memory;
  round->routine = batch->routine;
  round->blas_threads = batch->routine->uses_pool ? 1 : threads_each;
  for (int i = 0; i < lanes; i++)
    {
      round->lanes[i].problem = batch_problem (
          batch, call->kernel, (char *)round + header + i * batch->room);
      round->lanes[i].problem.pool_threads = threads_each;
    }

  do
    {
      int count = round->count = (int)min64 (lanes, batch->count - *next);
      if (!do_round (call, &errand, *next))
        break;
      *next += count;
    }
  while (polls && *next < batch->count);
  errand_end (&errand);
}

static enum morph_answer
run_long (const struct cpu_call *call)
{
  const struct batch *batch = call->state;

  /* A round that was lost is done again without polls, to be sure of it.  */
  for (int64_t next = 0, attempt = 0;
       next < batch->count && !run_failed (call->run); attempt++)
    run_errand (call, &next, attempt % 2 == 0);
  return run_failed (call->run) ? MORPH_REFUSED : MORPH_DONE;
}

static enum morph_answer
run_routine (const struct cpu_call *call)
{
  const struct batch *batch = call->state;
  return batch->effort > long_effort ? run_long (call) : run_short (call);
}

static enum morph_answer
prepare_routine (const struct morph_kernel *kernel, void **state,
                 struct morph_run *run)
{
  const struct morph_layout *a = &kernel->layouts[0];
  const struct routine *const *routine = routines;

  while (strcmp ((*routine)->name, kernel->name) != 0)
    routine++;
  if (!(*state = malloc (sizeof (struct batch))))
    return run_refuse_memory (run, sizeof (struct batch));
  if (batch_describe (*state, *routine, kernel))
    return MORPH_DONE;
  return morph_refuse (run, MORPH_ERROR_SHAPE,
                       "the problem is too large for LAPACK: with a matrix of "
                       "shape (%" PRId64 " %" PRId64 "), an operand, a result "
                       "or the workspace passes 2^31 - 1 elements",
                       a->shape[a->rank - 2], a->shape[a->rank - 1]);
}

__attribute__ ((constructor)) static void
register_routines (void)
{
  enum
  {
    COUNT = sizeof routines / sizeof (const struct routine *)
  };
  static struct cpu_kernel kernels[COUNT];

  for (int i = 0; i < COUNT; i++)
    {
      kernels[i] = (struct cpu_kernel){ .name = routines[i]->name,
                                        .run = run_routine,
                                        .prepare = prepare_routine };
      cpu_register_kernel (&kernels[i]);
    }
}
