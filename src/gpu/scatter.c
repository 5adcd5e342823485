/* The kernel "scatter".  Its slices are divided into rows, along which no index
   changes, and only the rows' routes are sorted.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/kernels.h"
#include "gpu/routes.h"
#include "gpu/sort.h"

struct scatter
{
  struct routes routes;
  struct loops outer, row;
  bool may_meet; /* Two routes may have one target.  */
  int64_t table_size;
  enum morph_dtype target; /* The dtype of an offset in the table.  */
};

static void
describe (struct scatter *s, const struct morph_kernel *kernel)
{
  struct routes *routes = &s->routes;

  routes_init (routes, kernel);
  s->outer = s->row = (struct loops){ .count = 1 };
  s->may_meet = false;
  s->table_size = extents_product (routes->table->shape, routes->table->rank);
  s->target = s->table_size < UINT32_MAX ? MORPH_u32 : MORPH_u64;

  /* Windows go last: those that overlap must each be whole before the next.  */
  for (int windows = 0; windows < 2; windows++)
    for (int axis = 0; axis < routes->slices->rank; axis++)
      if (!routes_in_row (routes, axis)
          && routes_slide (routes, axis) == windows)
        routes_add_loop (routes, &s->outer, axis);
  for (int axis = 0; axis < routes->slices->rank; axis++)
    if (routes_in_row (routes, axis))
      routes_add_loop (routes, &s->row, axis);
    else if (routes->along[axis] < 0 && routes->slices->shape[axis] > 1)
      s->may_meet = true;
}

static void
define_combine (struct text *source, const struct gpu_device *device,
                enum combine combine, enum morph_dtype dtype)
{
  static const char *const names[] = { [COMBINE_ADD] = "add",
                                       [COMBINE_MUL] = "multiply",
                                       [COMBINE_MAX] = "maximum",
                                       [COMBINE_MIN] = "minimum" };
  const char *type = type_name (dtype);
  bool is_half = dtype_table[dtype].kind == KIND_HALF;

  if (combine == COMBINE_SET)
    text_add (source, "#define ONLY_LAST\n#define COMBINE(a, b) b\n");
  else if (combine == COMBINE_SUM)
    text_add (source, "#define CARRIES_ERROR\n");
  else if (dtype == MORPH_bool)
    text_add (source, "#define COMBINE(a, b) (a %s b)\n",
              combine == COMBINE_ADD || combine == COMBINE_MAX ? "||" : "&&");
  else
    {
      define_operations (source, &device->target,
                         UINT64_C (1) << (is_half ? MORPH_f32 : dtype));
      if (is_half)
        text_add (source,
                  "#define COMBINE(a, b) "
                  "%s_from_f32 (%s_f32 (f32_from_%s (a), f32_from_%s (b)))\n",
                  type, names[combine], type, type);
      else
        text_add (source, "#define COMBINE %s_%s\n", names[combine], type);
    }
}

/* Below 0 if it has too many updates to sort.  */
static int
scatter_variant (const struct gpu_device *device,
                 const struct morph_kernel *kernel)
{
  struct scatter s;

  (void)device;
  describe (&s, kernel);
  if (s.may_meet && s.outer.count >= UINT32_MAX)
    return -1;
  return 4 * (s.row.rank == 1) + 2 * (s.target == MORPH_u64)
         + routes_are_wide (s.routes.slices);
}

static enum morph_answer
prepare_scatter (const struct gpu_device *device,
                 const struct morph_kernel *kernel, struct text *source,
                 void **state)
{
  enum morph_dtype dtype = kernel->layouts[0].dtype;
  struct scatter s;

  (void)state;
  describe (&s, kernel);
  if (scatter_variant (device, kernel) < 0)
    return MORPH_DECLINED;
  define_combine (source, device,
                  (enum combine)kernel->integers[INTEGER_COMBINE], dtype);
  define_type (source, "T", dtype);
  define_type (source, "TARGET", s.target);
  routes_define (&s.routes, source);
  text_add (source,
            "#define FLAT_ROWS %d\n#include \"gpu/kernels/scatter.cl\"\n",
            s.row.rank == 1);
  return MORPH_DONE;
}

static enum morph_answer
copy_base (const struct gpu_call *call, int64_t count)
{
  const struct morph_layout *base = &call->kernel->layouts[0];
  struct gpu_launch launch = { .call = call };
  int64_t layout[2 * MORPH_MAX_RANK + 1] = { 0 };
  int rank = base->rank;
  bool contiguous = true, constant = true;

  for (int64_t axis = rank - 1, size = 1; axis >= 0;
       size *= base->shape[axis--])
    {
      layout[axis] = base->shape[axis];
      layout[rank + axis] = base->strides[axis];
      contiguous &= base->shape[axis] == 1 || base->strides[axis] == size;
      constant &= base->shape[axis] == 1 || base->strides[axis] == 0;
    }
  if (contiguous || constant)
    rank = 1, layout[0] = count, layout[1] = contiguous;
  gpu_pass_operand (&launch, 0);
  gpu_pass_operand (&launch, call->kernel->input_count);
  gpu_pass_table (&launch, layout, 2 * rank + 1);
  gpu_pass_integer (&launch, rank);
  gpu_pass_integer (&launch, count);
  return gpu_enqueue_items (&launch, "copy_base",
                            ceiling_quotient (count, ROUTES_SPREAD));
}

/* Give SORTING the routes' targets as its keys, in order if they may meet.  */
static enum morph_answer
find_targets (const struct gpu_call *call, const struct scatter *s,
              struct sorting *sorting)
{
  struct gpu_launch launch = { .call = call };
  int64_t count = s->outer.count;
  void *targets = morph_run_allocate_device (
      call->run, (size_t)count * dtype_size (s->target));

  *sorting = (struct sorting){ .dtype = s->target,
                               .x.memory = targets,
                               .rows = 1,
                               .length = count,
                               .kept = count,
                               .keys = targets };
  gpu_pass_memory (&launch, targets);
  routes_pass (&s->routes, s->outer, &launch);
  if (!targets
      || gpu_enqueue_items (&launch, "find_targets", count) != MORPH_DONE)
    return MORPH_REFUSED;
  if (!s->may_meet)
    return MORPH_DONE;

  /* With a source of its own, the sort is built once for all scatters.  */
  struct text source = { 0 };
  struct gpu_call sort = *call;
  sort.source = &source;
  sort_write_source (&source, call->device, s->target);
  enum morph_answer answer
      = source.failed
            ? gpu_lacks_memory (call->device, "write a kernel", call->run)
            : sort_enqueue (&sort, sorting);
  text_release (&source);
  return answer;
}

static enum morph_answer
run_scatter (const struct gpu_call *call)
{
  struct gpu_launch launch = { .call = call };
  struct sorting sorting;
  struct scatter s;

  describe (&s, call->kernel);
  if (copy_base (call, s.table_size) != MORPH_DONE)
    return MORPH_REFUSED;
  if (s.outer.count == 0 || s.row.count == 0)
    return MORPH_DONE;
  if (find_targets (call, &s, &sorting) != MORPH_DONE)
    return MORPH_REFUSED;

  gpu_pass_operand (&launch, call->kernel->input_count);
  gpu_pass_operand (&launch, 1);
  gpu_pass_memory (&launch, sorting.keys);
  gpu_pass_memory (&launch, sorting.places);
  gpu_pass_table (&launch, s.routes.integers, s.routes.length);
  gpu_pass_integer (&launch, s.outer.rank);
  gpu_pass_integer (&launch, s.outer.count);
  gpu_pass_integer (&launch, s.row.rank);
  gpu_pass_integer (&launch, s.row.count);
  gpu_pass_integer (&launch, routes_lanes (s.row.count));
  return gpu_enqueue_items (&launch, "combine",
                            s.outer.count * routes_lanes (s.row.count));
}

GPU_KERNEL (scatter, .name = "scatter", .prepare = prepare_scatter,
            .variant = scatter_variant, .run = run_scatter)
