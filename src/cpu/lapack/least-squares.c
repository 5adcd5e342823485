/* Least squares, in f64 or c64.

   A rank that is judged by singular values depends on the units of the columns.
   So they are first scaled to like sizes, by powers of two, which is exact.  If
   the rank is then full, the solution is unique, and comes from a QR
   factorization.  Otherwise scaling would change which solution is the
   shortest, and the SVD of the matrix as given decides.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/lapack/routine.h"

#include <complex.h>
#include <float.h>
#include <math.h>
#include <string.h>

enum
{
  /* Refinement works a column at a time, in scalar code.  */
  MOST_REFINED_COLUMNS = 16,
  MOST_REFINEMENTS = 4
};

/* The parts of SPARE, as reals: an element has WIDTH of them.  */
struct fit
{
  const struct problem *p;
  int64_t width;
  double *values;   /* Singular values.  */
  double *sides;    /* B, with room for the solutions.  */
  double *scales;   /* A real for each column.  */
  double *factors;  /* The QR factorization of the scaled A.  */
  double *tau;      /* Its reflectors' factors.  */
  double *triangle; /* A copy of R.  */
  double *residual; /* M elements.  */
  double *misfit;   /* M elements.  */
  double *tilt;     /* N elements.  */
};

static int
side_rows (const struct problem *p)
{
  return (int)max64 (p->m, p->n);
}

/* LAPACK wants a column, even if only the rank is wanted.  */
static int
side_columns (const struct problem *p)
{
  return (int)max64 (p->k, 1);
}

/* Lay FIT out in P's spare memory, if it has any; return the elements used.  */
static int64_t
lay_out (struct fit *fit, const struct problem *p)
{
  int64_t m = p->m, n = p->n, used = 0;
  const struct
  {
    double **part;
    int64_t count;
  } parts[] = { { &fit->values, p->least },
                { &fit->sides, (int64_t)side_rows (p) * side_columns (p) },
                { &fit->scales, n },
                { &fit->factors, m * n },
                { &fit->tau, n },
                { &fit->triangle, n * n },
                { &fit->residual, m },
                { &fit->misfit, m },
                { &fit->tilt, n } };

  *fit = (struct fit){ .p = p, .width = is_complex (p) ? 2 : 1 };
  for (size_t i = 0; i < (m < n ? 2 : sizeof parts / sizeof *parts); i++)
    {
      *parts[i].part = p->spare ? element_at (p, p->spare, used) : NULL;
      used += parts[i].count;
    }
  return used;
}

static double
cutoff (const struct problem *p)
{
  return p->rcond < 0 ? DBL_EPSILON * side_rows (p) : p->rcond;
}

/* In the calls of LAPACK, COUNT is that of WORK, or -1 to ask for it.  */

static lapack_int
call_gelsd (const struct fit *fit, lapack_int *rank, lapack_int count)
{
  const struct problem *p = fit->p;

  if (is_complex (p))
    return LAPACK_CALL (z, gelsd, p->m, p->n, side_columns (p), p->a, p->m,
                        (void *)fit->sides, side_rows (p), fit->values,
                        cutoff (p), rank, p->work, count, p->rwork, p->iwork);
  return LAPACK_CALL (d, gelsd, p->m, p->n, side_columns (p), p->a, p->m,
                      fit->sides, side_rows (p), fit->values, cutoff (p), rank,
                      p->work, count, p->iwork);
}

static void
factor (const struct fit *fit, lapack_int count)
{
  const struct problem *p = fit->p;
  (void)LAPACK (p, geqrf, p->m, p->n, (void *)fit->factors, p->m,
                (void *)fit->tau, p->work, count);
}

static lapack_int
triangle_values (const struct fit *fit, lapack_int count)
{
  const struct problem *p = fit->p;

  if (is_complex (p))
    return LAPACK_CALL (z, gesdd, 'N', p->n, p->n, (void *)fit->triangle, p->n,
                        fit->values, NULL, 1, NULL, 1, p->work, count, p->rwork,
                        p->iwork);
  return LAPACK_CALL (d, gesdd, 'N', p->n, p->n, fit->triangle, p->n,
                      fit->values, NULL, 1, NULL, 1, p->work, count, p->iwork);
}

static char
operation (const struct fit *fit, bool adjoint)
{
  return (char)(!adjoint ? 'N' : fit->width == 2 ? 'C' : 'T');
}

/* Multiply COLUMNS columns of M elements at C by Q, or by its ADJOINT.  */
static void
apply_q (const struct fit *fit, bool adjoint, void *c, int columns,
         lapack_int count)
{
  const struct problem *p = fit->p;
  (void)LAPACK_PAIR (p, ormqr, unmqr, 'L', operation (fit, adjoint), p->m,
                     columns, p->n, (void *)fit->factors, p->m,
                     (void *)fit->tau, c, p->m, p->work, count);
}

/* Divide the first N elements of those columns by R, or by its ADJOINT.  */
static void
divide_by_r (const struct fit *fit, bool adjoint, void *c, int columns)
{
  const struct problem *p = fit->p;
  (void)LAPACK (p, trtrs, 'U', operation (fit, adjoint), 'N', p->n, columns,
                (void *)fit->factors, p->m, c, p->m);
}

static bool
measure_least_squares (struct problem *p)
{
  double complex answer = 0;
  double real_answer = 0;
  lapack_int integer_answer = 0, rank;
  struct problem query = *p;
  struct fit fit;

  if (!fits_lapack ((p->least + 64L) * (p->least + 2L * p->k + 400)
                    + side_rows (p)))
    return false;
  query.work = &answer;
  query.rwork = &real_answer;
  query.iwork = &integer_answer;
  p->spare_count = lay_out (&fit, &query);
  call_gelsd (&fit, &rank, -1);
  need_work (p, &answer);
  p->rwork_count = max64 ((int64_t)real_answer, 7L * p->least);
  p->iwork_count = max64 (integer_answer, 8L * p->least);
  if (p->m >= p->n)
    {
      factor (&fit, -1);
      need_work (p, &answer);
      triangle_values (&fit, -1);
      need_work (p, &answer);
      apply_q (&fit, true, NULL, side_columns (p), -1);
      need_work (p, &answer);
    }
  return true;
}

/* The greatest magnitude among COUNT reals; NaN if there is one.  */
static double
largest (const double *x, int64_t count)
{
  double most = 0;
  for (int64_t i = 0; i < count; i++)
    if (fabs (x[i]) > most || isnan (x[i]))
      most = fabs (x[i]);
  return most;
}

static void
scale_columns (const struct fit *fit)
{
  int64_t length = fit->p->m * fit->width;

  for (int64_t j = 0; j < fit->p->n; j++)
    {
      const double *column = (const double *)fit->p->a + j * length;
      int exponent;
      (void)frexp (largest (column, length), &exponent);
      double scale = ldexp (1, (int)min64 (-exponent, DBL_MAX_EXP - 1));
      fit->scales[j] = scale;
      for (int64_t i = 0; i < length; i++)
        fit->factors[j * length + i] = column[i] * scale;
    }
}

/* Factor the scaled A, and return whether it has full column rank.  A cutoff
   that the user gave is meant for A's own singular values.  */
static bool
factor_regular (const struct fit *fit)
{
  const struct problem *p = fit->p;
  int64_t n = p->n, length = n * fit->width;
  double least_scale = INFINITY;

  scale_columns (fit);
  factor (fit, (lapack_int)p->work_count);
  copy_upper (p, fit->triangle, p->n, fit->factors);
  for (int64_t j = 0; j < n; j++)
    {
      if (fit->triangle[j * (length + fit->width)] == 0)
        return false;
      least_scale = fmin (least_scale, fit->scales[j]);
    }
  for (int64_t j = 0; j < n && p->rcond >= 0; j++)
    for (int64_t i = 0; i < length; i++)
      fit->triangle[j * length + i] *= least_scale / fit->scales[j];
  return triangle_values (fit, (lapack_int)p->work_count) == 0
         && fit->values[n - 1] > cutoff (p) * fit->values[0];
}

/* Set MISFIT to B - RESIDUAL - A X, in extended precision.  */
static void
find_misfit (const struct fit *fit, const double *b, const double *x)
{
  int64_t width = fit->width, length = fit->p->m * width, n = fit->p->n;

  for (int64_t i = 0; i < length; i += width)
    {
      const double *a = (const double *)fit->p->a + i;
      long double real = (long double)b[i] - fit->residual[i];
      if (width == 1)
        for (int64_t j = 0; j < n; j++, a += length)
          real -= (long double)a[0] * x[j];
      else
        {
          long double imag = (long double)b[i + 1] - fit->residual[i + 1];
          for (int64_t j = 0; j < 2 * n; j += 2, a += length)
            {
              real -= (long double)a[0] * x[j] - (long double)a[1] * x[j + 1];
              imag -= (long double)a[0] * x[j + 1] + (long double)a[1] * x[j];
            }
          fit->misfit[i + 1] = (double)imag;
        }
      fit->misfit[i] = (double)real;
    }
}

/* Set TILT to the adjoint of the scaled A times -RESIDUAL, likewise.  */
static void
find_tilt (const struct fit *fit)
{
  int64_t width = fit->width, length = fit->p->m * width;
  const double *r = fit->residual;

  for (int64_t j = 0; j < fit->p->n; j++)
    {
      const double *a = (const double *)fit->p->a + j * length;
      long double real = 0, imag = 0;
      for (int64_t i = 0; i < length; i++)
        real -= (long double)a[i] * r[i];
      fit->tilt[j * width] = (double)(real * fit->scales[j]);
      if (width == 1)
        continue;
      for (int64_t i = 0; i < length; i += 2)
        imag -= (long double)a[i] * r[i + 1] - (long double)a[i + 1] * r[i];
      fit->tilt[j * width + 1] = (double)(imag * fit->scales[j]);
    }
}

/* Improve X, the solution for the column B, whose scaled form has the size
   SIZE, and RESIDUAL with it.  This is Bjorck's refinement of the system
   r + A x = b, A* r = 0, which converges even if the residual is large.  Little
   workspace makes LAPACK apply reflectors singly, as suits one column.  */
static void
refine (const struct fit *fit, const double *b, double *x, double size)
{
  int64_t width = fit->width, length = fit->p->n * width;
  double *step = fit->triangle, previous = size;

  for (int round = 0; round < MOST_REFINEMENTS; round++)
    {
      find_misfit (fit, b, x);
      find_tilt (fit);
      apply_q (fit, true, fit->misfit, 1, 1);
      divide_by_r (fit, true, fit->tilt, 1);
      for (int64_t i = 0; i < length; i++)
        step[i] = fit->misfit[i] - fit->tilt[i];
      divide_by_r (fit, false, step, 1);

      double change = largest (step, length);
      if (!(change < previous / 2))
        return;
      for (int64_t i = 0; i < length; i++)
        x[i] += step[i] * fit->scales[i / width];
      /* Each step is smaller by about the same ratio, so the next is lost.  */
      if (change / previous * change <= 1e-6 * DBL_EPSILON * size)
        return;
      previous = change;

      memcpy (fit->misfit, fit->tilt, length * sizeof *x);
      apply_q (fit, false, fit->misfit, 1, 1);
      for (int64_t i = 0; i < fit->p->m * width; i++)
        fit->residual[i] += fit->misfit[i];
    }
}

static void
solve_regular (const struct fit *fit)
{
  const struct problem *p = fit->p;
  int64_t b_length = p->m * fit->width, x_length = p->n * fit->width;

  apply_q (fit, true, fit->sides, side_columns (p),
           p->k <= 4 ? side_columns (p) : (lapack_int)p->work_count);
  divide_by_r (fit, false, fit->sides, side_columns (p));
  for (int64_t column = 0; column < p->k; column++)
    {
      const double *side = fit->sides + column * b_length;
      double *x = (double *)p->results[0] + column * x_length;
      for (int64_t i = 0; i < x_length; i++)
        x[i] = side[i] * fit->scales[i / fit->width];
      if (p->k > MOST_REFINED_COLUMNS)
        continue;

      memcpy (fit->residual, side, b_length * sizeof *x);
      memset (fit->residual, 0, x_length * sizeof *x);
      apply_q (fit, false, fit->residual, 1, 1);
      refine (fit, (const double *)p->b + column * b_length, x,
              largest (side, x_length));
    }
}

/* Results: the solutions, and the rank.  */
static enum outcome
solve_least_squares (const struct problem *p)
{
  size_t size = dtype_size (p->dtype);
  int64_t rows = side_rows (p);
  lapack_int rank = p->n;
  struct fit fit;

  lay_out (&fit, p);
  /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): SPARE is set.  */
  memset (fit.sides, 0, size * rows * side_columns (p));
  for (int64_t j = 0; j < p->k; j++)
    memcpy (element_at (p, fit.sides, j * rows), element_at (p, p->b, j * p->m),
            size * p->m);

  if (p->m >= p->n && factor_regular (&fit))
    solve_regular (&fit);
  else if (call_gelsd (&fit, &rank, (lapack_int)p->work_count) != 0)
    return NOT_CONVERGED;
  else
    for (int64_t j = 0; j < p->k; j++)
      memcpy (element_at (p, p->results[0], j * p->n),
              element_at (p, fit.sides, j * rows), size * p->n);
  *(int64_t *)p->results[1] = rank;
  return SOLVED;
}

const struct routine least_squares_routine = { .name = "least-squares",
                                               .weight = 15,
                                               .measure = measure_least_squares,
                                               .solve = solve_least_squares };
