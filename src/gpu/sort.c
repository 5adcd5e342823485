/* The kernels "sort" and "search".
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/sort.h"

static int64_t
key_size (enum morph_dtype dtype)
{
  return max64 ((int64_t)dtype_size (dtype), 4);
}

/* The pairs that a work-group sorts, in half of its local memory at most.  */
static int64_t
tile_length (const struct gpu_device *device, enum morph_dtype dtype)
{
  int64_t tile = 1024;

  while (tile > 2
         && 2 * tile * (key_size (dtype) + 4) > device->target.local_size)
    tile /= 2;
  return tile;
}

static void
define_keys (struct text *source, enum morph_dtype dtype)
{
  static const char *const kinds[]
      = { [KIND_BOOLEAN] = "BOOLEAN",   [KIND_SIGNED] = "SIGNED",
          [KIND_UNSIGNED] = "UNSIGNED", [KIND_HALF] = "FLOAT",
          [KIND_FLOAT] = "FLOAT",       [KIND_COMPLEX] = "COMPLEX" };

  define_type (source, "T", dtype);
  text_add (source, "#define KIND_%s\n#define KEY_BITS %d\n",
            kinds[dtype_table[dtype].kind], 8 * (int)key_size (dtype));
}

void
sort_write_source (struct text *source, const struct gpu_device *device,
                   enum morph_dtype dtype)
{
  define_keys (source, dtype);
  text_add (source, "#define TILE %d\n#include \"gpu/kernels/sort.cl\"\n",
            (int)tile_length (device, dtype));
}

static bool
allocate_pairs (const struct gpu_call *call, struct sorting *s)
{
  size_t count = (size_t)(s->rows * s->pitch);

  s->keys = morph_run_allocate_device (call->run,
                                       count * (size_t)key_size (s->dtype));
  s->places = morph_run_allocate_device (call->run, count * sizeof (uint32_t));
  return s->keys && s->places;
}

static void
pass_runs (struct gpu_launch *launch, const struct sorting *s, int64_t width)
{
  gpu_pass_integer (launch, s->length);
  gpu_pass_integer (launch, s->pitch);
  gpu_pass_integer (launch, width);
  gpu_pass_integer (launch, s->kept);
}

static enum morph_answer
merge (const struct gpu_call *call, const struct sorting *from,
       const struct sorting *to, int64_t width)
{
  struct gpu_launch launch = { .call = call };
  int64_t tiles = ceiling_quotient (min64 (2 * width, to->kept),
                                    tile_length (call->device, to->dtype));

  gpu_pass_memory (&launch, from->keys);
  gpu_pass_memory (&launch, from->places);
  gpu_pass_memory (&launch, to->keys);
  gpu_pass_memory (&launch, to->places);
  pass_runs (&launch, to, width);
  return gpu_enqueue (&launch, "merge_runs",
                      to->rows * ceiling_quotient (to->length, 2 * width)
                          * tiles);
}

enum morph_answer
sort_enqueue (const struct gpu_call *call, struct sorting *s)
{
  struct gpu_launch launch = { .call = call };
  int64_t tile = tile_length (call->device, s->dtype), width = 2;

  while (width < min64 (s->length, tile))
    width *= 2;
  int64_t runs = ceiling_quotient (s->length, width);
  s->pitch = min64 (s->length, runs * min64 (width, s->kept));
  struct sorting spare = *s;
  if (!allocate_pairs (call, s) || (runs > 1 && !allocate_pairs (call, &spare)))
    return MORPH_REFUSED;

  gpu_pass_binding (&launch, s->x);
  gpu_pass_memory (&launch, s->keys);
  gpu_pass_memory (&launch, s->places);
  gpu_pass_integer (&launch, s->rows);
  pass_runs (&launch, s, width);
  gpu_pass_integer (&launch, s->descending);
  enum morph_answer answer = gpu_enqueue (
      &launch, "sort_tiles", ceiling_quotient (s->rows * runs, tile / width));

  for (; answer == MORPH_DONE && width < s->length; width *= 2)
    {
      struct sorting merged = spare;
      answer = merge (call, s, &merged, width);
      spare = *s;
      *s = merged;
    }
  return answer;
}

static int64_t
row_length (const struct morph_layout *layout)
{
  return layout->shape[layout->rank - 1];
}

static int
is_too_long (const struct gpu_device *device, const struct morph_kernel *kernel)
{
  (void)device;
  return row_length (&kernel->layouts[0]) >= UINT32_MAX;
}

static enum morph_answer
prepare_sort (const struct gpu_device *device,
              const struct morph_kernel *kernel, struct text *source,
              void **state)
{
  (void)state;
  if (is_too_long (device, kernel))
    return MORPH_DECLINED;
  sort_write_source (source, device, kernel->layouts[0].dtype);
  return MORPH_DONE;
}

static void
pass_output (struct gpu_launch *launch, bool wanted, int index)
{
  gpu_pass_binding (launch, wanted ? launch->call->bindings[index]
                                   : (struct morph_binding){ 0 });
}

static enum morph_answer
run_sort (const struct gpu_call *call)
{
  const struct morph_kernel *kernel = call->kernel;
  const struct morph_layout *x = &kernel->layouts[0];
  int64_t start = kernel->integers[1], count = row_length (&kernel->layouts[1]);
  struct gpu_launch launch = { .call = call };
  struct sorting s = { .dtype = x->dtype,
                       .x = call->bindings[0],
                       .rows = extents_product (x->shape, x->rank - 1),
                       .length = row_length (x),
                       .kept = start + count,
                       .descending = kernel->integers[0] };

  if (sort_enqueue (call, &s) != MORPH_DONE)
    return MORPH_REFUSED;
  gpu_pass_operand (&launch, 0);
  gpu_pass_memory (&launch, s.places);
  pass_output (&launch, kernel->integers[2], 1);
  pass_output (&launch, kernel->integers[3], kernel->output_count);
  gpu_pass_integer (&launch, s.rows);
  gpu_pass_integer (&launch, s.length);
  gpu_pass_integer (&launch, s.pitch);
  gpu_pass_integer (&launch, start);
  gpu_pass_integer (&launch, count);
  return gpu_enqueue_items (&launch, "pick_ranks", s.rows * count);
}

GPU_KERNEL (sort, .name = "sort", .prepare = prepare_sort, .run = run_sort,
            .variant = is_too_long)

static enum morph_answer
prepare_search (const struct gpu_device *device,
                const struct morph_kernel *kernel, struct text *source,
                void **state)
{
  (void)device, (void)state;
  define_keys (source, kernel->layouts[0].dtype);
  text_add (source, "#include \"gpu/kernels/search.cl\"\n");
  return MORPH_DONE;
}

static enum morph_answer
run_search (const struct gpu_call *call)
{
  const struct morph_layout *values = &call->kernel->layouts[1];
  int64_t count = extents_product (values->shape, values->rank);
  struct gpu_launch launch = { .call = call };

  for (int k = 0; k < 3; k++)
    gpu_pass_operand (&launch, k);
  gpu_pass_integer (&launch, count);
  gpu_pass_integer (&launch, row_length (values));
  gpu_pass_integer (&launch, row_length (&call->kernel->layouts[0]));
  gpu_pass_integer (&launch, call->kernel->integers[0]);
  return gpu_enqueue_items (&launch, "search", count);
}

GPU_KERNEL (search, .name = "search", .prepare = prepare_search,
            .run = run_search)
