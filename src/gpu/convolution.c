/* The kernel "convolution": the windows of some images are laid out as
   matrices, which the filters multiply.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/product.h"

enum
{
  /* Fewer filters in a group do not repay storing its windows.  */
  LEAST_FILTERS = 8,
  /* The windows that are stored at once, unless one image has more.  */
  WINDOW_BYTES = 64 << 20,
  /* Of the device's memory, one image's windows may take one part in this.  */
  MEMORY_PARTS = 16,
  AXIS_SIZE = 7
};

/* The bytes of one image's windows.  It is real, lest it overflow.  */
static double
window_bytes (const struct product *p, const struct morph_kernel *kernel)
{
  return (double)kernel->integers[0] * (double)p->k * (double)p->n
         * (double)dtype_size (p->dtypes[1]);
}

/* Describe the product for IMAGES.  */
static void
describe (struct product *p, const struct morph_kernel *kernel, int64_t images)
{
  const struct morph_layout *filters = &kernel->layouts[1];
  const struct morph_layout *out = &kernel->layouts[2];
  int64_t groups = kernel->integers[0];
  int64_t k = extents_product (filters->shape + 1, filters->rank - 1);
  int64_t n = extents_product (out->shape + 2, out->rank - 2);

  *p = (struct product){ .m = filters->shape[0] / groups,
                         .n = n,
                         .k = k,
                         .a_row = k,
                         .a_term = 1,
                         .b_term = n,
                         .b_column = 1,
                         .dtypes = { out->dtype, out->dtype, out->dtype } };
  if (images > 0)
    {
      product_add_axis (p, images, 0, groups * k * n);
      product_add_axis (p, groups, p->m * k, k * n);
    }
}

/* Whether to leave it to a fused reduction, which stores no window.  */
static bool
is_reduction (const struct gpu_device *device,
              const struct morph_kernel *kernel)
{
  struct product p;

  describe (&p, kernel, 0);
  return p.m < LEAST_FILTERS || p.k == 0 || p.n == 1
         || window_bytes (&p, kernel)
                > (double)device->about.memory_size / MEMORY_PARTS
         || window_bytes (&p, kernel) > INT32_MAX;
}

static int
block_of (const struct gpu_device *device, const struct morph_kernel *kernel)
{
  struct product p;

  describe (&p, kernel, 0);
  return product_block (&p, device);
}

static enum morph_answer
prepare_convolution (const struct gpu_device *device,
                     const struct morph_kernel *kernel, struct text *source,
                     void **state)
{
  struct product p;

  (void)state;
  describe (&p, kernel, 0);
  product_write_source (source, &p, device, false);
  text_add (source, "#define AXES %d\n#include \"gpu/kernels/windows.cl\"\n",
            kernel->layouts[0].rank - 2);
  return MORPH_DONE;
}

/* Queue the storing in WINDOWS of those of COUNT images from number FIRST.  */
static enum morph_answer
store_windows (const struct gpu_call *call, const struct product *p,
               void *windows, int64_t first, int64_t count)
{
  const struct morph_layout *x = call->kernel->layouts;
  const struct morph_layout *filters = x + 1, *out = x + 2;
  struct morph_binding images = call->bindings[0];
  struct gpu_launch launch = { .call = call };
  int64_t table[AXIS_SIZE * MORPH_MAX_RANK + 1] = { 0 }, *row = table;
  int64_t lines = call->kernel->integers[0] * p->k;

  for (int axis = 2; axis < x->rank; axis++, row += AXIS_SIZE)
    {
      const int64_t *slide = call->kernel->integers + 1 + 3L * (axis - 2);
      row[0] = out->shape[axis];
      row[1] = filters->shape[axis];
      row[2] = x->shape[axis];
      row[3] = x->strides[axis];
      for (int i = 0; i < 3; i++)
        row[4 + i] = slide[i];
    }
  images.offset += first * x->strides[0];
  gpu_pass_binding (&launch, images);
  gpu_pass_memory (&launch, windows);
  gpu_pass_table (&launch, table, (int)(row - table) + 1);
  gpu_pass_integers (&launch, x->strides, 2);
  gpu_pass_integer (&launch, lines);
  gpu_pass_integer (&launch, p->n);
  gpu_pass_integer (&launch, count * lines * p->n);
  return gpu_enqueue_items (&launch, "store_windows", count * lines * p->n);
}

static enum morph_answer
run_convolution (const struct gpu_call *call)
{
  const struct morph_layout *out = &call->kernel->layouts[2];
  int64_t images = out->shape[0];
  struct product p;

  describe (&p, call->kernel, 0);
  if (window_bytes (&p, call->kernel) > INT32_MAX)
    return gpu_lacks_memory (call->device, "convolve", call->run);

  int64_t size = max64 ((int64_t)window_bytes (&p, call->kernel), 1);
  int64_t most = min64 (max64 (WINDOW_BYTES / size, 1), images);
  struct morph_binding operands[3]
      = { call->bindings[1],
          { .memory
            = morph_run_allocate_device (call->run, (size_t)(most * size)) },
          call->bindings[2] };

  for (int64_t first = 0; first < images; first += most)
    {
      int64_t count = min64 (most, images - first);
      describe (&p, call->kernel, count);
      if (!operands[1].memory
          || store_windows (call, &p, operands[1].memory, first, count)
                 != MORPH_DONE
          || product_enqueue (call, &p, operands) != MORPH_DONE)
        return MORPH_REFUSED;
      operands[2].offset += count * out->shape[1] * p.n;
    }
  return MORPH_DONE;
}

GPU_KERNEL (convolution, .name = "convolution", .prepare = prepare_convolution,
            .is_slow = is_reduction, .variant = block_of,
            .run = run_convolution, .has_epilogue = true)
