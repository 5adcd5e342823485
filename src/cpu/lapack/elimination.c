/* The routines that rest on Gaussian elimination: LU, determinants, solves.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/lapack/routine.h"
#include "cpu/lapack/shared-lu.h"

#include <cblas.h>
#include <complex.h>
#include <math.h>

#define ELEMENT float
#define SIZE_OF(x) fabsf (x)
#define NAME(name) name##_f32
#include "cpu/lapack/elimination.template.h"

#define ELEMENT double
#define SIZE_OF(x) fabs (x)
#define NAME(name) name##_f64
#include "cpu/lapack/elimination.template.h"

#define ELEMENT float complex
#define SIZE_OF(x) (fabsf (crealf (x)) + fabsf (cimagf (x)))
#define NAME(name) name##_c32
#include "cpu/lapack/elimination.template.h"

#define ELEMENT double complex
#define SIZE_OF(x) (fabs (creal (x)) + fabs (cimag (x)))
#define NAME(name) name##_c64
#include "cpu/lapack/elimination.template.h"

#define FOR_DTYPE(p, name)                                                     \
  (is_complex (p) ? (is_single (p) ? name##_c32 : name##_c64)                  \
                  : (is_single (p) ? name##_f32 : name##_f64))

enum
{
  SMALL_EXTENT = 16
};

static bool
measure_pivots (struct problem *p)
{
  p->iwork_count = p->least;
  p->without_blas = max64 (max64 (p->m, p->n), p->k) <= SMALL_EXTENT;
  return true;
}

/* Overwrite A with its factors, and IWORK with the row interchanges.  Return
   whether no pivot is zero.  */
static bool
factor (const struct problem *p)
{
  if (p->m <= SMALL_EXTENT && p->n <= SMALL_EXTENT)
    return FOR_DTYPE (p, factor) (p);
  if (p->pool_threads > 1)
    return shared_factor (p);
  return LAPACK (p, getrf, p->m, p->n, p->a, p->m, p->iwork) == 0;
}

/* Results: L and U in one matrix, and the order of the rows.  */
static enum outcome
solve_lu (const struct problem *p)
{
  int64_t *order = p->results[1];

  factor (p);
  for (int i = 0; i < p->m; i++)
    order[i] = i;
  for (int i = 0; i < p->least; i++)
    {
      int64_t held = order[i];
      order[i] = order[p->iwork[i] - 1];
      order[p->iwork[i] - 1] = held;
    }
  return SOLVED;
}

const struct routine lu_routine = { .name = "lu",
                                    .weight = 1,
                                    .places = { OVER_A },
                                    .uses_pool = true,
                                    .measure = measure_pivots,
                                    .solve = solve_lu };

static double complex
diagonal_ref (const struct problem *p, int64_t i)
{
  const void *element = element_at (p, p->a, i * p->m + i);
  return __builtin_complex (real_ref (p, element, 0),
                            is_complex (p) ? real_ref (p, element, 1) : 0);
}

static void
scalar_set (const struct problem *p, void *to, double complex value)
{
  real_set (p, to, 0, creal (value));
  if (is_complex (p))
    real_set (p, to, 1, cimag (value));
}

static double complex
times_power_of_two (double complex z, int exponent)
{
  return __builtin_complex (ldexp (creal (z), exponent),
                            ldexp (cimag (z), exponent));
}

/* Return Z without its binary exponent, which is added to *EXPONENT, unless the
   product of two such numbers is safely in range as it is.  */
static double complex
moderate (double complex z, int *exponent)
{
  double size = fabs (creal (z)) + fabs (cimag (z));
  int own = 0;

  if (size > 0x1p-500 && size < 0x1p500)
    return z;
  (void)frexp (fmax (fabs (creal (z)), fabs (cimag (z))), &own);
  *exponent += own;
  return times_power_of_two (z, -own);
}

/* Return the determinant, over 2 to the power *EXPONENT.  */
static double complex
scaled_determinant (const struct problem *p, int *exponent)
{
  double complex product = 1;

  *exponent = 0;
  if (!factor (p))
    return 0;
  for (int i = 0; i < p->n; i++)
    {
      product *= moderate (diagonal_ref (p, i), exponent);
      product = moderate (p->iwork[i] == i + 1 ? product : -product, exponent);
    }
  return product;
}

/* Results: the determinant; or its sign and the logarithm of its size.  */
static enum outcome
solve_determinant (const struct problem *p)
{
  int exponent;
  double complex product = scaled_determinant (p, &exponent);

  if (p->result_count == 1)
    scalar_set (p, p->results[0], times_power_of_two (product, exponent));
  else
    {
      double size = cabs (product);
      scalar_set (p, p->results[0], size == 0 ? 0 : product / size);
      real_set (p, p->results[1], 0, log (size) + exponent * M_LN2);
    }
  return SOLVED;
}

const struct routine determinant_routine = { .name = "determinant",
                                             .weight = 1,
                                             .uses_pool = true,
                                             .measure = measure_pivots,
                                             .solve = solve_determinant };

static enum outcome
solve_general (const struct problem *p)
{
  if (!factor (p))
    return SINGULAR;
  if (p->n <= SMALL_EXTENT && p->k <= SMALL_EXTENT)
    FOR_DTYPE (p, substitute) (p);
  else if (p->pool_threads > 1)
    shared_substitute (p);
  else
    (void)LAPACK (p, getrs, 'N', p->n, p->k, p->a, p->n, p->iwork, p->b, p->n);
  return SOLVED;
}

const struct routine solve_routine = { .name = "solve",
                                       .weight = 1,
                                       .places = { OVER_B },
                                       .uses_pool = true,
                                       .measure = measure_pivots,
                                       .solve = solve_general };

static enum outcome
solve_triangular (const struct problem *p)
{
  const float one32[2] = { 1, 0 };
  const double one64[2] = { 1, 0 };

  for (int i = 0; i < p->n && !p->unit_diagonal; i++)
    if (diagonal_ref (p, i) == 0)
      return SINGULAR;

#define TRSM(function, one)                                                    \
  function (CblasColMajor, CblasLeft, p->upper ? CblasUpper : CblasLower,      \
            CblasNoTrans, p->unit_diagonal ? CblasUnit : CblasNonUnit, p->n,   \
            p->k, one, p->a, p->n, p->b, p->n)

  if (p->dtype == MORPH_f32)
    TRSM (cblas_strsm, 1);
  else if (p->dtype == MORPH_f64)
    TRSM (cblas_dtrsm, 1);
  else if (p->dtype == MORPH_c32)
    TRSM (cblas_ctrsm, one32);
  else
    TRSM (cblas_ztrsm, one64);
  return SOLVED;
}

const struct routine triangular_routine = { .name = "solve-triangular",
                                            .weight = 1,
                                            .triangular = true,
                                            .places = { OVER_B },
                                            .solve = solve_triangular };
