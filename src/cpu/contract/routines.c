/* BLAS's routines on the thread pool.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/contract/routines.h"

#include "blas/products.h"

enum
{
  TASK_ELEMENTS = 1 << 16
};

/* Y := ALPHA X + BETA Y.  */
struct update
{
  bool uses_blas;
  enum morph_dtype dtype;
  int64_t count;
  double alpha, beta;
  const char *x;
  char *y;
};

#define DEFINE_UPDATE(name, real)                                              \
  static void name (int64_t count, real alpha, const real *x, real beta,       \
                    real *y)                                                   \
  {                                                                            \
    if (beta == 0)                                                             \
      for (int64_t i = 0; i < count; i++)                                      \
        y[i] = alpha * x[i];                                                   \
    else                                                                       \
      for (int64_t i = 0; i < count; i++)                                      \
        y[i] = alpha * x[i] + beta * y[i];                                     \
  }

DEFINE_UPDATE (update_f32, float)
DEFINE_UPDATE (update_f64, double)

static void
update_task (void *data, int64_t index, int worker)
{
  const struct update *update = data;
  int64_t first = index * TASK_ELEMENTS;
  int64_t count = min64 (TASK_ELEMENTS, update->count - first);
  const void *x = update->x + first * dtype_size (update->dtype);
  void *y = update->y + first * dtype_size (update->dtype);

  (void)worker;
  if (update->uses_blas
      && blas_axpy (update->dtype, count, update->alpha, x, y))
    return;
  if (update->dtype == MORPH_f32)
    update_f32 (count, (float)update->alpha, x, (float)update->beta, y);
  else
    update_f64 (count, update->alpha, x, update->beta, y);
}

static void
run_update (struct update update, struct morph_run *run)
{
  parallel_for (run, ceiling_quotient (update.count, TASK_ELEMENTS),
                update_task, &update);
}

static bool
overlaps (const void *a, int64_t a_bytes, const void *b, int64_t b_bytes)
{
  return (uintptr_t)a < (uintptr_t)b + b_bytes
         && (uintptr_t)b < (uintptr_t)a + a_bytes;
}

/* Whether writing PRODUCT's result would change its factors.  */
static bool
overwrites_factors (const struct gemm *product, int64_t size)
{
  struct gemm_matrix a = product->a, b = product->b;
  int64_t m = product->m, n = product->n, k = product->k;

  return k > 0
         && (overlaps (product->c, m * n * size, a.data,
                       ((m - 1) * a.row + (k - 1) * a.column + 1) * size)
             || overlaps (product->c, m * n * size, b.data,
                          ((k - 1) * b.row + (n - 1) * b.column + 1) * size));
}

void
routine_gemm (enum engine engine, enum morph_dtype dtype,
              const struct gemm *product, double alpha, double beta,
              struct morph_run *run)
{
  struct contraction contraction
      = { .method = method_for (dtype, dtype, dtype), .product = *product };
  struct contraction_data data
      = { .a = product->a.data, .b = product->b.data, .c = product->c };
  int64_t count = product->m * product->n, size = dtype_size (dtype);

  if (count == 0)
    return;
  if (alpha == 0)
    contraction.product.k = 0;
  contraction_plan (&contraction, engine);
  if (alpha != 1 || beta != 0 || overwrites_factors (product, size))
    data.c = morph_run_allocate (run, count * size);
  if (data.c && contraction_run (&contraction, &data, run) == MORPH_DONE
      && data.c != product->c)
    run_update (
        (struct update){ false, dtype, count, alpha, beta, data.c, product->c },
        run);
}

void
routine_axpy (enum engine engine, enum morph_dtype dtype, int64_t count,
              double alpha, const void *x, void *y, struct morph_run *run)
{
  int64_t bytes = count * dtype_size (dtype);

  if (alpha == 0)
    return;
  if (overlaps (x, bytes, y, bytes))
    {
      void *copy = morph_run_allocate (run, bytes);
      if (!copy)
        return;
      run_update ((struct update){ false, dtype, count, 1, 0, x, copy }, run);
      x = copy;
    }
  run_update ((struct update){ engine == ENGINE_OPENBLAS, dtype, count, alpha,
                               1, x, y },
              run);
}
