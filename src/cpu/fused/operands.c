/* Moving the tiles of operands that are strided or packed.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/fused/operands.h"

#include "cpu/packed/packed.h"

enum
{
  /* The ends of a line are parts of cache lines, which are slow to stream.  */
  LEAST_STREAMED_LINE = 512
};

/* How an operand's part of a box lies in memory, with axes merged.  */
struct walk
{
  int rank;
  int64_t extents[MORPH_MAX_LOOPS];
  int64_t strides[MORPH_MAX_LOOPS];
};

/* Fill WALK, to a rank of 2 or more.  */
static void
find_walk (struct walk *walk, const struct machine *machine,
           const struct action *action, const struct box *box)
{
  int rank = 0;

  for (int axis = box->first; axis < box->end; axis++)
    {
      int64_t extent = machine->extent[axis], stride = action->strides[axis];
      if (extent == 1)
        continue;
      if (rank == 0 || walk->strides[rank - 1] != stride * extent)
        walk->extents[rank++] = 1;
      walk->extents[rank - 1] *= extent;
      walk->strides[rank - 1] = stride;
    }
  if (rank < 2)
    {
      walk->extents[1] = rank ? walk->extents[0] : 1;
      walk->strides[1] = rank ? walk->strides[0] : 1;
      walk->extents[0] = 1;
      walk->strides[0] = 0;
      rank = 2;
    }
  walk->rank = rank;
}

static inline bool
is_line (const struct walk *walk, int64_t stride)
{
  return walk->extents[0] == 1 && walk->strides[1] == stride;
}

/* The offset of the PLANE'th two-dimensional part of WALK.  */
static inline int64_t
plane_offset (const struct walk *walk, int64_t plane)
{
  return plane == 0 ? 0
                    : position_offset (plane, walk->rank - 2, walk->extents,
                                       walk->strides);
}

static void
gather (char *block, const char *from, const struct walk *walk,
        const struct action *action, int64_t count)
{
  int last = walk->rank - 1;
  int64_t rows = walk->extents[last - 1], columns = walk->extents[last];

  for (int64_t plane = 0, done = 0; done < count;
       plane++, done += rows * columns)
    action->copy (block + done * action->size, columns, 1,
                  from + plane_offset (walk, plane) * action->size,
                  walk->strides[last - 1], walk->strides[last], rows, columns);
}

void
scatter_tile (char *to, bool stream, const struct machine *machine,
              const struct action *action, const struct value *value,
              const struct box *box)
{
  struct walk walk;

  find_walk (&walk, machine, action, box);
  int last = walk.rank - 1;
  int64_t rows = walk.extents[last - 1], columns = walk.extents[last];
  int64_t size = action->size, step = value->uniform ? 0 : 1;

  stream &= step == 1 && walk.strides[last] == 1
            && columns * size >= LEAST_STREAMED_LINE;
  for (int64_t plane = 0, done = 0; done < box->count;
       plane++, done += rows * columns)
    {
      char *start = to + plane_offset (&walk, plane) * size;
      const char *from = value->data + done * step * size;
      if (stream)
        for (int64_t row = 0; row < rows; row++)
          tile_stream (start + row * walk.strides[last - 1] * size,
                       from + row * columns * size, (size_t)(columns * size));
      else
        action->copy (start, walk.strides[last - 1], walk.strides[last], from,
                      columns * step, step, rows, columns);
    }
}

void
load_strided (const struct machine *machine, const struct action *action,
              struct value *value, const struct box *box)
{
  const char *from = tile_address (machine, action);
  char *block = machine->workspace + action->block;
  struct walk walk;

  /* One element, as a number that a loop captures.  */
  if (box->end == box->first + 1 && action->strides[box->first] == 0)
    {
      if (value->source != from)
        make_uniform (block, from, action);
      *value = (struct value){ .data = block, .uniform = true, .source = from };
      return;
    }
  find_walk (&walk, machine, action, box);
  if (is_line (&walk, 1))
    {
      load_line (machine, action, value, from, box->count);
      return;
    }

  /* A tile that is cut short at its outer end is the start of the whole.  */
  bool uniform = is_line (&walk, 0);
  int64_t width = machine->extent[box->end - 1];
  int64_t line
      = machine->fused->geometry.across ? machine->rows : machine->columns;
  if (action->repeats && value->source == from && value->count >= box->count
      && value->line == line && value->width == width && value->data == block
      && value->uniform == uniform)
    return;

  if (uniform)
    make_uniform (block, from, action);
  else
    gather (block, from, &walk, action, box->count);
  *value = (struct value){ block, uniform, from, box->count, line, width };
}

void
move_packed (const struct machine *machine, const struct action *action,
             struct value *value, const struct box *box)
{
  const struct packers *packers = SELECT_VARIANT (packers);
  uint8_t *block = (uint8_t *)machine->workspace + action->block;
  int64_t start = tile_offset (machine, action);
  struct walk walk;

  find_walk (&walk, machine, action, box);
  int last = walk.rank - 1;
  int64_t rows = walk.extents[last - 1], columns = walk.extents[last];
  struct packed_tile tile
      = { machine->call->bindings[action->operand].memory, action->packed, 0,
          walk.strides[last - 1], walk.strides[last] };

  if (action->code == ACTION_LOAD)
    set_value (value, (char *)block, false);
  int64_t step = value->uniform ? 0 : 1;
  for (int64_t plane = 0, done = 0; done < box->count;
       plane++, done += rows * columns)
    {
      tile.offset = start + plane_offset (&walk, plane);
      if (action->code == ACTION_LOAD)
        packers->unpack (block + done, &tile, rows, columns);
      else
        packers->pack (&tile, (const uint8_t *)value->data + done * step, step,
                       rows, columns);
    }
}

void
load_index (const struct machine *machine, const struct action *action,
            struct value *value, const struct box *box)
{
  int64_t *block = (int64_t *)(machine->workspace + action->block);
  int64_t start = tile_offset (machine, action);
  struct walk walk;

  find_walk (&walk, machine, action, box);
  int last = walk.rank - 1;
  int64_t columns = walk.extents[last], step = walk.strides[last];
  for (int64_t row = 0; row * columns < box->count; row++)
    {
      int64_t first
          = start + position_offset (row, last, walk.extents, walk.strides);
      for (int64_t i = 0; i < columns; i++)
        block[row * columns + i] = first + i * step;
    }
  set_value (value, (char *)block, false);
}
