/* The kernels of linear algebra, one for each routine.

   Inputs: A, which is not empty, and for a solve B, with the same batch axes.
   Integers: upper, unit diagonal, full, lenient.  Real: rcond.  Short problems
   are tasks of the thread pool.  Long ones are background calls, since LAPACK
   cannot be interrupted.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "blas/bracket.h"
#include "cpu/lapack/background.h"
#include "cpu/lapack/batch.h"
#include "cpu/lapack/xerbla.h"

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
  xerbla_trap_begin ();
  enum outcome outcome = routine->solve (p);
  return xerbla_trap_end () ? NOT_CONVERGED : outcome;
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
  if (!p.without_blas)
    blas_enter (1);
  for (int64_t index = first; index < end; index++)
    {
      enum outcome outcome = batch_load (call, index, &p, false);
      if (outcome == SOLVED)
        outcome = solve_quietly (batch->routine, &p);
      if (batch_excuse (call, &p, outcome) != SOLVED)
        {
          note_failure (sweep, index * OUTCOME_COUNT + outcome);
          break;
        }
      batch_store (call, index, &p, false);
    }
  if (!p.without_blas)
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

/* The problems that a background call solves at once.  This opens its memory,
   and refers to nothing else that could be freed.  */
struct round
{
  struct background_call call;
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
  struct round *round = data;
  const struct problem *p = &round->lanes[lane].problem;

  (void)worker;
  if (round->lanes[lane].outcome != SOLVED)
    return;
  if (p->pool_threads == 1)
    blas_enter (round->blas_threads);
  round->lanes[lane].outcome = solve_quietly (round->routine, p);
  if (p->pool_threads == 1)
    blas_leave ();
}

static void
solve_round (struct background_call *call)
{
  struct round *round = (struct round *)call;
  struct morph_run run;

  run_init (&run, round->count, NULL);
  parallel_for (&run, round->count, solve_lane, round);
}

/* Solve ROUND's problems, numbered from FIRST, or refuse the run.  */
static void
do_round (const struct cpu_call *call, struct round *round, int64_t first)
{
  const struct batch *batch = call->state;

  do
    for (int i = 0; i < round->count; i++)
      {
        enum outcome outcome
            = batch_load (call, first + i, &round->lanes[i].problem, true);
        round->lanes[i].outcome = outcome;
        if (outcome != SOLVED && !batch->lenient)
          {
            refuse_problem (call, first + i, outcome);
            return;
          }
      }
  while (!background_call (&round->call, call->run) && !run_failed (call->run));

  for (int i = 0; i < round->count && !run_failed (call->run); i++)
    if (batch_excuse (call, &round->lanes[i].problem, round->lanes[i].outcome)
        == SOLVED)
      batch_store (call, first + i, &round->lanes[i].problem, true);
    else
      refuse_problem (call, first + i, round->lanes[i].outcome);
}

static enum morph_answer
run_long (const struct cpu_call *call)
{
  const struct batch *batch = call->state;
  bool uses_pool = batch->routine->uses_pool;
  int threads = call->run->threads;
  /* A problem to each thread is quicker, if there are enough.  */
  int lanes
      = 2 * batch->count > threads ? (int)min64 (batch->count, threads) : 1;
  int threads_each = lanes == 1 ? threads : 1;
  struct round *round;
  int64_t header
      = round_up ((int64_t)(sizeof *round + lanes * sizeof *round->lanes), 64);

  round = run_allocate_counted (call->run,
                                (size_t)(header + lanes * batch->room));
  if (!round)
    return MORPH_REFUSED;
  round->call.work = solve_round;
  round->routine = batch->routine;
  round->blas_threads = threads_each;
  for (int i = 0; i < lanes; i++)
    {
      round->lanes[i].problem = batch_problem (
          batch, call->kernel, (char *)round + header + i * batch->room);
      round->lanes[i].problem.pool_threads = uses_pool ? threads_each : 1;
    }

  for (int64_t first = 0; first < batch->count && !run_failed (call->run);
       first += lanes)
    {
      round->count = (int)min64 (lanes, batch->count - first);
      do_round (call, round, first);
    }
  return run_failed (call->run) ? MORPH_REFUSED : MORPH_DONE;
}

static enum morph_answer
run_routine (const struct cpu_call *call)
{
  const struct batch *batch = call->state;

  if (!batch->model.without_blas && !blas_reserve ())
    return morph_refuse (call->run, MORPH_ERROR_MEMORY,
                         "cannot map the %d MiB that OpenBLAS works in\n"
                         "hint: raise the limit that `ulimit -v' shows",
                         BLAS_BUFFER_SIZE >> 20);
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
  if (!(*state = cpu_allocate_state (sizeof (struct batch), run)))
    return MORPH_REFUSED;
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
