/* Dividing the slices of a gather or a scatter into rows, and ordering these.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/gather/routes.h"

struct operands
{
  const struct morph_layout *table, *slices, *indices;
  int index_count;
  const int64_t *axes;  /* The table's, for each index array.  */
  const int64_t *along; /* The table's, or -1, for each of the slices'.  */
};

static int64_t
table_stride (const struct operands *operands, int axis)
{
  int64_t along = operands->along[axis];

  return along < 0 ? 0 : operands->table->strides[along];
}

static int64_t
index_stride (const struct operands *operands, int index, int axis)
{
  const struct morph_layout *layout = &operands->indices[index];

  return layout->shape[axis] == 1 ? 0 : layout->strides[axis];
}

/* Whether AXIS of the slices is a window that starts at an index.  */
static bool
slides (const struct operands *operands, int axis)
{
  for (int i = 0; i < operands->index_count; i++)
    if (operands->axes[i] == operands->along[axis])
      return true;
  return false;
}

static bool
fits_in_row (const struct operands *operands, int axis, bool split)
{
  for (int i = 0; i < operands->index_count; i++)
    if (index_stride (operands, i, axis) != 0)
      return false;
  return operands->along[axis] >= 0 && !(split && slides (operands, axis));
}

/* List in ORDER the axes of the slices that are longer than 1, outermost first,
   and return their number.  */
static int
order_axes (const struct operands *operands, bool in_index_order, int *order)
{
  const struct morph_layout *slices = operands->slices;
  int last_free = -1;
  int count = 0;

  /* Windows that overlap must each be whole before the next one begins.  */
  if (in_index_order)
    for (int axis = 0; axis < slices->rank; axis++)
      if (slices->shape[axis] > 1 && operands->along[axis] < 0)
        last_free = axis;
  for (int axis = 0; axis <= last_free; axis++)
    if (slices->shape[axis] > 1 && !slides (operands, axis))
      order[count++] = axis;
  for (int axis = 0; axis < slices->rank; axis++)
    if (slices->shape[axis] > 1
        && (axis > last_free || slides (operands, axis)))
      order[count++] = axis;
  return count;
}

/* Make a row of the last of COUNT axes, and return how many are left.  */
static int
choose_row (struct routes *routes, const struct operands *operands,
            const int *order, int count, bool split)
{
  routes->length = routes->table_step = routes->slices_step = 1;
  routes->sliding = false;
  for (; count > 0 && fits_in_row (operands, order[count - 1], split); count--)
    {
      int axis = order[count - 1];
      int64_t in_table = table_stride (operands, axis);
      int64_t in_slices = operands->slices->strides[axis];

      if (routes->length == 1)
        {
          routes->table_step = in_table;
          routes->slices_step = in_slices;
        }
      else if (in_table != routes->length * routes->table_step
               || in_slices != routes->length * routes->slices_step)
        break;
      routes->length *= operands->slices->shape[axis];
      routes->sliding |= slides (operands, axis);
    }
  return count;
}

static void
add_loop (struct routes *routes, const struct operands *operands, int axis,
          bool split)
{
  int64_t extent = operands->slices->shape[axis];
  bool shifts = split && slides (operands, axis);

  routes->count *= extent;
  if (routes->run_length > 1 || operands->along[axis] < 0)
    routes->run_length *= extent;
  walk_add_loop (&routes->slices, extent, operands->slices->strides[axis]);
  walk_add_loop (&routes->table, extent,
                 shifts ? 0 : table_stride (operands, axis));
  for (int i = 0; i < routes->index_count; i++)
    {
      struct index_array *index = &routes->indices[i];

      walk_add_loop (&index->walk, extent, index_stride (operands, i, axis));
      walk_add_loop (&index->shift, extent,
                     shifts && operands->axes[i] == operands->along[axis]);
    }
}

/* With SPLIT, each position in a window is checked on its own.  */
static void
describe (struct routes *routes, const struct operands *operands,
          bool in_index_order, bool split)
{
  int order[MORPH_MAX_RANK];
  int count = order_axes (operands, in_index_order, order);

  routes->count = routes->run_length = 1;
  walk_init (&routes->table);
  walk_init (&routes->slices);
  for (int i = 0; i < routes->index_count; i++)
    {
      struct index_array *index = &routes->indices[i];

      walk_init (&index->walk);
      walk_init (&index->shift);
      index->window = 1;
      for (int axis = 0; axis < operands->slices->rank && !split; axis++)
        if (operands->along[axis] == operands->axes[i])
          index->window = operands->slices->shape[axis];
    }
  count = choose_row (routes, operands, order, count, split);
  for (int i = 0; i < count; i++)
    add_loop (routes, operands, order[i], split);
}

enum morph_answer
routes_init (struct routes *routes, const struct cpu_call *call,
             int first_index, const struct morph_layout *table,
             const struct morph_layout *slices, bool in_index_order)
{
  const struct morph_kernel *kernel = call->kernel;
  int index_count = kernel->input_count - first_index;
  const struct operands operands
      = { .table = table,
          .slices = slices,
          .indices = kernel->layouts + first_index,
          .index_count = index_count,
          .axes = kernel->integers + INTEGER_AXES,
          .along = kernel->integers + INTEGER_AXES + index_count };
  bool partial = false;

  routes->run = call->run;
  routes->mode = (enum index_mode)kernel->integers[INTEGER_MODE];
  routes->index_count = index_count;
  for (int i = 0; i < index_count; i++)
    {
      struct index_array *index = &routes->indices[i];

      index->elements = cpu_operand (call, first_index + i);
      index->dtype = operands.indices[i].dtype;
      index->extent = table->shape[operands.axes[i]];
      index->stride = table->strides[operands.axes[i]];
    }
  describe (routes, &operands, in_index_order, false);
  if (routes->mode == MODE_SKIP
      && routes_find_partial (routes, &partial) != MORPH_DONE)
    return MORPH_REFUSED;
  if (partial)
    describe (routes, &operands, in_index_order, true);
  return MORPH_DONE;
}
