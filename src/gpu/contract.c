/* The kernels "contract" and "ragged-contract", whose operands are described in
   cpu/contract/kernels.c.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/driver.h"
#include "gpu/kernel.h"

#include <inttypes.h>

enum
{
  /* From this many terms, a product with a vector is a reduction's work.  */
  MANY_TERMS = 256,
  /* And from this many, so is any that has too few results to fill a device. */
  VERY_MANY_TERMS = 1 << 14,
  /* A GPU shares out this many multiplications sooner than a few work-groups go
     through SOME_TERMS or more, one panel after another.  */
  FEW_MULTIPLICATIONS = 1 << 21,
  SOME_TERMS = 64
};

void
product_add_axis (struct product *p, int64_t extent, int64_t a, int64_t b)
{
  int last = p->rank - 1;

  if (extent == 1)
    return;
  if (last < 0 || p->a_strides[last] != extent * a
      || p->b_strides[last] != extent * b)
    p->shape[last = p->rank++] = 1;
  p->shape[last] *= extent;
  p->a_strides[last] = a;
  p->b_strides[last] = b;
}

/* A's free axes join the batch, whose last axis then gives the rows if B does
   not change along it.  */
static bool
describe (struct product *p, const struct morph_kernel *kernel)
{
  const struct morph_layout *a = &kernel->layouts[0], *b = &kernel->layouts[1];
  const int64_t *axes = kernel->integers + 1;
  uint64_t a_used = 0, b_used = 0;

  *p = (struct product){ .m = 1,
                         .n = 1,
                         .k = a->shape[axes[0]],
                         .a_term = a->strides[axes[0]],
                         .b_term = b->strides[axes[1]] };
  for (int i = 0; i + 2 < kernel->integer_count; i += 2)
    {
      a_used |= 1ULL << axes[i];
      b_used |= 1ULL << axes[i + 1];
      if (i > 0)
        product_add_axis (p, a->shape[axes[i]], a->strides[axes[i]],
                          b->strides[axes[i + 1]]);
    }
  for (int axis = 0; axis < a->rank; axis++)
    if (!(a_used >> axis & 1))
      product_add_axis (p, a->shape[axis], a->strides[axis], 0);
  for (int axis = 0; axis < b->rank; axis++)
    if (!(b_used >> axis & 1) && b->shape[axis] != 1)
      {
        if (p->n != 1)
          return false;
        p->n = b->shape[axis];
        p->b_column = b->strides[axis];
      }
  if (p->rank > 0 && p->b_strides[p->rank - 1] == 0)
    {
      p->m = p->shape[--p->rank];
      p->a_row = p->a_strides[p->rank];
    }
  return true;
}

/* Large blocks read local memory least, if the matrices fill them and their two
   panels fit.  */
int
product_block (const struct product *p, const struct gpu_device *device)
{
  int64_t side = device->target.side, size = (int64_t)dtype_size (p->dtypes[2]);
  int block = size > 4 ? 2 : 4;

  if (min64 (p->m, p->n) <= 2 * side
      || 2 * side * (side * block + 1) * size > device->target.local_size)
    return 1;
  return block;
}

static int64_t
count_squares (const struct product *p, const struct gpu_device *device)
{
  int64_t edge = (int64_t)device->target.side * product_block (p, device);

  return extents_product (p->shape, p->rank) * ceiling_quotient (p->m, edge)
         * ceiling_quotient (p->n, edge);
}

static void
define_factor (struct text *source, const char *name, const char *cast,
               enum morph_dtype own, enum morph_dtype wanted)
{
  define_type (source, name, own);
  define_cast (source, cast, wanted, own);
  if (dtype_is_packed (own))
    text_add (source, "#define READ_%s(x, i) packed_ref (x, %d, i)\n", name,
              dtype_bits (own));
  else
    text_add (source, "#define READ_%s(x, i) x[i]\n", name);
}

/* Describe KERNEL, which may be ragged.  */
static void
measure (struct product *p, const struct morph_kernel *kernel)
{
  const struct morph_layout *a = &kernel->layouts[0], *b = &kernel->layouts[1];

  if (kernel->input_count == 2)
    describe (p, kernel);
  else
    *p = (struct product){ .m = a->shape[0],
                           .n = b->shape[b->rank - 1],
                           .k = a->shape[1],
                           .a_row = a->strides[0],
                           .a_term = a->strides[1],
                           .b_term = b->strides[b->rank - 2],
                           .b_column = b->strides[b->rank - 1],
                           .rank = b->rank == 2,
                           .shape = { kernel->layouts[2].shape[0] - 1 } };
  p->dtypes[0] = a->dtype;
  p->dtypes[1] = b->dtype;
  p->dtypes[2] = kernel->layouts[kernel->input_count].dtype;
}

static int
block_of (const struct gpu_device *device, const struct morph_kernel *kernel)
{
  struct product product;

  measure (&product, kernel);
  return product_block (&product, device);
}

void
product_write_source (struct text *source, const struct product *p,
                      const struct gpu_device *device, bool ragged)
{
  enum morph_dtype dtype = p->dtypes[2];

  define_operations (source, &device->target, 1ULL << dtype);
  define_type (source, "T", dtype);
  define_factor (source, "A", "FROM_A", p->dtypes[0], dtype);
  define_factor (source, "B", "FROM_B", p->dtypes[1], dtype);
  text_add (source,
            "#define BLOCK %d\n#define RAGGED %d\n#define IS_FLOAT %d\n"
            "#include \"gpu/kernels/contract.cl\"\n",
            product_block (p, device), ragged,
            dtype_table[dtype].kind == KIND_FLOAT);
}

static enum morph_answer
prepare_product (const struct gpu_device *device,
                 const struct morph_kernel *kernel, struct text *source,
                 void **state)
{
  struct product product;

  (void)state;
  measure (&product, kernel);
  product_write_source (source, &product, device, kernel->input_count == 3);
  return MORPH_DONE;
}

static void
pass_factors (struct gpu_launch *launch, const struct product *p,
              const struct morph_binding operands[3])
{
  const int64_t integers[]
      = { p->m, p->n, p->k, p->a_row, p->a_term, p->b_term, p->b_column };

  for (int i = 0; i < 3; i++)
    gpu_pass_binding (launch, operands[i]);
  gpu_pass_integers (launch, integers, sizeof integers / sizeof *integers);
}

/* Plain products.  */

/* Whether the composed form is the better: a fused reduction, which shares the
   terms of one result among many work-items, and carries rounding errors.  */
static bool
is_reduction (const struct gpu_device *device,
              const struct morph_kernel *kernel)
{
  struct product p;

  if (kernel->input_count != 2 || !describe (&p, kernel))
    return true;
  int64_t results = extents_product (p.shape, p.rank) * p.m * p.n;
  /* Nor do many small matrices fill the work-groups of a product.  */
  return (results >= device->target.busy_groups * device->target.group
          && 4 * p.m * p.n <= device->target.group)
         || (p.k >= MANY_TERMS && min64 (p.m, p.n) == 1)
         || (p.k >= VERY_MANY_TERMS && results <= 4L * device->target.group)
         || (p.k >= SOME_TERMS && results <= FEW_MULTIPLICATIONS / p.k
             && !device->target.is_processor);
}

/* Describe COUNT matrices with EXTENTS, and with STRIDES that end with the
   batch's, if BLAS can read them.  */
static bool
describe_factor (struct factor *x, int64_t count, const int64_t extents[2],
                 const int64_t strides[3])
{
  int along = strides[1] == 1;

  x->transposed = !along;
  x->leading = strides[!along];
  x->stride = strides[2];
  x->end = x->offset + (count - 1) * x->stride
           + (extents[!along] - 1) * x->leading + extents[along];
  return strides[along] == 1 && x->leading >= extents[along] && x->stride >= 0;
}

static enum morph_answer
multiply_by_blas (const struct gpu_device *device, const struct product *p,
                  const struct morph_binding operands[3])
{
  const int64_t extents[3][2]
      = { { p->m, p->k }, { p->k, p->n }, { p->m, p->n } };
  const int64_t strides[3][3] = { { p->a_row, p->a_term, p->a_strides[0] },
                                  { p->b_term, p->b_column, p->b_strides[0] },
                                  { p->n, 1, p->m * p->n } };
  struct factor x[3];

  for (int i = 0; i < 3; i++)
    {
      x[i] = (struct factor){ .dtype = p->dtypes[i],
                              .memory = operands[i].memory,
                              .offset = operands[i].offset };
      if (p->rank > 1
          || !describe_factor (&x[i], extents_product (p->shape, p->rank),
                               extents[i], strides[i]))
        return MORPH_DECLINED;
    }
  return driver_multiply (device, p, &x[0], &x[1], &x[2]);
}

enum morph_answer
product_enqueue (const struct gpu_call *call, const struct product *p,
                 const struct morph_binding operands[3])
{
  if (multiply_by_blas (call->device, p, operands) == MORPH_DONE)
    return MORPH_DONE;

  struct gpu_launch launch = { .call = call };
  int64_t batch[1 + 3 * MORPH_MAX_RANK] = { p->rank };
  for (int axis = 0; axis < p->rank; axis++)
    {
      batch[1 + axis] = p->shape[axis];
      batch[1 + axis + p->rank] = p->a_strides[axis];
      batch[1 + axis + 2 * p->rank] = p->b_strides[axis];
    }
  pass_factors (&launch, p, operands);
  gpu_pass_table (&launch, batch, 1 + 3 * p->rank);
  return gpu_enqueue (&launch, "contract", count_squares (p, call->device));
}

static enum morph_answer
run_contract (const struct gpu_call *call)
{
  struct product product;

  measure (&product, call->kernel);
  return product_enqueue (call, &product, call->bindings);
}

GPU_KERNEL (contract, .name = "contract", .prepare = prepare_product,
            .is_slow = is_reduction, .variant = block_of, .run = run_contract,
            .has_epilogue = true, .takes_narrow = true)

/* Ragged products.  Their offsets stay on the device, where BLAS cannot read
   them.  */

static void
report_offset (struct morph_run *run, int position,
               const struct morph_kernel *kernel, const int64_t *values)
{
  int64_t place = values[0], offset = values[1];
  int64_t before = values[2], limit = values[3];

  (void)kernel;
  if (offset < 0 || offset > limit)
    morph_refuse_at (run, position, -1, MORPH_ERROR_INDEX,
                     "offset %" PRId64 " is %" PRId64
                     ", outside the range from 0 to %" PRId64,
                     place, offset, limit);
  else
    morph_refuse_at (run, position, -1, MORPH_ERROR_VALUE,
                     "the offsets decrease from %" PRId64 " to %" PRId64
                     " at position %" PRId64,
                     before, offset, place);
}

static enum morph_answer
run_ragged (const struct gpu_call *call)
{
  const struct morph_layout *b = &call->kernel->layouts[1];
  const struct morph_layout *offsets = &call->kernel->layouts[2];
  struct gpu_launch launch = { .call = call };
  struct product product;

  measure (&product, call->kernel);
  pass_factors (&launch, &product,
                (struct morph_binding[]){ call->bindings[0], call->bindings[1],
                                          call->bindings[3] });
  gpu_pass_operand (&launch, 2);
  gpu_pass_integer (&launch, offsets->strides[0]);
  gpu_pass_integer (&launch, offsets->shape[0] - 1);
  gpu_pass_integer (&launch, b->rank == 3);
  gpu_pass_integer (&launch, b->rank == 3 ? b->strides[0] : 0);
  gpu_pass_faults (&launch, report_offset);
  return gpu_enqueue (&launch, "contract",
                      count_squares (&product, call->device));
}

GPU_KERNEL (ragged_contract, .name = "ragged-contract",
            .prepare = prepare_product, .variant = block_of, .run = run_ragged,
            .has_epilogue = true, .takes_narrow = true)
