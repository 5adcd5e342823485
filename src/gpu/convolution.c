/* The kernels "convolution" and "filter-gradient": the windows of some images
   are laid out as matrices, which the filters or the cotangents multiply.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/product.h"

#include <string.h>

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

static bool
is_gradient (const struct morph_kernel *kernel)
{
  return strcmp (kernel->name, "convolution") != 0;
}

/* The layouts of the filters and of the results, or of their cotangents.  */

static const struct morph_layout *
filters_of (const struct morph_kernel *kernel)
{
  return &kernel->layouts[1 + is_gradient (kernel)];
}

static const struct morph_layout *
results_of (const struct morph_kernel *kernel)
{
  return &kernel->layouts[2 - is_gradient (kernel)];
}

/* The bytes that are stored for one image: its windows, or for a gradient, all
   three matrices.  It is real, lest it overflow.  */
static double
window_bytes (const struct product *p, const struct morph_kernel *kernel)
{
  double m = (double)p->m, n = (double)p->n, k = (double)p->k;

  return (k * n + is_gradient (kernel) * m * (k + n))
         * (double)kernel->integers[0] * (double)dtype_size (p->dtypes[1]);
}

/* Describe the product for IMAGES.  */
static void
describe (struct product *p, const struct morph_kernel *kernel, int64_t images)
{
  const struct morph_layout *filters = filters_of (kernel);
  const struct morph_layout *out = results_of (kernel);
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
  if (is_gradient (kernel))
    {
      p->n = k;
      p->k = p->a_row = p->b_column = n;
      p->b_term = 1;
      if (images > 0)
        product_add_axis (p, images * groups, p->m * n, k * n);
    }
  else if (images > 0)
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

/* How windows of SIZES slide over some images, to COUNTS places.  Both have an
   extent for each axis of the images, of which the first two are not used.
   Each spatial axis has three SLIDES: a stride, a padding and a dilation.  */
struct sliding
{
  int operand;
  const int64_t *sizes, *counts, *slides;
};

/* Queue the storing in WINDOWS of those of COUNT images from number FIRST.  */
static enum morph_answer
store_windows (const struct gpu_call *call, struct sliding s, void *windows,
               int64_t first, int64_t count)
{
  const struct morph_layout *x = &call->kernel->layouts[s.operand];
  struct morph_binding images = call->bindings[s.operand];
  struct gpu_launch launch = { .call = call };
  int64_t table[AXIS_SIZE * MORPH_MAX_RANK + 1] = { 0 }, *row = table;
  int64_t lines = x->shape[1] * extents_product (s.sizes + 2, x->rank - 2);
  int64_t places = extents_product (s.counts + 2, x->rank - 2);

  for (int axis = 2; axis < x->rank; axis++, row += AXIS_SIZE)
    {
      row[0] = s.counts[axis];
      row[1] = s.sizes[axis];
      row[2] = x->shape[axis];
      row[3] = x->strides[axis];
      for (int i = 0; i < 3; i++)
        row[4 + i] = s.slides[3 * (axis - 2) + i];
    }
  images.offset += first * x->strides[0];
  gpu_pass_binding (&launch, images);
  gpu_pass_memory (&launch, windows);
  gpu_pass_table (&launch, table, (int)(row - table) + 1);
  gpu_pass_integers (&launch, x->strides, 2);
  gpu_pass_integer (&launch, lines);
  gpu_pass_integer (&launch, places);
  gpu_pass_integer (&launch, count * lines * places);
  return gpu_enqueue_items (&launch, "store_windows", count * lines * places);
}

static struct sliding
sliding_of (const struct morph_kernel *kernel)
{
  return (struct sliding){ 0, filters_of (kernel)->shape,
                           results_of (kernel)->shape, kernel->integers + 1 };
}

/* How many images to take at once; or 0, after refusing the run.  */
static int64_t
images_at_once (const struct gpu_call *call, const struct product *p)
{
  double size = window_bytes (p, call->kernel);

  if (size <= INT32_MAX)
    return max64 (min64 (WINDOW_BYTES / max64 ((int64_t)size, 1),
                         call->kernel->layouts[0].shape[0]),
                  1);
  gpu_lacks_memory (call->device, "convolve", call->run);
  return 0;
}

/* Room for the matrices of ROWS and COLUMNS of each group of IMAGES.  */
static struct morph_binding
matrices (const struct gpu_call *call, int64_t images, int64_t rows,
          int64_t columns)
{
  int64_t count = images * call->kernel->integers[0] * rows * columns;
  int64_t size = dtype_bytes (call->kernel->layouts[0].dtype, max64 (count, 1));

  return (struct morph_binding){ .memory = morph_run_allocate_device (
                                     call->run, (size_t)size) };
}

static enum morph_answer
run_convolution (const struct gpu_call *call)
{
  const struct morph_layout *out = &call->kernel->layouts[2];
  struct product p;

  describe (&p, call->kernel, 0);
  int64_t images = out->shape[0], most = images_at_once (call, &p);
  if (most == 0)
    return MORPH_REFUSED;

  struct morph_binding operands[3]
      = { call->bindings[1], matrices (call, most, p.k, p.n),
          call->bindings[2] };
  for (int64_t first = 0; first < images; first += most)
    {
      int64_t count = min64 (most, images - first);
      describe (&p, call->kernel, count);
      if (!operands[1].memory
          || store_windows (call, sliding_of (call->kernel), operands[1].memory,
                            first, count)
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

/* Queue the adding up of COUNT images' PARTS of the gradient, after FIRST.  */
static enum morph_answer
add_parts (const struct gpu_call *call, void *parts, int64_t first,
           int64_t count)
{
  const struct morph_layout *filters = filters_of (call->kernel);
  int64_t size = extents_product (filters->shape, filters->rank);
  struct gpu_launch launch = { .call = call };

  gpu_pass_operand (&launch, 2);
  gpu_pass_memory (&launch, parts);
  gpu_pass_integers (&launch, (const int64_t[]){ size, first, count }, 3);
  return gpu_enqueue_items (&launch, "add_parts", size);
}

static enum morph_answer
run_filter_gradient (const struct gpu_call *call)
{
  /* Windows of one element make the cotangents contiguous.  */
  static const int64_t ones[] = { 1, 1, 1, 1, 1 },
                       still[] = { 1, 0, 1, 1, 0, 1, 1, 0, 1 };
  const struct morph_layout *out = results_of (call->kernel);
  struct sliding cotangents = { 1, ones, out->shape, still };
  struct product p;

  describe (&p, call->kernel, 0);
  int64_t images = p.k > 0 ? out->shape[0] : 0;
  int64_t most = images_at_once (call, &p);
  if (most == 0)
    return MORPH_REFUSED;
  if (images == 0)
    return add_parts (call, NULL, 0, 0);

  const struct morph_binding x[3]
      = { matrices (call, most, p.m, p.k), matrices (call, most, p.n, p.k),
          matrices (call, most, p.m, p.n) };
  for (int64_t first = 0; first < images; first += most)
    {
      int64_t count = min64 (most, images - first);
      describe (&p, call->kernel, count);
      if (!x[0].memory || !x[1].memory || !x[2].memory
          || store_windows (call, cotangents, x[0].memory, first, count)
                 != MORPH_DONE
          || store_windows (call, sliding_of (call->kernel), x[1].memory, first,
                            count)
                 != MORPH_DONE
          || product_enqueue (call, &p, x) != MORPH_DONE
          || add_parts (call, x[2].memory, first, count) != MORPH_DONE)
        return MORPH_REFUSED;
    }
  return MORPH_DONE;
}

GPU_KERNEL (filter_gradient, .name = "filter-gradient",
            .prepare = prepare_convolution, .is_slow = is_reduction,
            .variant = block_of, .run = run_filter_gradient)
