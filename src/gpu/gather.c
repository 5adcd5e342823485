/* The kernel "gather", whose operands are described in cpu/gather.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/routes.h"

static int
gather_variant (const struct gpu_device *device,
                const struct morph_kernel *kernel)
{
  (void)device;
  return routes_are_wide (&kernel->layouts[kernel->input_count]);
}

static enum morph_answer
prepare_gather (const struct gpu_device *device,
                const struct morph_kernel *kernel, struct text *source,
                void **state)
{
  struct routes routes;
  int size = (int)dtype_size (kernel->layouts[0].dtype);

  (void)device, (void)state;
  if (dtype_is_packed (kernel->layouts[0].dtype))
    return MORPH_DECLINED;
  routes_init (&routes, kernel);
  routes_define (&routes, source);
  /* Dtypes of one width share a build.  */
  if (size == 16)
    text_add (source, "#define T ulong2\n");
  else
    text_add (source, "#define T u%d\n", 8 * size);
  text_add (source, "#include \"gpu/kernels/gather.cl\"\n");
  return MORPH_DONE;
}

static enum morph_answer
run_gather (const struct gpu_call *call)
{
  struct gpu_launch launch = { .call = call };
  struct loops loops = { .count = 1 };
  struct routes routes;

  routes_init (&routes, call->kernel);

  int rank = routes.slices->rank;
  int64_t length = 1, step = 0;
  if (rank > 0 && routes_in_row (&routes, rank - 1))
    {
      length = routes.slices->shape[--rank];
      step = routes.table->strides[routes.along[rank]];
    }
  for (int axis = 0; axis < rank; axis++)
    routes_add_loop (&routes, &loops, axis);
  gpu_pass_operand (&launch, 0);
  gpu_pass_operand (&launch, call->kernel->input_count);
  routes_pass (&routes, loops, &launch);
  gpu_pass_integer (&launch, length);
  gpu_pass_integer (&launch, step);
  gpu_pass_integer (&launch, routes_lanes (length));
  return gpu_enqueue_items (&launch, "gather",
                            loops.count * routes_lanes (length));
}

GPU_KERNEL (gather, .name = "gather", .prepare = prepare_gather,
            .run = run_gather, .variant = gather_variant, .takes_narrow = true)
