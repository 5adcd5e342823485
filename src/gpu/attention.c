/* The kernels "attention" and "attention-backward", whose operands are
   described in cpu/attention.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/kernel.h"

enum
{
  GREATEST_SPREAD = 8,
  GREATEST_BLOCK = 4,
  /* The sums of a result that a work-item has registers for, in bytes.  */
  SUM_BYTES = 64,
  /* Up to this many queries each get a group.  */
  FEW_QUERIES = 4,
  /* The shapes and the operands of the table of gpu/kernels/attention.cl.  */
  SHAPES = 3,
  OPERANDS = 7
};

/* The backward kernel's last two inputs follow the optional mask.  */
enum
{
  QUERIES,
  KEYS,
  VALUES,
  SCALE,
  MASK
};

static bool
is_backward (const struct morph_kernel *kernel)
{
  return kernel->output_count == 3;
}

static bool
is_masked (const struct morph_kernel *kernel)
{
  return kernel->input_count - 2 * is_backward (kernel) > MASK;
}

/* The columns of a result that a work-item adds up.  */
static int
spread (const struct gpu_device *device, const struct morph_kernel *kernel)
{
  int last = kernel->layouts[KEYS].rank - 1, count = 1;
  int64_t columns
      = max64 (kernel->layouts[VALUES].shape[last],
               is_backward (kernel) ? kernel->layouts[KEYS].shape[last] : 0);

  while (count < min64 (GREATEST_SPREAD, device->target.side)
         && (int64_t)count * device->target.side < columns)
    count *= 2;
  return count;
}

/* The rows of a result that a work-item adds up, or 0 if a group has one.  */
static int
block (const struct gpu_device *device, const struct morph_kernel *kernel)
{
  const struct morph_layout *out = &kernel->layouts[kernel->input_count];
  int64_t queries = out->shape[out->rank - 2], side = device->target.side;
  int64_t matrices = extents_product (out->shape, out->rank - 2);
  int64_t size = (int64_t)dtype_size (kernel->layouts[SCALE].dtype);
  int64_t columns = spread (device, kernel);
  int count = GREATEST_BLOCK;

  if (queries <= FEW_QUERIES && !is_backward (kernel))
    return 0;
  for (; count > 1; count /= 2)
    {
      int64_t edge = side * count,
              groups = matrices * ceiling_quotient (queries, edge);
      /* More than the elements of the kernels' workspace.  */
      int64_t shared
          = (edge + 3 * side + 1) * (edge + 1) + side * side * columns;
      if (2 * queries > edge && 10 * groups >= device->target.busy_groups
          && count * columns * size <= SUM_BYTES
          && shared * size <= device->target.local_size)
        break;
    }
  return count;
}

static int
variant (const struct gpu_device *device, const struct morph_kernel *kernel)
{
  return spread (device, kernel) * (GREATEST_BLOCK + 1)
         + block (device, kernel);
}

static void
define_mask (struct text *source, const struct morph_kernel *kernel)
{
  enum morph_dtype dtype
      = is_masked (kernel) ? kernel->layouts[MASK].dtype : MORPH_bool;

  define_type (source, "M", dtype);
  define_cast (source, "FROM_M", kernel->layouts[SCALE].dtype, dtype);
  text_add (source, "#define MASKED(score, m) (%s)\n",
            !is_masked (kernel) ? "score"
            : dtype == MORPH_bool
                ? "m ? score : HIDDEN"
                : "FROM_M (m) == HIDDEN ? HIDDEN : score + FROM_M (m)");
}

static enum morph_answer
prepare_attention (const struct gpu_device *device,
                   const struct morph_kernel *kernel, struct text *source,
                   void **state)
{
  const struct morph_layout *layouts = kernel->layouts;
  enum morph_dtype real = layouts[SCALE].dtype, own = layouts[QUERIES].dtype;

  (void)state;
  if (layouts[KEYS].dtype != own || layouts[VALUES].dtype != own)
    return MORPH_DECLINED;
  define_operations (source, &device->target, 1ULL << real);
  define_type (source, "T", real);
  define_type (source, "X", own);
  define_cast (source, "FROM_X", real, own);
  define_cast (source, "TO_X", own, real);
  define_mask (source, kernel);
  if (is_backward (kernel))
    {
      enum morph_dtype cotangent = layouts[kernel->input_count - 2].dtype;
      define_type (source, "G", cotangent);
      define_cast (source, "FROM_G", real, cotangent);
    }
  text_add (source,
            "#define BLOCK %d\n#define SPREAD %d\n#define BACKWARD %d\n"
            "#include \"gpu/kernels/attention.cl\"\n",
            block (device, kernel), spread (device, kernel),
            is_backward (kernel));
  return MORPH_DONE;
}

/* What all three kernels need to know.  */
struct attention
{
  int rank; /* Of the batch.  */
  int64_t queries, keys, width, value_width;
  int64_t matrices, key_matrices, members;
  int64_t table[(SHAPES + OPERANDS) * MORPH_MAX_RANK];
};

/* Fill in the strides of the table's operands.  */
static void
describe_strides (struct attention *a, const struct morph_kernel *kernel)
{
  int last = kernel->input_count - 1, rank = a->rank;
  const int inputs[OPERANDS - 1] = { QUERIES,
                                     KEYS,
                                     VALUES,
                                     is_masked (kernel) ? MASK : -1,
                                     is_backward (kernel) ? last - 1 : -1,
                                     is_backward (kernel) ? last : -1 };
  int64_t *strides = a->table + (int64_t)SHAPES * rank;

  for (int i = 0; i < OPERANDS - 1; i++, strides += rank + 2)
    for (int axis = 0; inputs[i] >= 0 && axis < rank + 2; axis++)
      if (kernel->layouts[inputs[i]].shape[axis] > 1)
        strides[axis] = kernel->layouts[inputs[i]].strides[axis];

  /* The statistics are contiguous, with two columns.  */
  strides[rank + 1] = 1;
  strides[rank] = 2;
  for (int axis = rank - 1; axis >= 0; axis--)
    strides[axis] = strides[axis + 1]
                    * (axis == rank - 1 ? a->queries : a->table[axis + 1]);
}

static void
describe (struct attention *a, const struct morph_kernel *kernel)
{
  const struct morph_layout *layouts = kernel->layouts;
  const struct morph_layout *outputs = layouts + kernel->input_count;
  int rank = outputs->rank - 2;

  *a = (struct attention){ .rank = rank,
                           .queries = layouts[QUERIES].shape[rank],
                           .keys = layouts[KEYS].shape[rank],
                           .width = layouts[KEYS].shape[rank + 1],
                           .value_width = layouts[VALUES].shape[rank + 1] };

  int64_t *whole = a->table, *own = whole + rank, *family = own + rank;
  for (int axis = 0; axis < rank; axis++)
    {
      whole[axis] = outputs[0].shape[axis];
      own[axis] = outputs[is_backward (kernel)].shape[axis];
      family[axis] = own[axis] == 1 ? max64 (whole[axis], 1) : 1;
    }
  a->matrices = extents_product (whole, rank);
  if (a->matrices == 0)
    a->queries = 0;
  a->key_matrices = extents_product (own, rank);
  a->members = extents_product (family, rank);
  describe_strides (a, kernel);
}

/* Pass the INPUTS for results of MATRICES, ROWS and COLUMNS, and return how
   many groups those need.  */
static int64_t
pass_inputs (struct gpu_launch *launch, const struct attention *a,
             int64_t matrices, int64_t rows, int64_t columns)
{
  const struct morph_kernel *kernel = launch->call->kernel;
  int64_t side = launch->call->device->target.side;
  int64_t chunks = ceiling_quotient (
      max64 (columns, 1), side * spread (launch->call->device, kernel));
  const int64_t integers[]
      = { a->rank,        a->queries,          a->keys, a->width,
          a->value_width, kernel->integers[0], chunks };

  for (int i = QUERIES; i <= MASK; i++)
    gpu_pass_operand (launch, i < MASK || is_masked (kernel) ? i : SCALE);
  gpu_pass_table (launch, a->table,
                  SHAPES * a->rank + OPERANDS * (a->rank + 2));
  gpu_pass_integers (launch, integers, sizeof integers / sizeof *integers);
  return matrices
         * ceiling_quotient (
             rows, max64 (side * block (launch->call->device, kernel), 1))
         * chunks;
}

static enum morph_answer
run_attention (const struct gpu_call *call)
{
  struct gpu_launch launch = { .call = call };
  struct attention a;

  describe (&a, call->kernel);
  int64_t groups
      = pass_inputs (&launch, &a, a.matrices, a.queries, a.value_width);
  gpu_pass_operand (&launch, call->kernel->input_count);
  return gpu_enqueue (&launch, "attend", groups);
}

GPU_KERNEL (attention, .name = "attention", .prepare = prepare_attention,
            .run = run_attention, .variant = variant)

static void
pass_backward_inputs (struct gpu_launch *launch, void *statistics)
{
  gpu_pass_operand (launch, launch->call->kernel->input_count - 2);
  gpu_pass_operand (launch, launch->call->kernel->input_count - 1);
  gpu_pass_binding (launch, (struct morph_binding){ .memory = statistics });
}

static enum morph_answer
run_backward (const struct gpu_call *call)
{
  const struct morph_kernel *kernel = call->kernel;
  struct gpu_launch launch = { .call = call };
  struct attention a;

  describe (&a, kernel);
  void *statistics = morph_run_allocate_device (
      call->run, 2 * max64 (a.matrices * a.queries, 1)
                     * dtype_size (kernel->layouts[SCALE].dtype));
  if (!statistics)
    return MORPH_REFUSED;

  int64_t groups = pass_inputs (&launch, &a, a.matrices, a.queries, a.width);
  pass_backward_inputs (&launch, statistics);
  gpu_pass_operand (&launch, kernel->input_count);
  if (gpu_enqueue (&launch, "differentiate_queries", groups) != MORPH_DONE)
    return MORPH_REFUSED;

  launch.count = 0;
  groups = pass_inputs (&launch, &a, a.key_matrices, a.keys,
                        max64 (a.width, a.value_width));
  pass_backward_inputs (&launch, statistics);
  gpu_pass_operand (&launch, kernel->input_count + 1);
  gpu_pass_operand (&launch, kernel->input_count + 2);
  gpu_pass_integer (&launch, a.members);
  return gpu_enqueue (&launch, "differentiate_keys", groups);
}

GPU_KERNEL (attention_backward, .name = "attention-backward",
            .prepare = prepare_attention, .run = run_backward,
            .variant = variant)
