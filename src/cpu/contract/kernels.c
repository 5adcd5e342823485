/* The kernels "contract", "scaled-contract" and "ragged-contract".  Their
   program is an epilogue, their first integer an `enum engine', and their
   output's dtype the one in which they multiply and add.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/contract/contraction.h"
#include "cpu/tiles/tiles.h"

#include <inttypes.h>
#include <string.h>

/* What "contract" prepares; with two SCALINGS, "scaled-contract".  */
struct prepared
{
  struct contraction contraction;
  struct scaling scalings[];
};

/* Add an innermost axis to the batch, merged with the last where it can be, and
   where that is not among the first FIXED.  */
static void
add_batch_axis (struct contraction *contraction, int fixed, int64_t extent,
                int64_t a_stride, int64_t b_stride)
{
  int axis = contraction->rank - 1;

  if (extent == 1)
    return;
  if (axis >= fixed && contraction->a_strides[axis] == extent * a_stride
      && contraction->b_strides[axis] == extent * b_stride)
    extent *= contraction->shape[axis];
  else
    axis = contraction->rank++;
  contraction->shape[axis] = extent;
  contraction->a_strides[axis] = a_stride;
  contraction->b_strides[axis] = b_stride;
}

/* The product of M by K and K by N matrices.  Along an extent of 1, a stride
   is replaced by the one that the quickest methods look for.  */
static struct gemm
make_product (int64_t m, int64_t n, int64_t k, int64_t a_row, int64_t a_column,
              int64_t b_row, int64_t b_column)
{
  return (struct gemm){ .m = m,
                        .n = n,
                        .k = k,
                        .a = { NULL, m > 1 ? a_row : k, k > 1 ? a_column : 1 },
                        .b = { NULL, k > 1 ? b_row : n, n > 1 ? b_column : 1 },
                        .c_row = n };
}

/* Fill in CONTRACTION's batch and product.  Axes that are free in A join the
   batch, whose last axis then gives the rows, if B does not change along it.
   With B_VARIES, B's scale changes along the batch axes, even if B does not. */
static bool
describe_axes (struct contraction *contraction,
               const struct morph_kernel *kernel, int integer_count,
               bool b_varies)
{
  const struct morph_layout *a = &kernel->layouts[0], *b = &kernel->layouts[1];
  int64_t a_term = kernel->integers[1], b_term = kernel->integers[2];
  uint64_t a_used = 1ULL << a_term, b_used = 1ULL << b_term;
  int64_t m = 1, a_row = 0, n = 1, b_column = 1;

  for (int i = 3; i < integer_count; i += 2)
    {
      int64_t a_axis = kernel->integers[i], b_axis = kernel->integers[i + 1];
      add_batch_axis (contraction, 0, a->shape[a_axis], a->strides[a_axis],
                      b->strides[b_axis]);
      a_used |= 1ULL << a_axis;
      b_used |= 1ULL << b_axis;
    }
  int fixed = b_varies ? contraction->rank : 0;
  for (int axis = 0; axis < a->rank; axis++)
    if (!(a_used >> axis & 1))
      add_batch_axis (contraction, fixed, a->shape[axis], a->strides[axis], 0);
  for (int axis = 0; axis < b->rank; axis++)
    if (!(b_used >> axis & 1) && b->shape[axis] != 1)
      {
        if (n != 1)
          return false;
        n = b->shape[axis];
        b_column = b->strides[axis];
      }

  int last = contraction->rank - 1;
  if (last >= fixed && contraction->b_strides[last] == 0)
    {
      m = contraction->shape[last];
      a_row = contraction->a_strides[last];
      contraction->rank--;
    }
  contraction->product
      = make_product (m, n, a->shape[a_term], a_row, a->strides[a_term],
                      b->strides[b_term], b_column);
  return true;
}

static struct method
kernel_method (const struct morph_kernel *kernel)
{
  return method_for (kernel->layouts[0].dtype, kernel->layouts[1].dtype,
                     kernel->layouts[kernel->input_count].dtype);
}

/* Fill in SCALING for factor number SIDE, whose scale is input OPERAND.  */
static void
describe_scale (struct scaling *scaling, const struct morph_kernel *kernel,
                int integer_count, int side, int operand)
{
  const struct morph_layout *a = &kernel->layouts[0];
  const struct morph_layout *x = &kernel->layouts[side];
  const struct morph_layout *scale = &kernel->layouts[operand];
  const int64_t *integers = kernel->integers;
  uint64_t a_used = 0, used = 0;

  *scaling = (struct scaling){ operand, scale->dtype, ruler_at_rest,
                               ruler_at_rest, ruler_at_rest };
  for (int i = 1; i < integer_count; i += 2)
    {
      int64_t axis = integers[i + side];
      ruler_add_axis (i == 1 ? &scaling->terms : &scaling->rows, x->shape[axis],
                      scale->shape[axis], scale->strides[axis]);
      a_used |= 1ULL << integers[i];
      used |= 1ULL << axis;
    }
  for (int axis = 0; side == 1 && axis < a->rank; axis++)
    if (!(a_used >> axis & 1))
      ruler_add_axis (&scaling->rows, a->shape[axis], 1, 0);
  for (int axis = 0; axis < x->rank; axis++)
    if (!(used >> axis & 1))
      ruler_add_axis (side == 0 ? &scaling->rows : &scaling->columns,
                      x->shape[axis], scale->shape[axis], scale->strides[axis]);
}

static bool
divides (const struct morph_layout *scale, const struct morph_layout *x)
{
  for (int axis = 0; axis < x->rank; axis++)
    if (scale->shape[axis] == 0 || x->shape[axis] % scale->shape[axis] != 0)
      return false;
  return true;
}

static bool
ruler_moves (const struct ruler *ruler)
{
  for (int axis = 0; axis < ruler->rank; axis++)
    if (ruler->axes[axis].block < ruler->axes[axis].extent)
      return true;
  return false;
}

dot_function
contraction_dot (const struct morph_kernel *kernel)
{
  const struct morph_layout *layouts = kernel->layouts;
  enum morph_dtype dtype = layouts[0].dtype;
  const struct gemm_kernels *kernels = gemm_kernels_for (dtype);

  return kernels && kernel->input_count == 2
                 && kernel->integers[0] != ENGINE_OPENBLAS
                 && layouts[0].rank == 1 && layouts[1].rank == 1
                 && layouts[1].dtype == dtype && layouts[2].dtype == dtype
             ? kernels->dot
             : NULL;
}

static bool
is_short_dot (const struct morph_kernel *kernel)
{
  return contraction_dot (kernel) && kernel->layouts[0].shape[0] <= LONGEST_DOT;
}

static enum morph_answer
run_dot (const struct cpu_call *call)
{
  const struct morph_layout *a = call->kernel->layouts, *b = a + 1;
  struct attached *epilogue = call->program ? attached_begin (call, 1) : NULL;

  contraction_dot (call->kernel) (cpu_operand (call, 2), cpu_operand (call, 0),
                                  a->strides[0], cpu_operand (call, 1),
                                  b->strides[0], a->shape[0]);
  if (epilogue)
    attached_run (epilogue, 0, 0, 1);
  return run_failed (call->run) ? MORPH_REFUSED : MORPH_DONE;
}

/* Inputs: A and B, which has at most one free axis.  Integers after the first:
   the contracting axes of A and of B, then theirs for each batch axis.

   "scaled-contract" has a scale after them for A, B or both, and two more
   integers: their numbers among the inputs, or 0.  A scale has its factor's
   rank, extents that divide its factor's, and a dtype that is no wider than the
   output's, which is not complex.  */
static enum morph_answer
prepare_contract (const struct morph_kernel *kernel, void **state,
                  struct morph_run *run)
{
  if (is_short_dot (kernel))
    return MORPH_DONE;

  const struct morph_layout *output = &kernel->layouts[kernel->input_count];
  bool is_scaled = kernel->input_count > 2;
  int integer_count = kernel->integer_count - 2 * is_scaled;
  size_t size = sizeof (struct prepared)
                + (is_scaled ? 2 * sizeof (struct scaling) : 0);
  struct prepared *prepared = *state = cpu_allocate_state (size, run);

  if (!prepared)
    return MORPH_REFUSED;
  memset (prepared, 0, size);
  for (int side = 0; is_scaled && side < 2; side++)
    {
      int operand = (int)kernel->integers[integer_count + side];
      if (operand == 0)
        continue;
      if (!divides (&kernel->layouts[operand], &kernel->layouts[side]))
        return MORPH_DECLINED;
      describe_scale (&prepared->scalings[side], kernel, integer_count, side,
                      operand);
    }

  struct contraction *contraction = &prepared->contraction;
  contraction->method = kernel_method (kernel);
  contraction->method.decodes |= is_scaled;
  if (!contraction->method.kernels
      || !describe_axes (contraction, kernel, integer_count,
                         is_scaled
                             && ruler_moves (&prepared->scalings[1].rows)))
    return MORPH_DECLINED;
  if (extents_product (output->shape, output->rank) > 0)
    contraction_plan (contraction, kernel->integers[0]);
  return MORPH_DONE;
}

/* Set *DATA for CALL, or return false if the run is refused.  */
static bool
bind (const struct cpu_call *call, int workers, struct contraction_data *data)
{
  const struct morph_binding *bindings = call->bindings;
  const struct morph_layout *c
      = &call->kernel->layouts[call->kernel->input_count];

  *data = (struct contraction_data){
    .a = cpu_operand (call, 0),
    .b = cpu_operand (call, 1),
    .factors
    = { { .memory = bindings[0].memory, .offset = bindings[0].offset },
        { .memory = bindings[1].memory, .offset = bindings[1].offset } },
    .c = cpu_operand (call, call->kernel->input_count),
    .is_cold = is_worth_streaming (c, extents_product (c->shape, c->rank)
                                          * (int64_t)dtype_size (c->dtype)),
    .epilogue = call->program ? attached_begin (call, workers) : NULL
  };
  return data->epilogue || !call->program;
}

static enum morph_answer
run_contract (const struct cpu_call *call)
{
  const struct prepared *prepared = call->state;
  if (!prepared)
    return run_dot (call);

  const struct contraction *contraction = &prepared->contraction;
  struct contraction_data data;

  if (!bind (call, contraction_workers (contraction, call->run), &data))
    return MORPH_REFUSED;
  for (int side = 0; call->kernel->input_count > 2 && side < 2; side++)
    if (prepared->scalings[side].operand)
      {
        data.factors[side].scaling = &prepared->scalings[side];
        data.factors[side].scale
            = call->bindings[prepared->scalings[side].operand];
      }
  return contraction_run (contraction, &data, call->run);
}

CPU_KERNEL (contract, .name = "contract", .prepare = prepare_contract,
            .run = run_contract, .takes_narrow = true)
CPU_KERNEL (scaled_contract, .name = "scaled-contract",
            .prepare = prepare_contract, .run = run_contract,
            .takes_narrow = true)

/* Return a copy of CALL's offsets, which another thread cannot change once they
   are checked against LIMIT; or null if the run is refused.  */
static const int64_t *
checked_offsets (const struct cpu_call *call, int64_t limit)
{
  const struct morph_layout *layout = &call->kernel->layouts[2];
  const int64_t *given = cpu_operand (call, 2);
  int64_t *offsets
      = morph_run_allocate (call->run, layout->shape[0] * sizeof *offsets);

  for (int64_t i = 0; offsets && i < layout->shape[0]; i++)
    {
      offsets[i] = given[i * layout->strides[0]];
      if (offsets[i] < 0 || offsets[i] > limit)
        morph_refuse (call->run, MORPH_ERROR_INDEX,
                      "offset %" PRId64 " is %" PRId64
                      ", outside the range from 0 to %" PRId64,
                      i, offsets[i], limit);
      else if (i > 0 && offsets[i] < offsets[i - 1])
        morph_refuse (call->run, MORPH_ERROR_VALUE,
                      "the offsets decrease from %" PRId64 " to %" PRId64
                      " at position %" PRId64,
                      offsets[i - 1], offsets[i], i);
      if (run_failed (call->run))
        return NULL;
    }
  return offsets;
}

/* Do the M rows of the output from number ROW, as the product of K terms of
   CALL's factors from the offsets A_START and B_START.  */
static bool
run_segment (const struct cpu_call *call, struct contraction_data data,
             int64_t row, int64_t m, int64_t k, int64_t a_start,
             int64_t b_start)
{
  const struct morph_layout *a = &call->kernel->layouts[0];
  const struct morph_layout *b = &call->kernel->layouts[1];
  const int64_t *b_strides = b->strides + b->rank - 2;
  int64_t n = b->shape[b->rank - 1];
  struct contraction segment;

  if (m == 0)
    return true;
  segment.method = kernel_method (call->kernel);
  segment.product = make_product (m, n, k, a->strides[0], a->strides[1],
                                  b_strides[0], b_strides[1]);
  segment.rank = 0;
  contraction_plan (&segment, call->kernel->integers[0]);
  data.a = (const char *)data.a + a_start * segment.method.a_size;
  data.b = (const char *)data.b + b_start * segment.method.b_size;
  data.factors[0].offset += a_start;
  data.factors[1].offset += b_start;
  data.c = (char *)data.c + row * n * segment.method.size;
  data.first = row * n;
  morph_run_poll (call->run);
  return contraction_run (&segment, &data, call->run) == MORPH_DONE;
}

/* Inputs: the matrix A, B, and the s64 offsets of the segments.  If B has a
   matrix for each segment, they divide A's rows, and the rows in none give
   zeros.  If B is one matrix, they divide the terms, and each gives a matrix.
 */
static enum morph_answer
run_ragged (const struct cpu_call *call)
{
  const struct morph_layout *a = &call->kernel->layouts[0];
  const struct morph_layout *b = &call->kernel->layouts[1];
  int64_t segments = call->kernel->layouts[2].shape[0] - 1;
  int64_t m = a->shape[0], k = a->shape[1];
  bool by_rows = b->rank == 3;
  const int64_t *offsets = checked_offsets (call, by_rows ? m : k);
  struct contraction_data data;
  bool ok = offsets && bind (call, call->run->threads, &data);

  for (int64_t e = 0; ok && e < segments; e++)
    {
      int64_t start = offsets[e], length = offsets[e + 1] - start;
      ok = by_rows ? run_segment (call, data, start, length, k,
                                  start * a->strides[0], e * b->strides[0])
                   : run_segment (call, data, e * m, m, length,
                                  start * a->strides[1], start * b->strides[0]);
    }
  if (ok && by_rows)
    ok = run_segment (call, data, 0, offsets[0], 0, 0, 0)
         && run_segment (call, data, offsets[segments], m - offsets[segments],
                         0, 0, 0);
  return ok ? MORPH_DONE : MORPH_REFUSED;
}

CPU_KERNEL (ragged_contract, .name = "ragged-contract", .run = run_ragged,
            .takes_narrow = true)
