/* Routes: how a gather or a scatter pairs its slices with its table.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/routes.h"

#include "core/kernels.h"

#include <string.h>

enum
{
  /* Neighbours that read this many elements use whole lines of memory.  */
  COALESCED = 32
};

void
routes_init (struct routes *routes, const struct morph_kernel *kernel)
{
  bool gathers = strcmp (kernel->name, "gather") == 0;
  const struct morph_layout *output = &kernel->layouts[kernel->input_count];

  routes->kernel = kernel;
  routes->table = gathers ? &kernel->layouts[0] : output;
  routes->slices = gathers ? output : &kernel->layouts[1];
  routes->indices = &kernel->layouts[gathers ? 1 : 2];
  routes->index_count = (int)(output - routes->indices);
  routes->axes = kernel->integers + INTEGER_AXES;
  routes->along = routes->axes + routes->index_count;

  int64_t *next = routes->integers;
  *next++ = kernel->integers[INTEGER_MODE];
  for (int j = 0; j < routes->index_count; j++, next += 3)
    {
      next[0] = routes->table->shape[routes->axes[j]];
      next[1] = routes->table->strides[routes->axes[j]];
      next[2] = 1;
      for (int axis = 0; axis < routes->slices->rank; axis++)
        if (routes->along[axis] == routes->axes[j])
          next[2] = routes->slices->shape[axis];
    }
  routes->length = (int)(next - routes->integers);
}

static int64_t
index_stride (const struct routes *routes, int j, int axis)
{
  const struct morph_layout *index = &routes->indices[j];

  return index->shape[axis] == 1 ? 0 : index->strides[axis];
}

bool
routes_slide (const struct routes *routes, int axis)
{
  for (int j = 0; j < routes->index_count; j++)
    if (routes->axes[j] == routes->along[axis])
      return true;
  return false;
}

bool
routes_in_row (const struct routes *routes, int axis)
{
  for (int j = 0; j < routes->index_count; j++)
    if (index_stride (routes, j, axis) != 0)
      return false;
  return routes->along[axis] >= 0 && !routes_slide (routes, axis);
}

int64_t
routes_lanes (int64_t length)
{
  return min64 (length,
                round_up (ceiling_quotient (length, ROUTES_SPREAD), COALESCED));
}

void
routes_add_loop (struct routes *routes, struct loops *loops, int axis)
{
  int size = 3 + 2 * routes->index_count;
  int64_t *loop = routes->integers + routes->length;
  int64_t along = routes->along[axis], extent = routes->slices->shape[axis];

  if (extent == 1)
    return;
  loop[0] = extent;
  loop[1] = routes->slices->strides[axis];
  loop[2] = along < 0 ? 0 : routes->table->strides[along];
  for (int j = 0; j < routes->index_count; j++)
    {
      loop[3 + 2 * j] = index_stride (routes, j, axis);
      loop[4 + 2 * j] = routes->axes[j] == along;
    }
  loops->count *= extent;

  /* It merges with the loop before if every stride goes on from it.  */
  bool merges = loops->rank > 0;
  for (int k = 1; merges && k < size; k++)
    merges = loop[k - size] == loop[k] * extent;
  if (merges)
    {
      loop[0] *= loop[-size];
      memcpy (loop - size, loop, (size_t)size * sizeof *loop);
    }
  else
    {
      routes->length += size;
      loops->rank++;
    }
}

static void
write_follow (struct text *source, int j, enum morph_dtype dtype)
{
  const char *type = type_name (dtype);

  if (dtype_table[dtype].kind == KIND_HALF)
    text_add (source, " FOLLOW_FLOAT (%d, f32_from_%s, f32, uint, %d)", j, type,
              index_digits (dtype));
  else if (dtype_table[dtype].kind == KIND_FLOAT)
    text_add (source, " FOLLOW_FLOAT (%d, , %s, %s, %d)", j, type,
              dtype == MORPH_f64 ? "ulong" : "uint", index_digits (dtype));
  else
    text_add (source, " FOLLOW_INTEGER (%d, %d)", j, dtype != MORPH_u64);
}

void
routes_define (const struct routes *routes, struct text *source)
{
  text_add (source, "#define COUNTER %s\n#define INDICES %d\n",
            routes_are_wide (routes->slices) ? "ulong" : "uint",
            routes->index_count);
  text_add (source, "#define SPREAD %d\n#define INDEX_PARAMETERS",
            ROUTES_SPREAD);
  for (int j = 0; j < routes->index_count; j++)
    text_add (source, " OPERAND (const %s, index%d),",
              type_name (routes->indices[j].dtype), j);
  text_add (source, "\n#define FOLLOW_INDICES");
  for (int j = 0; j < routes->index_count; j++)
    write_follow (source, j, routes->indices[j].dtype);
  text_add (source, "\n");
}

/* VALUES: the index array's number, whether its value is a float's bits, that
   value, and the extent of its axis.  */
static void
report_index (struct morph_run *run, int position,
              const struct morph_kernel *kernel, const int64_t *values)
{
  struct routes routes;
  routes_init (&routes, kernel);
  enum morph_dtype dtype = routes.indices[values[0]].dtype;
  union
  {
    int64_t wide_bits;
    uint32_t bits;
    double wide;
    float single;
  } as_f64 = { .wide_bits = values[2] },
    as_f32 = { .bits = (uint32_t)values[2] };

  if (values[1])
    refuse_float_index (run, position, dtype,
                        dtype == MORPH_f64 ? as_f64.wide : as_f32.single);
  else
    refuse_index (run, position, dtype, values[2], values[3],
                  (enum index_mode)kernel->integers[INTEGER_MODE]);
}

void
routes_pass (const struct routes *routes, struct loops loops,
             struct gpu_launch *launch)
{
  int inputs = routes->kernel->input_count;

  for (int k = inputs - routes->index_count; k < inputs; k++)
    gpu_pass_operand (launch, k);
  gpu_pass_table (launch, routes->integers, routes->length);
  gpu_pass_integer (launch, loops.rank);
  gpu_pass_integer (launch, loops.count);
  gpu_pass_faults (launch, report_index);
}
