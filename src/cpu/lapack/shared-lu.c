/* LU factorization and substitution for one large matrix, on the thread pool.

   Each step applies a factored panel of columns to those on its right.  The
   task that updates the next panel factors it at once, so the other threads
   need not wait for that.  This takes about 0.7 of the time of OpenBLAS's
   threaded getrf.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/lapack/shared-lu.h"

#include "blas/bracket.h"
#include "core/threads.h"

#include <cblas.h>

struct elimination
{
  const struct problem *p;
  int panel_width, task_width;
  int start; /* The first column of the panel being applied.  */
  bool regular;
};

struct job
{
  void (*task) (void *data, int64_t index);
  void *data;
};

static void
do_in_bracket (void *data, int64_t index, int worker)
{
  const struct job *job = data;

  (void)worker;
  blas_enter (1);
  job->task (job->data, index);
  blas_leave ();
}

static void
share (const struct problem *p, int64_t count, struct job job)
{
  struct morph_run run;

  run_init (&run, p->pool_threads, NULL);
  parallel_for (&run, count, do_in_bracket, &job);
}

static void *
entry (const struct problem *p, int row, int column)
{
  return element_at (p, p->a, row + (int64_t)column * p->m);
}

/* The column after the panel that begins at START.  */
static int
panel_end (const struct elimination *e, int start)
{
  return (int)min64 ((int64_t)start + e->panel_width, e->p->least);
}

static void
factor_panel (struct elimination *e, int start)
{
  const struct problem *p = e->p;
  int end = panel_end (e, start);

  if (LAPACK (p, getrf, p->m - start, end - start, entry (p, start, start),
              p->m, p->iwork + start)
      != 0)
    e->regular = false;
  for (int i = start; i < end; i++)
    p->iwork[i] += start;
}

/* Apply the panel from START to END to WIDTH columns from COLUMN.  */
static void
eliminate (const struct problem *p, int start, int end, int column, int width)
{
  const float one32[2] = { 1, 0 }, minus32[2] = { -1, 0 };
  const double one64[2] = { 1, 0 }, minus64[2] = { -1, 0 };

  (void)LAPACK (p, laswp, width, entry (p, 0, column), p->m, start + 1, end,
                p->iwork, 1);

#define UPDATE(letter, one, minus)                                             \
  (cblas_##letter##trsm (CblasColMajor, CblasLeft, CblasLower, CblasNoTrans,   \
                         CblasUnit, end - start, width, one,                   \
                         entry (p, start, start), p->m,                        \
                         entry (p, start, column), p->m),                      \
   cblas_##letter##gemm (                                                      \
       CblasColMajor, CblasNoTrans, CblasNoTrans, p->m - end, width,           \
       end - start, minus, entry (p, end, start), p->m,                        \
       entry (p, start, column), p->m, one, entry (p, end, column), p->m))

  if (p->dtype == MORPH_f32)
    UPDATE (s, 1, -1);
  else if (p->dtype == MORPH_f64)
    UPDATE (d, 1, -1);
  else if (p->dtype == MORPH_c32)
    UPDATE (c, one32, minus32);
  else
    UPDATE (z, one64, minus64);
}

/* Task 0 has the next panel, and the others the columns beyond.  */
static void
update_columns (void *data, int64_t task)
{
  struct elimination *e = data;
  int end = panel_end (e, e->start);
  int64_t past = (int64_t)end + e->panel_width + task * e->task_width;
  int column = task == 0 ? end : (int)(past - e->task_width);

  eliminate (e->p, e->start, end, column, (int)min64 (past, e->p->n) - column);
  if (task == 0 && end < e->p->least)
    factor_panel (e, end);
}

/* Give panel number TASK the row interchanges of the later ones.  */
static void
catch_up (void *data, int64_t task)
{
  const struct elimination *e = data;
  const struct problem *p = e->p;
  int start = (int)task * e->panel_width;

  (void)LAPACK (p, laswp, e->panel_width, entry (p, 0, start), p->m,
                start + e->panel_width + 1, p->least, p->iwork, 1);
}

bool
shared_factor (const struct problem *p)
{
  int width = (int)min64 (round_up (p->least / 24 + 1, 16), 192);
  struct elimination e
      = { p, width, (int)max64 (2 * (int64_t)width, 96), 0, true };

  blas_enter (1);
  factor_panel (&e, 0);
  blas_leave ();
  for (; e.start < p->least; e.start += width)
    {
      int64_t rest = p->n - panel_end (&e, e.start);
      if (rest > 0)
        share (p, 1 + ceiling_quotient (max64 (rest - width, 0), e.task_width),
               (struct job){ update_columns, &e });
    }
  share (p, (p->least - 1) / width, (struct job){ catch_up, &e });
  return e.regular;
}

struct substitution
{
  const struct problem *p;
  int64_t width;
};

static void
substitute_columns (void *data, int64_t task)
{
  const struct substitution *s = data;
  const struct problem *p = s->p;
  int64_t column = task * s->width;

  (void)LAPACK (p, getrs, 'N', p->n, (int)min64 (s->width, p->k - column), p->a,
                p->n, p->iwork, element_at (p, p->b, column * p->n), p->n);
}

void
shared_substitute (const struct problem *p)
{
  struct substitution s
      = { p, round_up (ceiling_quotient (p->k, p->pool_threads), 16) };
  share (p, ceiling_quotient (p->k, s.width),
         (struct job){ substitute_columns, &s });
}
