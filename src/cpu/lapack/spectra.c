/* Singular values and eigenvalues, alone or with their vectors.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/lapack/routine.h"

#include <complex.h>

/* A workspace query overflows unseen, so each is preceded by a check of the
   documented need.  */

static bool
wants_vectors (const struct problem *p)
{
  return p->result_count > 1;
}

static enum outcome
convergence (lapack_int info)
{
  return info == 0 ? SOLVED : NOT_CONVERGED;
}

/* Results: the values; then U and the adjoint of V.  */
static lapack_int
call_gesdd (const struct problem *p, void *work, lapack_int count)
{
  char job = (char)(!wants_vectors (p) ? 'N' : p->full ? 'A' : 'S');
  int vh_rows = p->full ? p->n : p->least;

  if (is_complex (p))
    return LAPACK_COMPLEX (p, gesdd, job, p->m, p->n, p->a, p->m, p->results[0],
                           p->results[1], p->m, p->results[2], vh_rows, work,
                           count, p->rwork, p->iwork);
  return LAPACK_REAL (p, gesdd, job, p->m, p->n, p->a, p->m, p->results[0],
                      p->results[1], p->m, p->results[2], vh_rows, work, count,
                      p->iwork);
}

static bool
measure_svd (struct problem *p)
{
  int64_t least = p->least, most = max64 (p->m, p->n);
  double complex answer = 0;

  if (!fits_lapack ((wants_vectors (p) ? 4 : 1) * least * least + 200 * least
                    + most))
    return false;
  p->iwork_count = 8 * least;
  if (is_complex (p))
    p->rwork_count
        = wants_vectors (p)
              ? least * max64 (5 * least + 7, 2 * most + 2 * least + 1)
              : 7 * least;
  call_gesdd (p, &answer, -1);
  need_work (p, &answer);
  return true;
}

static enum outcome
solve_svd (const struct problem *p)
{
  return convergence (call_gesdd (p, p->work, (lapack_int)p->work_count));
}

const struct routine svd_routine = {
  .name = "svd", .weight = 15, .measure = measure_svd, .solve = solve_svd
};

/* Results: the values; then the vectors.  */
static lapack_int
call_syevd (const struct problem *p, lapack_int count)
{
  char job = wants_vectors (p) ? 'V' : 'N';

  if (is_complex (p))
    return LAPACK_COMPLEX (p, heevd, job, 'L', p->n, p->a, p->n, p->results[0],
                           p->work, count, p->rwork, (lapack_int)p->rwork_count,
                           p->iwork, (lapack_int)p->iwork_count);
  return LAPACK_REAL (p, syevd, job, 'L', p->n, p->a, p->n, p->results[0],
                      p->work, count, p->iwork, (lapack_int)p->iwork_count);
}

static bool
measure_eigh (struct problem *p)
{
  int64_t n = p->n, square = wants_vectors (p) ? n * n : 0;
  double complex answer = 0;
  double real_answer;
  lapack_int integer_answer;

  if (!fits_lapack (2 * square + 200 * n + 5000))
    return false;
  p->iwork_count = 5 * n + 3;
  p->rwork_count = is_complex (p) ? 2 * square + 5 * n + 1 : 0;

  struct problem query = *p;
  query.work = &answer;
  query.rwork = &real_answer;
  query.iwork = &integer_answer;
  call_syevd (&query, -1);
  need_work (p, &answer);
  /* The answer leaves no room for heevd to apply its reflectors in blocks.  */
  if (is_complex (p) && n > 32)
    p->work_count += 64 * n + 5000;
  return true;
}

static enum outcome
solve_eigh (const struct problem *p)
{
  return convergence (call_syevd (p, (lapack_int)p->work_count));
}

const struct routine eigh_routine = { .name = "eigh",
                                      .weight = 10,
                                      .triangular = true,
                                      .places = { APART, OVER_A },
                                      .measure = measure_eigh,
                                      .solve = solve_eigh };

/* For a real matrix, this leaves in SPARE the values' real parts, then their
   imaginary parts, then the vectors.  */
static lapack_int
call_geev (const struct problem *p, void *work, lapack_int count)
{
  char job = wants_vectors (p) ? 'V' : 'N';
  int64_t n = p->spare ? p->n : 0;

  if (is_complex (p))
    return LAPACK_COMPLEX (p, geev, 'N', job, p->n, p->a, p->n, p->results[0],
                           NULL, 1, p->results[1], p->n, work, count, p->rwork);
  return LAPACK_REAL (p, geev, 'N', job, p->n, p->a, p->n, p->spare,
                      element_at (p, p->spare, n), NULL, 1,
                      element_at (p, p->spare, 2 * n), p->n, work, count);
}

static bool
measure_eig (struct problem *p)
{
  int64_t n = p->n;
  double complex answer = 0;
  double real_answer;
  struct problem query = *p;

  if (is_complex (p))
    p->rwork_count = 2 * n;
  else
    p->spare_count = n * (wants_vectors (p) ? n + 2 : 2);
  query.rwork = &real_answer;
  call_geev (&query, &answer, -1);
  need_work (p, &answer);
  return true;
}

/* Write out the complex vector J of a real matrix, given the IMAGINARY part of
   its value.  A conjugate pair shares two columns: real, then imaginary.  */
static void
unpack_vector (const struct problem *p, int64_t j, double imaginary)
{
  int64_t n = p->n;
  const void *packed
      = element_at (p, p->spare, (2 + (imaginary < 0 ? j - 1 : j)) * n);

  for (int64_t i = 0; i < n; i++)
    {
      double part = imaginary == 0 ? 0 : real_ref (p, packed, n + i);
      real_set (p, p->results[1], 2 * (j * n + i), real_ref (p, packed, i));
      real_set (p, p->results[1], 2 * (j * n + i) + 1,
                imaginary < 0 ? -part : part);
    }
}

/* Results, both complex: the values; then the vectors.  */
static enum outcome
solve_eig (const struct problem *p)
{
  if (call_geev (p, p->work, (lapack_int)p->work_count) != 0)
    return NOT_CONVERGED;

  for (int64_t j = 0; j < p->n && !is_complex (p); j++)
    {
      double imaginary = real_ref (p, p->spare, p->n + j);
      real_set (p, p->results[0], 2 * j, real_ref (p, p->spare, j));
      real_set (p, p->results[0], 2 * j + 1, imaginary);
      if (wants_vectors (p))
        unpack_vector (p, j, imaginary);
    }
  return SOLVED;
}

const struct routine eig_routine = {
  .name = "eig", .weight = 50, .measure = measure_eig, .solve = solve_eig
};
