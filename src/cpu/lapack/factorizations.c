/* The Cholesky and QR factorizations.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/lapack/routine.h"

#include <complex.h>
#include <string.h>

static enum outcome
solve_cholesky (const struct problem *p)
{
  if (LAPACK (p, potrf, 'L', p->n, p->a, p->n) != 0)
    return INDEFINITE;

  /* OpenBLAS takes the NaN that an overflow leaves for a positive pivot.  */
  for (int64_t i = 0; i < p->n; i++)
    if (!(real_ref (p, element_at (p, p->a, i * p->n + i), 0) > 0))
      return INDEFINITE;
  return SOLVED;
}

const struct routine cholesky_routine = { .name = "cholesky",
                                          .weight = 1,
                                          .triangular = true,
                                          .places = { OVER_A },
                                          .solve = solve_cholesky };

void
copy_upper (const struct problem *p, void *to, int rows, void *from)
{
  size_t size = dtype_size (p->dtype);

  for (int64_t j = 0; j < p->n; j++)
    {
      char *column = element_at (p, to, j * rows);
      size_t kept = (size_t)min64 (j + 1, rows);
      memcpy (column, element_at (p, from, j * p->m), kept * size);
      memset (column + kept * size, 0, ((size_t)rows - kept) * size);
    }
}

/* The extent that Q and R share.  */
static int
inner_extent (const struct problem *p)
{
  return p->full ? p->m : p->least;
}

static lapack_int
reflect (const struct problem *p, void *work, lapack_int count)
{
  return LAPACK (p, geqrf, p->m, p->n, p->a, p->m, p->spare, work, count);
}

static lapack_int
form_q (const struct problem *p, void *work, lapack_int count)
{
  return LAPACK_PAIR (p, orgqr, ungqr, p->m, inner_extent (p), p->least,
                      p->results[0], p->m, p->spare, work, count);
}

static bool
measure_qr (struct problem *p)
{
  double complex answer = 0;

  /* LAPACK multiplies the columns by a block size.  */
  if (!fits_lapack (64 * (int64_t)p->n))
    return false;
  p->spare_count = p->least;
  reflect (p, &answer, -1);
  need_work (p, &answer);
  form_q (p, &answer, -1);
  need_work (p, &answer);
  return true;
}

/* Results: Q and R.  */
static enum outcome
solve_qr (const struct problem *p)
{
  reflect (p, p->work, (lapack_int)p->work_count);
  copy_upper (p, p->results[1], inner_extent (p), p->a);
  memcpy (p->results[0], p->a, dtype_size (p->dtype) * p->m * p->least);
  form_q (p, p->work, (lapack_int)p->work_count);
  return SOLVED;
}

const struct routine qr_routine
    = { .name = "qr", .weight = 3, .measure = measure_qr, .solve = solve_qr };
