/* Matrix products by cuBLAS.  It is asked for true f32 arithmetic, never for
   TF32's.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/cuda/cuda.h"

#include "core/dtype.h"

#include <cublas_v2.h>

enum
{
  /* Our own kernel starts sooner, and ends as soon if it has no more than this
     many terms and multiplications.  */
  FEW_TERMS = 64,
  FEW_MULTIPLICATIONS = 1 << 20
};

static const struct
{
  bool known;
  cudaDataType type;
  enum morph_dtype total; /* The dtype of its products.  */
} types[MORPH_DTYPE_COUNT] = { [MORPH_f16] = { true, CUDA_R_16F, MORPH_f32 },
                               [MORPH_bf16] = { true, CUDA_R_16BF, MORPH_f32 },
                               [MORPH_f32] = { true, CUDA_R_32F, MORPH_f32 },
                               [MORPH_f64] = { true, CUDA_R_64F, MORPH_f64 },
                               [MORPH_c32] = { true, CUDA_C_32F, MORPH_c32 },
                               [MORPH_c64] = { true, CUDA_C_64F, MORPH_c64 } };

static void *
first_element (const struct factor *x)
{
  return (char *)x->memory + x->offset * (int64_t)dtype_size (x->dtype);
}

static cublasOperation_t
turn (const struct factor *x)
{
  return x->transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

/* cuBLAS's matrices lie column by column, so it is given the transposes.  */
static cublasStatus_t
enqueue (cublasHandle_t blas, const struct product *p, const struct factor *a,
         const struct factor *b, const struct factor *c, int count)
{
  /* These serve for real numbers too.  */
  static const cuComplex single_one = { 1, 0 };
  static const cuDoubleComplex double_one = { 1, 0 }, zero = { 0, 0 };
  bool is_double = c->dtype == MORPH_f64 || c->dtype == MORPH_c64;
  const void *one = is_double ? (const void *)&double_one : &single_one;
  cublasComputeType_t arithmetic
      = is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
  cudaDataType type = types[a->dtype].type, total = types[c->dtype].type;

  if (count == 1)
    return cublasGemmEx (blas, turn (b), turn (a), (int)p->n, (int)p->m,
                         (int)p->k, one, first_element (b), type,
                         (int)b->leading, first_element (a), type,
                         (int)a->leading, &zero, first_element (c), total,
                         (int)c->leading, arithmetic, CUBLAS_GEMM_DEFAULT);
  return cublasGemmStridedBatchedEx (
      blas, turn (b), turn (a), (int)p->n, (int)p->m, (int)p->k, one,
      first_element (b), type, (int)b->leading, b->stride, first_element (a),
      type, (int)a->leading, a->stride, &zero, first_element (c), total,
      (int)c->leading, c->stride, count, arithmetic, CUBLAS_GEMM_DEFAULT);
}

/* Whether OWN has a handle.  Without the memory for one, it never will.  */
static bool
has_handle (struct driver_device *own)
{
  if (!own->blas && !own->blas_fails)
    own->blas_fails
        = cublasCreate (&own->blas) != CUBLAS_STATUS_SUCCESS
          || cublasSetStream (own->blas, own->stream) != CUBLAS_STATUS_SUCCESS;
  return !own->blas_fails;
}

enum morph_answer
driver_multiply (const struct gpu_device *device, const struct product *p,
                 const struct factor *a, const struct factor *b,
                 const struct factor *c)
{
  struct driver_device *own = device->about.own;
  int64_t count = extents_product (p->shape, p->rank);

  if (!types[a->dtype].known || a->dtype != b->dtype
      || types[a->dtype].total != c->dtype || p->k == 0
      || (p->k <= FEW_TERMS
          && count * p->m * p->n <= FEW_MULTIPLICATIONS / p->k)
      || (count | p->m | p->n | p->k | a->leading | b->leading) > INT32_MAX)
    return MORPH_DECLINED;

  pthread_mutex_lock (&device->whole->lock);
  CUresult status = IN_CONTEXT (
      device, has_handle (own)
                      && enqueue (own->blas, p, a, b, c, (int)count)
                             == CUBLAS_STATUS_SUCCESS
                  ? CUDA_SUCCESS
                  : CUDA_ERROR_NOT_SUPPORTED);
  pthread_mutex_unlock (&device->whole->lock);
  return status == CUDA_SUCCESS ? MORPH_DONE : MORPH_DECLINED;
}
