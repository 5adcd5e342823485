/* The order of a fused program's loops, and the shape of its tiles.  Both
   depend on layouts alone, so a reduction's tree is the same on any number of
   threads.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/fused/fused.h"

#include <stdlib.h>
#include <string.h>

enum
{
  MAP_BLOCK_BYTES = 4096,
  /* Chains over contiguous operands need few blocks, so those may be long.  */
  LIGHT_BLOCK_BYTES = 8192,
  ROW_BLOCK_BYTES = 8192,
  /* Transposed tiles are wide, since the ends of their lines are written to
     parts of cache lines.  The operands share this many bytes.  */
  TRANSPOSE_BYTES = 256 << 10,
  LEAST_TRANSPOSE_BYTES = 16 << 10,
  /* Vectors run across the rows only where there are this many.  */
  LEAST_ACROSS = 16,
  /* A tile stops at the end of a line this long, rather than be gathered.  */
  LONG_LINE = 256,
  /* The rows of a tile that is passed over several times should fit in this. */
  ROW_CACHE_BYTES = 256 << 10,
  /* Memory is slow to yield lines shorter than this.  */
  LEAST_LINE_BYTES = 2048,
  /* Threads take whole tiles of long rows if there are this many.  */
  MANY_ROW_TILES = 16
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

static void
find_loops (struct order *order, const struct morph_program *program,
            uint64_t mask)
{
  order->count = 0;
  for (int loop = 0; loop < program->rank; loop++)
    if (mask >> loop & 1 && program->shape[loop] > 1)
      order->loops[order->count++] = loop;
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

  geometry->transposes = true;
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
    for (int axis = geometry->columns.first; axis < geometry->columns.end;
         axis++)
      if (*stride_at (geometry, k, axis) != 0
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

static int64_t
last_extent (const struct geometry *geometry, const struct axes *axes)
{
  return axes->end > axes->first ? geometry->shape[axes->end - 1] : 1;
}

/* Cut a program that only reduces its loads into tiles that are reduced where
   they lie: a part of the last axis of the rows, by one of the columns. Returns
   false if such tiles will not do.  */
static bool
cut_bare (struct geometry *geometry, const struct morph_kernel *kernel,
          int64_t budget, int64_t size, bool divides)
{
  const struct axes *rows = &geometry->rows, *columns = &geometry->columns;
  const struct axes *major = major_axes (geometry);
  int64_t plane
      = last_extent (geometry, rows) * last_extent (geometry, columns);

  if (columns->end == columns->first || !loads_are_lines (geometry, kernel)
      || (plane < rows->size * columns->size && plane < LONG_LINE))
    return false;

  int64_t line = cut (geometry, geometry->rank - 1, geometry->rank,
                      geometry->across ? LEAST_LINE_BYTES / min64 (size, 4)
                                       : TILE_MAX_COUNT);
  int64_t lines = min64 (TILE_MAX_COUNT / line, budget);
  /* A reducer that divides checks its state after each tile.  */
  if (major->end > major->first)
    cut (geometry, major->end - 1, major->end,
         geometry->across ? max64 (lines, divides ? 64 : 8) : lines);
  return true;
}

/* Like cut, but exceed BUDGET by half rather than leave a short last tile.  */
static int64_t
cut_loosely (struct geometry *geometry, int first, int end, int64_t budget)
{
  int64_t points = extents_product (geometry->shape + first, end - first);

  return cut (geometry, first, end, points <= budget * 3 / 2 ? points : budget);
}

/* Cut tiles of BUDGET points, with vectors along the rows.  */
static void
cut_along (struct geometry *geometry, const struct morph_kernel *kernel,
           int64_t budget)
{
  const struct axes *rows = &geometry->rows, *columns = &geometry->columns;
  int64_t most = budget;

  /* A few interleaved rows are read together, so that memory is read once.  */
  if (rows->size > 1 && columns->size > 1
      && vote_axes (geometry, kernel, rows->end - 1, geometry->rank - 1) > 0)
    most = budget / min64 (geometry->shape[rows->end - 1], LEAST_ACROSS);

  int64_t line = cut_loosely (geometry, columns->first, columns->end, most);
  /* A long row is alone in its tile, so that its values need no spreading.  */
  if (most < budget || (line == columns->size && line < budget / 2))
    cut (geometry, rows->first, rows->end, budget / line);
}

/* Cut tiles of BUDGET points, of SIZE bytes, with vectors across the rows.  */
static void
cut_across (struct geometry *geometry, const struct morph_kernel *kernel,
            int passes, int64_t budget, int64_t size)
{
  const struct axes *rows = &geometry->rows, *columns = &geometry->columns;
  int64_t most = budget, inner = last_extent (geometry, rows);
  int first = rows->end - 1;

  /* A tile is contiguous if it has only the rows that lie within a column's
     step, so the others join it only if it would be small.  */
  while (first > rows->first
         && (inner * columns->size < LONG_LINE
             || vote_axes (geometry, kernel, first - 1, columns->end - 1) >= 0))
    inner *= geometry->shape[--first];

  /* Narrow tiles stay in the cache between passes.  */
  int64_t cached = ROW_CACHE_BYTES / size / columns->size;
  if (passes > 1 && cached * size >= LEAST_LINE_BYTES)
    most = min64 (budget, cached);
  int64_t line = cut_loosely (geometry, first, rows->end, most);
  cut_loosely (geometry, columns->first, columns->end, budget / line);
}

static void
cut_rows (struct geometry *geometry, const struct morph_kernel *kernel,
          const struct traits *traits)
{
  int64_t size = min64 ((int64_t)traits->widest, 8);
  int64_t budget = ROW_BLOCK_BYTES / size;

  geometry->bare
      = traits->bare
        && cut_bare (geometry, kernel, budget, size, traits->divides);
  if (!geometry->bare && geometry->across)
    cut_across (geometry, kernel, traits->passes, budget, size);
  else if (!geometry->bare)
    cut_along (geometry, kernel, budget);

  count_tiles (geometry, &geometry->rows);
  geometry->swept = traits->passes > 1 && geometry->rows.tiles < MANY_ROW_TILES
                    && geometry->columns.size
                           > ROW_CACHE_BYTES / size / geometry->rows.tile_size;
}

static bool
runs_across (const struct morph_kernel *kernel, const struct order *rows,
             const struct order *columns, int passes)
{
  if (rows->count == 0 || columns->count == 0)
    return rows->count > 0;

  int column = columns->loops[columns->count - 1];
  /* Rows in pieces this short are gathered either way, and reduce faster
     across.  */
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
  /* Even a few rows go across, if they would be gathered and scattered again
     and again, or are nearly enough.  */
  return inner_rows >= LEAST_ACROSS
         || (kernel->program->shape[column] >= LONG_LINE
             && inner_rows >= (passes > 1 ? 2 : LEAST_ACROSS / 2));
}

void
geometry_init (struct geometry *geometry, int64_t *strides,
               const struct morph_kernel *kernel, const struct traits *traits)
{
  const struct morph_program *program = kernel->program;
  uint64_t reduced = traits->passes > 0 ? program->reduced : 0;
  struct order serial, rows, columns;

  find_loops (&serial, program, program->serial);
  find_loops (&rows, program, ~(program->serial | reduced));
  find_loops (&columns, program, reduced);
  geometry->pitch = program->rank + 1;
  geometry->strides = memset (strides, 0, strides_size (kernel));
  geometry->bare = geometry->swept = geometry->transposes = false;

  if (!traits->attached)
    sort_loops (&rows, kernel, traits->passes == 0);
  if (!traits->positions)
    sort_loops (&columns, kernel, false);
  geometry->across = traits->passes > 0
                     && runs_across (kernel, &rows, &columns, traits->passes);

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
}

void
geometry_widen (struct geometry *geometry, int64_t points)
{
  for (int axis = geometry->rows.first; axis < geometry->rows.end; axis++)
    geometry->tile[axis] = 1;
  cut_loosely (geometry, geometry->rows.first, geometry->rows.end, points);
  count_tiles (geometry, &geometry->rows);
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
