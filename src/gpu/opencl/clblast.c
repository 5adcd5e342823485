/* Matrix products by CLBlast.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/opencl/product.h"

#include <clblast_c.h>

enum
{
  /* CLBlast takes seconds to build its kernels for a dtype, and pads matrices
     to its tiles.  Less than this gains nothing by them.  */
  LEAST_EXTENT = 32,
  LEAST_MULTIPLICATIONS = 1 << 22
};

/* A factor as BLAS sees it, in row-major order.  */
struct factor
{
  cl_mem memory;
  CLBlastTranspose transpose;
  size_t offset, leading, stride;
};

/* Describe input INDEX, which has ROWS by COLUMNS matrices, if BLAS can.  */
static bool
describe (struct factor *factor, const struct opencl_call *call, int index,
          const int64_t extents[2], const int64_t strides[2], int64_t stride)
{
  int along = strides[1] == 1;

  *factor = (struct factor){ .memory = call->bindings[index].memory,
                             .transpose
                             = along ? CLBlastTransposeNo : CLBlastTransposeYes,
                             .offset = (size_t)call->bindings[index].offset,
                             .leading = (size_t)strides[!along],
                             .stride = (size_t)stride };
  return strides[along] == 1 && strides[!along] >= extents[along]
         && stride >= 0;
}

/* Whether the three operands have one dtype, and offsets that fit in the `int'
   of CLBlast's kernels, even when padded.  */
static bool
is_plain (const struct opencl_call *call)
{
  const struct morph_layout *layouts = call->kernel->layouts;
  int64_t low, high;

  for (int i = 0; i < 3; i++)
    if (layouts[i].dtype != layouts[0].dtype
        || !layout_span (&layouts[i], &low, &high)
        || call->bindings[i].offset + high > INT32_MAX / 4)
      return false;
  return true;
}

#define GEMM(letter, one, zero)                                                \
  (count == 1 ? CLBlast##letter##gemm (                                        \
       CLBlastLayoutRowMajor, a->transpose, b->transpose, m, n, k, one,        \
       a->memory, a->offset, a->leading, b->memory, b->offset, b->leading,     \
       zero, c->memory, c->offset, n, &queue, NULL)                            \
              : CLBlast##letter##gemmStridedBatched (                          \
                  CLBlastLayoutRowMajor, a->transpose, b->transpose, m, n, k,  \
                  one, a->memory, a->offset, a->leading, a->stride, b->memory, \
                  b->offset, b->leading, b->stride, zero, c->memory,           \
                  c->offset, n, m * n, count, &queue, NULL))

static CLBlastStatusCode
enqueue (const struct opencl_call *call, const struct product *product,
         const struct factor *a, const struct factor *b, size_t count)
{
  const struct morph_binding *c = &call->bindings[2];
  cl_command_queue queue = call->device->queue;
  size_t m = product->m, n = product->n, k = product->k;
  const cl_float2 c32_one = { { 1, 0 } }, c32_zero = { { 0, 0 } };
  const cl_double2 c64_one = { { 1, 0 } }, c64_zero = { { 0, 0 } };

  switch (call->kernel->layouts[2].dtype)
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
clblast_multiply (const struct opencl_call *call, const struct product *p)
{
  int64_t count = extents_product (p->shape, p->rank);
  struct factor a, b;

  if (min64 (min64 (p->m, p->n), p->k) < LEAST_EXTENT
      || (double)(count * p->m * p->n) * (double)p->k < LEAST_MULTIPLICATIONS
      || p->rank > 1 || !is_plain (call)
      || !describe (&a, call, 0, (int64_t[]){ p->m, p->k },
                    (int64_t[]){ p->a_row, p->a_term }, p->a_strides[0])
      || !describe (&b, call, 1, (int64_t[]){ p->k, p->n },
                    (int64_t[]){ p->b_term, p->b_column }, p->b_strides[0]))
    return MORPH_DECLINED;

  /* It fails where its tuning does not suit the device, which may take seconds
     to find out, or where there is no room for its padded copies.  Our own
     kernel needs neither.  */
  bool *fails = &call->device->clblast_fails[call->kernel->layouts[2].dtype];
  CLBlastStatusCode status = CLBlastNotImplemented;

  pthread_mutex_lock (&call->device->lock);
  if (!*fails)
    status = enqueue (call, p, &a, &b, (size_t)count);
  *fails = status != CLBlastSuccess && status != CLBlastTempBufferAllocFailure
           && status != CLBlastOpenCLOutOfResources
           && status != CLBlastOpenCLOutOfHostMemory;
  pthread_mutex_unlock (&call->device->lock);
  return status == CLBlastSuccess ? MORPH_DONE : MORPH_DECLINED;
}
