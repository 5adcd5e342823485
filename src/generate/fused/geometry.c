/* Ordering a program's loops, and dividing them among work-groups.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "generate/fused/fused.h"

#include <stdlib.h>

enum
{
  /* Below this many points, the plainest form does as well as any.  */
  FEW_POINTS = 4096,
  /* A row up to this length is left to one work-item.  */
  SHORT_ROW = 16,
  /* Neighbours that read this many elements use whole lines of memory.  */
  COALESCED = 32,
  /* The elements of a segment that one lane takes, where there is a choice.  */
  LEAST_SHARE = 8,
  GREATEST_SHARE = 128,
  MOST_SEGMENTS = 1024,
  /* The most that a batch has of points, of points in a resident row, of loaded
     bytes, and of instructions.  */
  GREATEST_BATCH = 8,
  GREATEST_RESIDENT_BATCH = 16,
  BATCH_BYTES = 128,
  BATCH_INSTRUCTIONS = 512,
  /* A tile is twice as wide as the square of a group.  */
  TILE_BATCH = 4
};

/* The program's operands follow the kernel's own.  */
static int
first_operand (const struct morph_kernel *kernel)
{
  return kernel->input_count + kernel->output_count;
}

static bool
has_code (const struct morph_program *program, enum morph_code code)
{
  for (int i = 0; i < program->length; i++)
    if (program->instructions[i].code == code)
      return true;
  return false;
}

/* The layout whose order the work-items follow: in a map a store's, and in a
   reduction that of the load that moves along the most points.  */
static const struct morph_layout *
leading_layout (const struct morph_kernel *kernel, bool reducing)
{
  const struct morph_program *program = kernel->program;
  const struct morph_layout *best = NULL;
  int64_t most = 0;

  for (int i = 0; i < program->length; i++)
    {
      const struct morph_instruction *each = &program->instructions[i];
      if (each->code != MORPH_STORE && (each->code != MORPH_LOAD || !reducing))
        continue;

      const struct morph_layout *layout = &kernel->layouts[each->detail];
      int64_t points = 1;
      for (int loop = 0; loop < program->rank; loop++)
        points *= layout->strides[loop] ? program->shape[loop] : 1;
      if (points > most)
        {
          best = layout;
          most = points;
        }
    }
  return best;
}

/* How far LEADER moves along LOOP, or if it does not, the furthest that another
   operand does.  Not moving at all counts as further still.  */
static uint64_t
distance (const struct morph_kernel *kernel, const struct morph_layout *leader,
          int loop)
{
  int64_t stride = llabs (leader->strides[loop]);

  if (stride == 0)
    for (int k = first_operand (kernel); k < kernel->layout_count; k++)
      stride = max64 (stride, llabs (kernel->layouts[k].strides[loop]));
  return (uint64_t)stride - 1;
}

static bool
can_merge (const struct morph_kernel *kernel, int outer, int inner)
{
  for (int k = first_operand (kernel); k < kernel->layout_count; k++)
    {
      const int64_t *strides = kernel->layouts[k].strides;
      int64_t span;
      if (__builtin_mul_overflow (strides[inner], kernel->program->shape[inner],
                                  &span)
          || strides[outer] != span)
        return false;
    }
  return true;
}

/* Append the loops of MASK, in LEADER's order or if it is null in their own,
   and return how many points they have.  */
static int64_t
add_loops (struct geometry *g, const struct morph_kernel *kernel, uint64_t mask,
           const struct morph_layout *leader)
{
  const struct morph_program *program = kernel->program;
  int order[MORPH_MAX_LOOPS], count = 0, first = g->rank;

  for (int loop = 0; loop < program->rank; loop++)
    if (mask >> loop & 1 && program->shape[loop] > 1)
      {
        int i = count++;
        for (; leader && i > 0
               && distance (kernel, leader, order[i - 1])
                      < distance (kernel, leader, loop);
             i--)
          order[i] = order[i - 1];
        order[i] = loop;
      }
  for (int i = 0; i < count; i++)
    {
      if (i == 0 || !can_merge (kernel, order[i - 1], order[i]))
        g->extents[g->rank++] = 1;
      g->extents[g->rank - 1] *= program->shape[order[i]];
      g->loops[g->rank - 1] = order[i];
    }
  return extents_product (g->extents + first, g->rank - first);
}

static bool
seeks_places (const struct morph_program *program)
{
  for (int i = 0; i < program->length; i++)
    {
      const struct morph_instruction *each = &program->instructions[i];
      if (each->code == MORPH_REDUCE
          && (each->detail == MORPH_REDUCE_ARGMAX
              || each->detail == MORPH_REDUCE_ARGMIN))
        return true;
    }
  return false;
}

/* Whether 32 bits hold every offset, and every counter with room to overrun. */
static bool
is_narrow (const struct geometry *g, const struct morph_kernel *kernel)
{
  const int64_t limit = 1 << 30;
  int64_t low, high;

  for (int k = first_operand (kernel); k < kernel->layout_count; k++)
    if (!layout_span (&kernel->layouts[k], &low, &high) || low < -limit
        || high > limit)
      return false;
  return g->rows <= limit && g->length <= limit;
}

/* The least power of two from COUNT, or LIMIT.  */
static int
power_of_2 (int64_t count, int limit)
{
  int power = 1;

  while (power < count && power < limit)
    power *= 2;
  return power;
}

/* The greatest batch up to MOST, a power of two, for which a work-item has the
   registers.  */
static int
fit_batch (const struct morph_program *program, int most)
{
  int64_t bytes = 0;

  for (int i = 0; i < program->length; i++)
    if (program->instructions[i].code == MORPH_LOAD)
      bytes += (int64_t)dtype_size (program->instructions[i].dtype);
  while (most > 1
         && (most * bytes > BATCH_BYTES
             || (int64_t)most * program->length > BATCH_INSTRUCTIONS))
    most /= 2;
  return most;
}

/* The lanes fix the order of a sum, so they must not depend on the program.  */
static int
choose_lanes (const struct geometry *g, const struct target *target)
{
  int64_t busy_items = target->busy_groups * target->group;

  if (g->length <= SHORT_ROW)
    return 1;
  if (!g->across)
    {
      /* Merging costs less with fewer lanes, if the rows fill the device.  */
      int share = power_of_2 (max64 (g->rows * g->length / busy_items, 4),
                              GREATEST_RESIDENT_BATCH);
      return power_of_2 (ceiling_quotient (g->length, share), target->group);
    }

  /* Rows fill the group, unless that leaves the device idle.  */
  int most
      = target->group / power_of_2 (min64 (g->rows, COALESCED), target->group);
  return power_of_2 (min64 (busy_items / g->rows, g->length / 4), most);
}

static void
divide_rows (struct geometry *g, const struct target *target,
             const struct morph_kernel *kernel,
             const struct morph_layout *leader)
{
  g->form = FORM_ROWS;
  g->across = g->outer > 0 && g->rank > g->outer
              && distance (kernel, leader, g->loops[g->outer - 1])
                     < distance (kernel, leader, g->loops[g->rank - 1]);
  g->lanes = choose_lanes (g, target);
  g->across &= g->lanes > 1;
  g->groups = ceiling_quotient (g->rows, target->group / g->lanes);

  int64_t share = g->length / g->lanes;
  int64_t segments
      = max64 (min64 (target->busy_groups / g->groups, share / LEAST_SHARE),
               share / GREATEST_SHARE);
  /* Merging the segments must cost less than reducing one.  */
  segments = min64 (segments, MOST_SEGMENTS);
  while (segments * segments > g->length)
    segments /= 2;
  g->segment_length
      = round_up (ceiling_quotient (g->length, max64 (segments, 1)), g->lanes);
  g->segments = ceiling_quotient (g->length, g->segment_length);

  share = g->segment_length / g->lanes;
  if (g->rows * g->length < FEW_POINTS)
    return;
  g->batch = fit_batch (kernel->program,
                        power_of_2 (share, GREATEST_RESIDENT_BATCH));
  g->resident = g->segments == 1 && share <= g->batch;
  if (!g->resident)
    g->batch = (int)min64 (g->batch, GREATEST_BATCH);
}

bool
geometry_crosses (const struct geometry *g, const struct morph_layout *operand)
{
  return llabs (operand->strides[g->loops[g->rank - 2]]) == 1
         && llabs (operand->strides[g->loops[g->rank - 1]]) > 1;
}

/* If some load lies along another long loop than the last, move that loop to
   just before the last.  */
static bool
find_crossing (struct geometry *g, const struct morph_kernel *kernel, int side)
{
  const struct morph_program *program = kernel->program;
  int before = g->rank - 2;

  for (int axis = before; axis >= 0; axis--)
    {
      struct geometry moved = *g;
      moved.extents[axis] = g->extents[before];
      moved.loops[axis] = g->loops[before];
      moved.extents[before] = g->extents[axis];
      moved.loops[before] = g->loops[axis];
      for (int i = 0; i < program->length && g->extents[axis] >= side; i++)
        {
          const struct morph_instruction *each = &program->instructions[i];
          if (each->code == MORPH_LOAD
              && geometry_crosses (&moved, &kernel->layouts[each->detail]))
            {
              *g = moved;
              return true;
            }
        }
    }
  return false;
}

static void
divide_map (struct geometry *g, const struct target *target,
            const struct morph_kernel *kernel)
{
  int side = target->side;
  int batch
      = target->is_processor ? 1 : fit_batch (kernel->program, GREATEST_BATCH);

  /* There are to be groups enough to fill half of the device.  */
  while (batch > 1 && 2 * g->groups < batch * target->busy_groups)
    batch /= 2;

  int64_t piece = (int64_t)batch * target->group;
  g->batch = batch;
  g->groups = ceiling_quotient (g->rows, piece);
  if (g->rank < 2 || g->rows < FEW_POINTS || g->extents[g->rank - 1] < side)
    return;

  int64_t last = g->extents[g->rank - 1], edge = 2L * side;
  if (find_crossing (g, kernel, side))
    {
      int64_t before = g->extents[g->rank - 2];
      g->form = FORM_TILES;
      g->batch = TILE_BATCH;
      g->groups = g->rows / last / before * ceiling_quotient (last, edge)
                  * ceiling_quotient (before, edge);
    }
  else if (4 * last >= 3 * round_up (last, piece))
    {
      g->form = FORM_LINES;
      g->groups = g->rows / last * ceiling_quotient (last, piece);
    }
}

bool
geometry_is_like (const struct geometry *a, const struct geometry *b)
{
  return a->form == b->form && a->outer == b->outer && a->rank == b->rank
         && a->narrow == b->narrow && a->batch == b->batch
         && a->lanes == b->lanes && a->across == b->across
         && a->resident == b->resident
         && (a->segments > 1) == (b->segments > 1);
}

void
geometry_plan (struct geometry *g, const struct target *target,
               const struct morph_kernel *kernel)
{
  const struct morph_program *program = kernel->program;
  bool reducing = program->reduced || has_code (program, MORPH_REDUCE);
  const struct morph_layout *leader = leading_layout (kernel, reducing);
  uint64_t inner = program->reduced | program->serial;

  *g = (struct geometry){
    .form = FORM_FLAT, .batch = 1, .lanes = 1, .segments = 1
  };
  g->rows = add_loops (g, kernel, ~inner, leader);
  g->outer = g->rank;
  g->length = add_loops (g, kernel, inner,
                         reducing && !seeks_places (program) ? leader : NULL);
  g->narrow = is_narrow (g, kernel);
  g->groups = ceiling_quotient (g->rows, target->group);
  if (reducing)
    divide_rows (g, target, kernel, leader);
  else if (g->length > 1)
    g->form = FORM_SERIAL;
  else
    divide_map (g, target, kernel);
}
