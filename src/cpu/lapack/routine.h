/* What a routine of linear algebra is: the work on one matrix of a batch, in
   LAPACK's terms.  kernel.c deals with batches, strides, threads and errors.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_LAPACK_ROUTINE_H
#define MORPH_CPU_LAPACK_ROUTINE_H

#include "core/dtype.h"
#include "core/layout.h"

#include <lapacke.h>

enum
{
  MAX_RESULTS = 3
};

enum outcome
{
  SOLVED,
  A_NOT_FINITE,
  B_NOT_FINITE,
  SINGULAR,
  INDEFINITE,
  NOT_CONVERGED,
  OUTCOME_COUNT
};

/* Matrices are dense and column-major.  A is finite and not empty.  */
struct problem
{
  enum morph_dtype dtype;
  int m, n, least; /* A's extents, and the lesser of them.  */
  int k;           /* B's columns; it has M rows.  */
  int result_count;
  bool upper, unit_diagonal, full;
  double rcond; /* Negative for the default.  */
  /* If above 1, the routine shares its work among the thread pool, and each
     task enters the bracket around OpenBLAS.  Else the routine's caller has. */
  int pool_threads;
  bool without_blas; /* The routine needs no OpenBLAS for these extents.  */

  /* The room needed, in elements: of DTYPE for WORK and SPARE, and of its real
     counterpart for RWORK.  WORK is LAPACK's, and SPARE the routine's own.  */
  int64_t work_count, rwork_count, iwork_count, spare_count;

  void *a, *b, *results[MAX_RESULTS];
  void *work, *rwork, *spare;
  lapack_int *iwork;
};

/* Where a routine leaves a result.  */
enum result_place
{
  APART,
  OVER_A,
  OVER_B
};

struct routine
{
  const char *name;
  /* Its time, relative to that of an LU factorization of the same size.  */
  int weight;
  /* Whether it reads only the triangle of A that the problem names.  The rest
     is then zero.  */
  bool triangular;
  /* Whether it shares a large matrix among the pool's threads, rather than
     OpenBLAS's.  */
  bool uses_pool;
  enum result_place places[MAX_RESULTS];
  /* Optional: set the counts and WITHOUT_BLAS, or return false if LAPACK
     could not.  It may only query LAPACK, which needs no bracket.  */
  bool (*measure) (struct problem *p);
  /* May overwrite A and B.  */
  enum outcome (*solve) (const struct problem *p);
};

extern const struct routine cholesky_routine, lu_routine, qr_routine,
    determinant_routine, solve_routine, triangular_routine,
    least_squares_routine, svd_routine, eigh_routine, eig_routine;

static inline bool
is_complex (const struct problem *p)
{
  return p->dtype == MORPH_c32 || p->dtype == MORPH_c64;
}

static inline bool
is_single (const struct problem *p)
{
  return p->dtype == MORPH_f32 || p->dtype == MORPH_c32;
}

static inline bool
fits_lapack (int64_t count)
{
  return count >= 0 && count <= INT32_MAX;
}

/* The address of element INDEX of ARRAY, which has P's dtype.  */
static inline void *
element_at (const struct problem *p, void *array, int64_t index)
{
  return (char *)array + index * (int64_t)dtype_size (p->dtype);
}

/* Read and write ARRAY as reals of P's precision: two to a complex element.  */
static inline double
real_ref (const struct problem *p, const void *array, int64_t index)
{
  return is_single (p) ? ((const float *)array)[index]
                       : ((const double *)array)[index];
}

static inline void
real_set (const struct problem *p, void *array, int64_t index, double value)
{
  if (is_single (p))
    ((float *)array)[index] = (float)value;
  else
    ((double *)array)[index] = value;
}

/* Make P's work_count cover the answer to a workspace query.  A float may have
   been rounded down.  */
static inline void
need_work (struct problem *p, const void *answer)
{
  double count = real_ref (p, answer, 0) * (is_single (p) ? 1 + 0x1p-22 : 1);
  p->work_count = max64 (p->work_count, (int64_t)count);
}

/* Call LAPACK's routine NAME for P's dtype.  These interfaces neither copy nor
   allocate.  */
#define LAPACK_CALL(letter, name, ...)                                         \
  LAPACKE_##letter##name##_work (LAPACK_COL_MAJOR, __VA_ARGS__)
#define LAPACK_REAL(p, name, ...)                                              \
  (is_single (p) ? LAPACK_CALL (s, name, __VA_ARGS__)                          \
                 : LAPACK_CALL (d, name, __VA_ARGS__))
#define LAPACK_COMPLEX(p, name, ...)                                           \
  (is_single (p) ? LAPACK_CALL (c, name, __VA_ARGS__)                          \
                 : LAPACK_CALL (z, name, __VA_ARGS__))
#define LAPACK_PAIR(p, real_name, complex_name, ...)                           \
  (is_complex (p) ? LAPACK_COMPLEX (p, complex_name, __VA_ARGS__)              \
                  : LAPACK_REAL (p, real_name, __VA_ARGS__))
#define LAPACK(p, name, ...) LAPACK_PAIR (p, name, name, __VA_ARGS__)

/* Copy the first ROWS rows of the upper triangle of FROM, which is shaped like
   A, to the ROWS by N matrix TO, with zeros below.  */
void copy_upper (const struct problem *p, void *to, int rows, void *from);

#endif
