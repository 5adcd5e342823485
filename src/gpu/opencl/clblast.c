/* Matrix products by CLBlast.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/opencl/opencl.h"

#include <clblast_c.h>

enum
{
  /* CLBlast takes seconds to build its kernels for a dtype, and pads matrices
     to its tiles.  Less than this gains nothing by them.  */
  LEAST_EXTENT = 32,
  LEAST_MULTIPLICATIONS = 1 << 22
};

/* Whether X has C's dtype, and offsets that fit in the `int' of CLBlast's
   kernels, even when padded.  */
static bool
is_plain (const struct factor *x, const struct factor *c)
{
  return x->dtype == c->dtype && x->end <= INT32_MAX / 4;
}

static CLBlastTranspose
turn (const struct factor *x)
{
  return x->transposed ? CLBlastTransposeYes : CLBlastTransposeNo;
}

#define GEMM(letter, one, zero)                                                \
  (count == 1 ? CLBlast##letter##gemm (                                        \
       CLBlastLayoutRowMajor, turn (a), turn (b), m, n, k, one, a->memory,     \
       a->offset, a->leading, b->memory, b->offset, b->leading, zero,          \
       c->memory, c->offset, n, &queue, NULL)                                  \
              : CLBlast##letter##gemmStridedBatched (                          \
                  CLBlastLayoutRowMajor, turn (a), turn (b), m, n, k, one,     \
                  a->memory, a->offset, a->leading, a->stride, b->memory,      \
                  b->offset, b->leading, b->stride, zero, c->memory,           \
                  c->offset, n, m * n, count, &queue, NULL))

static CLBlastStatusCode
enqueue (cl_command_queue queue, const struct product *product,
         const struct factor *a, const struct factor *b, const struct factor *c,
         size_t count)
{
  size_t m = product->m, n = product->n, k = product->k;
  const cl_float2 c32_one = { { 1, 0 } }, c32_zero = { { 0, 0 } };
  const cl_double2 c64_one = { { 1, 0 } }, c64_zero = { { 0, 0 } };

  switch (c->dtype)
    {
    case MORPH_f32:
      return GEMM (S, 1, 0);
    case MORPH_f64:
      return GEMM (D, 1, 0);
    case MORPH_c32:
      return GEMM (C, c32_one, c32_zero);
    case MORPH_c64:
      return GEMM (Z, c64_one, c64_zero);
    default:
      return CLBlastNotImplemented;
    }
}

enum morph_answer
driver_multiply (const struct gpu_device *device, const struct product *p,
                 const struct factor *a, const struct factor *b,
                 const struct factor *c)
{
  int64_t count = extents_product (p->shape, p->rank);
  struct driver_device *own = device->about.own;

  if (min64 (min64 (p->m, p->n), p->k) < LEAST_EXTENT
      || (double)(count * p->m * p->n) * (double)p->k < LEAST_MULTIPLICATIONS
      || !is_plain (a, c) || !is_plain (b, c) || !is_plain (c, c))
    return MORPH_DECLINED;

  /* It fails where its tuning does not suit the device, which may take seconds
     to find out, or where there is no room for its padded copies.  Our own
     kernel needs neither.  */
  bool *fails = &own->clblast_fails[c->dtype];
  CLBlastStatusCode status = CLBlastNotImplemented;

  pthread_mutex_lock (&device->whole->lock);
  if (!*fails)
    status = ON_QUEUE (device, enqueue (own->queue, p, a, b, c, (size_t)count));
  *fails = status != CLBlastSuccess && status != CLBlastTempBufferAllocFailure
           && status != CLBlastOpenCLOutOfResources
           && status != CLBlastOpenCLOutOfHostMemory;
  pthread_mutex_unlock (&device->whole->lock);
  return status == CLBlastSuccess ? MORPH_DONE : MORPH_DECLINED;
}
