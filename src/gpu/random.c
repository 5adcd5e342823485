/* The kernels "random" and "random-box".
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/kernels.h"
#include "cpu/maths/polynomials.h"
#include "gpu/kernel.h"

#include <string.h>

enum
{
  BLOCK_BYTES = 16
};

static bool
is_box (const struct morph_kernel *kernel)
{
  return strcmp (kernel->name, "random-box") == 0;
}

static void
define_log_terms (struct text *source, bool single)
{
  int count = single ? (int)(sizeof log_terms_f32 / sizeof (float))
                     : (int)(sizeof log_terms_f64 / sizeof (double));

  /* As bits, since printf's decimal point depends on the locale.  */
  text_add (source, "#define LOG_TERMS");
  for (int i = count - 1; i >= 0; i--)
    {
      uint32_t narrow;
      uint64_t wide;
      if (single)
        memcpy (&narrow, &log_terms_f32[i], sizeof narrow);
      else
        memcpy (&wide, &log_terms_f64[i], sizeof wide);
      text_add (source, " AS_REAL ((word)%#llx),",
                (unsigned long long)(single ? narrow : wide));
    }
  text_add (source, "\n");
}

static enum morph_answer
prepare_random (const struct gpu_device *device,
                const struct morph_kernel *kernel, struct text *source,
                void **state)
{
  static const char *const names[]
      = { "BITS", "KEYS", "UNIFORM", "NORMAL", "BELOW" };
  int size = (int)dtype_size (kernel->layouts[kernel->input_count].dtype);

  (void)device, (void)state;
  if (kernel->integers[0] == DRAW_NORMAL)
    define_log_terms (source, size == 4);
  text_add (source,
            "#define WORD_BITS %d\n#define IS_BOX %d\n#define DRAW_%s\n"
            "#include \"gpu/kernels/random.cl\"\n",
            8 * size, is_box (kernel), names[kernel->integers[0]]);
  return MORPH_DONE;
}

/* Fill BOX as the kernel takes it, and return the position of its corner.  */
static int64_t
describe_box (const struct morph_kernel *kernel, const int64_t *shape, int rank,
              int64_t *box)
{
  const int64_t *whole = kernel->integers + 1, *starts = whole + rank;
  int64_t corner = 0, stride = 1;

  for (int axis = rank - 1; axis >= 0; axis--)
    {
      box[axis] = shape[axis];
      box[rank + axis] = stride;
      corner += starts[axis] * stride;
      stride *= whole[axis];
    }
  return corner;
}

static enum morph_answer
run_random (const struct gpu_call *call)
{
  const struct morph_kernel *kernel = call->kernel;
  const struct morph_layout *out = &kernel->layouts[kernel->input_count];
  int key_axes = kernel->layouts[0].rank - 1;
  int box_rank = is_box (kernel) ? out->rank - key_axes : 0;
  int64_t key_count = extents_product (out->shape, key_axes);
  int64_t size = extents_product (out->shape + key_axes, out->rank - key_axes);
  int64_t items = is_box (kernel)
                      ? size
                      : ceiling_quotient (
                          size, BLOCK_BYTES / (int64_t)dtype_size (out->dtype));
  int64_t box[2 * MORPH_MAX_RANK + 1] = { 0 };
  int64_t corner = describe_box (kernel, out->shape + key_axes, box_rank, box);
  struct gpu_launch launch = { .call = call };

  /* Without bounds, the keys stand in for them and are not read.  */
  gpu_pass_operand (&launch, 0);
  gpu_pass_operand (&launch, kernel->input_count - 1);
  gpu_pass_operand (&launch, kernel->input_count);
  gpu_pass_integer (&launch, key_count);
  gpu_pass_integer (&launch, size);
  gpu_pass_integer (&launch, items);
  gpu_pass_integer (&launch, kernel->layouts[kernel->input_count - 1].rank > 0);
  gpu_pass_table (&launch, box, 2 * box_rank + 1);
  gpu_pass_integer (&launch, box_rank);
  gpu_pass_integer (&launch, corner);
  return gpu_enqueue_items (&launch, "draw", key_count * items);
}

GPU_KERNEL (random, .name = "random", .prepare = prepare_random,
            .run = run_random, .has_epilogue = true)
GPU_KERNEL (random_box, .name = "random-box", .prepare = prepare_random,
            .run = run_random)
