/* The order of a fused program's loops, and the shape of its tiles.  Both
   depend on layouts alone, so a reduction's tree is the same on any number of
   threads. SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/fused/fused.h"

#include <stdlib.h>

enum
{
  MAP_BLOCK_BYTES = 2048,
  /* Chains over contiguous operands need few blocks, so those may be long.  */
  LIGHT_BLOCK_BYTES = 8192,
  ROW_BLOCK_BYTES = 4096,
  /* Transposed tiles are wide, since the ends of their lines are written to
     parts of cache lines.  The operands share this many bytes.  */
  TRANSPOSE_BYTES = 256 << 10,
  LEAST_TRANSPOSE_BYTES = 16 << 10,
  /* Vectors run across the rows only where there are this many.  */
  LEAST_ACROSS = 16,
  /* A tile stops at the end of a line this long, rather than be gathered.  */
  LONG_LINE = 256,
  BARE_ACROSS = 4096,
  /* The rows of a tile that is passed over several times should fit in this. */
  ROW_CACHE_BYTES = 256 << 10
};

/* Loops of the program, outermost first.  */
struct order
{
  int count;
  int loops[MORPH_MAX_LOOPS];
};

static bool
accesses (const struct morph_instruction *instruction, bool stores)
{
  return instruction->code == (stores ? MORPH_STORE : MORPH_LOAD);
}

/* 1 if stride A is the shorter, -1 if B is; 0 if either stays in place.  */
static int
compare_steps (int64_t a, int64_t b)
{
  return a && b ? (llabs (a) < llabs (b)) - (llabs (a) > llabs (b)) : 0;
}

/* Positive if more of KERNEL's loads, or stores, take shorter steps along loop
   A than along B; negative for the reverse.  */
static int
vote (const struct morph_kernel *kernel, bool stores, int a, int b)
{
  int total = 0;

  for (int i = 0; i < kernel->program->length; i++)
    {
      const struct morph_instruction *each = &kernel->program->instructions[i];
      if (accesses (each, stores))
        total += compare_steps (kernel->layouts[each->detail].strides[a],
                                kernel->layouts[each->detail].strides[b]);
    }
  return total;
}

static struct order
loops_in (const struct morph_program *program, uint64_t mask)
{
  struct order order = { 0 };

  for (int loop = 0; loop < program->rank; loop++)
    if (mask >> loop & 1 && program->shape[loop] > 1)
      order.loops[order.count++] = loop;
  return order;
}

static void
sort_loops (struct order *order, const struct morph_kernel *kernel,
            bool by_stores)
{
  for (int i = 1; i < order->count; i++)
    for (int *loop = &order->loops[i];
         loop > order->loops && vote (kernel, by_stores, loop[-1], *loop) > 0;
         loop--)
      {
        int inner = loop[-1];
        loop[-1] = *loop;
        *loop = inner;
      }
}

static int64_t *
stride_at (struct geometry *geometry, int operand, int axis)
{
  return &geometry->strides[(ptrdiff_t)operand * geometry->pitch + axis];
}

static int
first_program_operand (const struct morph_kernel *kernel)
{
  return kernel->input_count + kernel->output_count;
}

/* Add ORDER's loops as axes, merging those that every operand walks evenly.  */
static struct axes
append_axes (struct geometry *geometry, const struct morph_kernel *kernel,
             const struct order *order)
{
  struct axes axes = { .first = geometry->rank, .size = 1 };

  for (int i = 0; i < order->count; i++)
    {
      int loop = order->loops[i];
      int64_t extent = kernel->program->shape[loop];
      bool merges = i > 0;
      for (int k = first_program_operand (kernel);
           merges && k < kernel->layout_count; k++)
        merges = *stride_at (geometry, k, geometry->rank - 1)
                 == kernel->layouts[k].strides[loop] * extent;

      if (!merges)
        geometry->shape[geometry->rank++] = 1;
      int axis = geometry->rank - 1;
      geometry->shape[axis] *= extent;
      geometry->tile[axis] = 1;
      for (int k = first_program_operand (kernel); k < kernel->layout_count;
           k++)
        *stride_at (geometry, k, axis) = kernel->layouts[k].strides[loop];
      axes.size *= extent;
    }
  axes.end = geometry->rank;
  return axes;
}

/* Give the axes from FIRST below END tiles of at most BUDGET points: inner axes
   whole, and a part of the next.  Returns the points in a tile.  */
static int64_t
cut (struct geometry *geometry, int first, int end, int64_t budget)
{
  int64_t points = 1;

  for (int axis = end - 1; axis >= first; axis--)
    {
      int64_t room = max64 (budget / points, 1);
      if (geometry->shape[axis] > room)
        {
          /* Results go straight to memory only from whole vectors.  */
          int64_t unit = LOOP_PADDING / min64 (points & -points, LOOP_PADDING);
          geometry->tile[axis] = room >= unit ? room - room % unit : room;
          return points * geometry->tile[axis];
        }
      geometry->tile[axis] = geometry->shape[axis];
      points *= geometry->shape[axis];
    }
  return points;
}

static void
count_tiles (const struct geometry *geometry, struct axes *axes)
{
  axes->tiles = axes->tile_size = 1;
  for (int axis = axes->first; axis < axes->end; axis++)
    {
      axes->tile_size *= geometry->tile[axis];
      axes->tiles
          *= ceiling_quotient (geometry->shape[axis], geometry->tile[axis]);
    }
}

/* An axis of the rows that some operand walks in much shorter steps than the
   last, or -1.  */
static int
transposed_axis (struct geometry *geometry, const struct morph_kernel *kernel)
{
  int last = geometry->rank - 1;

  for (int k = 0; k < kernel->layout_count; k++)
    for (int axis = last - 1; axis >= geometry->rows.first; axis--)
      {
        int64_t step = llabs (*stride_at (geometry, k, axis));
        if (step > 0 && step <= 2
            && llabs (*stride_at (geometry, k, last)) >= 8 * step)
          return axis;
      }
  return -1;
}

static void
swap (int64_t *a, int64_t *b)
{
  int64_t saved = *a;
  *a = *b;
  *b = saved;
}

/* Whether the last axis is long, and no operand needs gathering along it.  */
static bool
is_contiguous_inside (struct geometry *geometry,
                      const struct morph_kernel *kernel)
{
  int last = geometry->rank - 1;

  for (int k = 0; k < kernel->layout_count; k++)
    if (*stride_at (geometry, k, last) != 0
        && *stride_at (geometry, k, last) != 1)
      return false;
  return geometry->shape[last] >= LONG_LINE;
}

static void
cut_map (struct geometry *geometry, const struct morph_kernel *kernel,
         const struct traits *traits)
{
  int first = geometry->rows.first, last = geometry->rank - 1;
  int64_t widest = (int64_t)traits->widest;
  int axis = traits->attached ? -1 : transposed_axis (geometry, kernel);

  if (axis < 0)
    {
      int64_t bytes = traits->light && is_contiguous_inside (geometry, kernel)
                          ? LIGHT_BLOCK_BYTES
                          : MAP_BLOCK_BYTES;
      cut (geometry, geometry->shape[last] >= LONG_LINE ? last : first,
           last + 1, bytes / min64 (widest, 8));
      return;
    }

  for (; axis < last - 1; axis++)
    {
      swap (&geometry->shape[axis], &geometry->shape[axis + 1]);
      for (int k = 0; k < kernel->layout_count; k++)
        swap (stride_at (geometry, k, axis), stride_at (geometry, k, axis + 1));
    }
  int64_t size = max64 (widest, 4);
  int64_t bytes
      = max64 (TRANSPOSE_BYTES / kernel->layout_count, LEAST_TRANSPOSE_BYTES);
  int64_t height = min64 (bytes < TRANSPOSE_BYTES / 2 ? 128 : 256,
                          geometry->shape[last - 1] * size);
  int64_t width = cut (geometry, last, last + 1, bytes / height);
  cut (geometry, first, last, bytes / size / width);
}

/* Whether every load that moves along a row has unit steps on the last axis. */
static bool
loads_are_lines (struct geometry *geometry, const struct morph_kernel *kernel)
{
  for (int k = 0; k < kernel->layout_count; k++)
    if (*stride_at (geometry, k, geometry->columns.first) != 0
        && *stride_at (geometry, k, geometry->rank - 1) != 1)
      return false;
  return true;
}

/* Like vote, for any operands and two axes of the geometry.  */
static int
vote_axes (struct geometry *geometry, const struct morph_kernel *kernel, int a,
           int b)
{
  int total = 0;

  for (int k = 0; k < kernel->layout_count; k++)
    total += compare_steps (*stride_at (geometry, k, a),
                            *stride_at (geometry, k, b));
  return total;
}

static void
cut_rows (struct geometry *geometry, const struct morph_kernel *kernel,
          const struct traits *traits)
{
  const struct axes *rows = &geometry->rows, *columns = &geometry->columns;
  const struct axes *minor = geometry->across ? rows : columns;
  const struct axes *major = geometry->across ? columns : rows;
  int64_t widest = min64 ((int64_t)traits->widest, 8);
  int64_t budget = ROW_BLOCK_BYTES / widest;

  geometry->bare = traits->bare && columns->end - columns->first == 1
                   && rows->end - rows->first <= 1
                   && loads_are_lines (geometry, kernel);
  if (geometry->bare)
    {
      int64_t line = cut (geometry, minor->first, minor->end,
                          geometry->across ? BARE_ACROSS : TILE_MAX_COUNT);
      int64_t lines = min64 (TILE_MAX_COUNT / line, budget);
      cut (geometry, major->first, major->end,
           geometry->across ? max64 (lines, 8) : lines);
      return;
    }

  int64_t most = budget;
  if (geometry->across && traits->passes > 1)
    most = min64 (
        budget, max64 (ROW_CACHE_BYTES / widest / columns->size, LOOP_PADDING));
  /* A few interleaved rows are read together, so that memory is read once.  */
  if (!geometry->across && rows->size > 1 && columns->size > 1
      && vote_axes (geometry, kernel, rows->end - 1, geometry->rank - 1) > 0)
    most = budget / min64 (geometry->shape[rows->end - 1], LEAST_ACROSS);
  int64_t line = cut (geometry, minor->first, minor->end, most);
  if (line == minor->size || most < budget)
    cut (geometry, major->first, major->end, budget / line);
}

static bool
runs_across (const struct morph_kernel *kernel, const struct order *rows,
             const struct order *columns)
{
  if (rows->count == 0 || columns->count == 0)
    return rows->count > 0;

  int column = columns->loops[columns->count - 1];
  /* Rows in pieces this short are gathered either way, and reduce faster
   * across. */
  if (columns->count > 1 && kernel->program->shape[column] < LEAST_ACROSS / 2
      && kernel->program->shape[rows->loops[rows->count - 1]] >= LOOP_PADDING)
    return true;

  int64_t inner_rows = 1;
  for (int i = rows->count - 1; i >= 0; i--)
    {
      int preference = vote (kernel, false, rows->loops[i], column);
      /* Where the loads do not care, the longer axis is the better one.  */
      if (preference < 0
          || (preference == 0
              && kernel->program->shape[column] >= LEAST_ACROSS))
        break;
      inner_rows *= kernel->program->shape[rows->loops[i]];
    }
  return inner_rows >= LEAST_ACROSS;
}

bool
geometry_init (struct geometry *geometry, const struct morph_kernel *kernel,
               const struct traits *traits)
{
  const struct morph_program *program = kernel->program;
  uint64_t reduced = traits->passes > 0 ? program->reduced : 0;
  struct order serial = loops_in (program, program->serial);
  struct order rows = loops_in (program, ~(program->serial | reduced));
  struct order columns = loops_in (program, reduced);

  geometry->pitch = program->rank + 1;
  geometry->strides = calloc (
      (size_t)kernel->layout_count * (size_t)geometry->pitch, sizeof (int64_t));
  if (!geometry->strides)
    return false;

  if (!traits->attached)
    sort_loops (&rows, kernel, traits->passes == 0);
  if (!traits->positions)
    sort_loops (&columns, kernel, false);
  geometry->across
      = traits->passes > 0 && runs_across (kernel, &rows, &columns);

  geometry->rank = 0;
  geometry->serial = append_axes (geometry, kernel, &serial);
  if (geometry->across)
    geometry->columns = append_axes (geometry, kernel, &columns);
  geometry->rows = append_axes (geometry, kernel, &rows);
  if (!geometry->across)
    geometry->columns = append_axes (geometry, kernel, &columns);

  if (traits->passes > 0)
    cut_rows (geometry, kernel, traits);
  else if (rows.count > 0)
    cut_map (geometry, kernel, traits);
  count_tiles (geometry, &geometry->serial);
  count_tiles (geometry, &geometry->rows);
  count_tiles (geometry, &geometry->columns);
  return true;
}

bool
geometry_is_dense (const struct geometry *geometry, int operand, int first,
                   int end)
{
  const int64_t *strides = geometry_strides (geometry, operand);
  int64_t expected = 1;
  bool whole = true;

  for (int axis = end - 1; axis >= first; axis--)
    if (geometry->tile[axis] > 1)
      {
        if (!whole || strides[axis] != expected)
          return false;
        expected *= geometry->tile[axis];
        whole = geometry->tile[axis] == geometry->shape[axis];
      }
  return true;
}
