/* Moving a tile between an operand and the machine's blocks.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_FUSED_OPERANDS_H
#define MORPH_CPU_FUSED_OPERANDS_H

#include "core/pool.h"
#include "cpu/fused/fused.h"

#include <string.h>

enum
{
  LEAST_PAGE = 4096
};

/* The part of the current tile that a section works on.  */
struct box
{
  int first, end; /* Axes.  */
  int64_t count;
};

/* The offset of the tile's first element in ACTION's operand.  */
static inline int64_t
tile_offset (const struct machine *machine, const struct action *action)
{
  int64_t offset = machine->call->bindings[action->operand].offset;

  for (int axis = 0; axis < machine->fused->geometry.rank; axis++)
    offset += machine->index[axis] * action->strides[axis];
  return offset;
}

static inline char *
tile_address (const struct machine *machine, const struct action *action)
{
  return (char *)machine->call->bindings[action->operand].memory
         + tile_offset (machine, action) * action->size;
}

static inline void
repeat (char *block, const void *element, const struct action *action,
        int64_t count)
{
  action->copy (block, 0, 1, element, 0, 0, 1, count);
}

/* Like repeat, for the elements that a uniform value has.  */
static inline void
make_uniform (char *block, const void *element, const struct action *action)
{
  uint32_t half;
  uint64_t word;

  if (action->size == sizeof word)
    {
      memcpy (&word, element, sizeof word);
#pragma GCC unroll 64
      for (size_t i = 0; i < LOOP_PADDING; i++)
        memcpy (block + i * sizeof word, &word, sizeof word);
    }
  else if (action->size == sizeof half)
    {
      memcpy (&half, element, sizeof half);
#pragma GCC unroll 64
      for (size_t i = 0; i < LOOP_PADDING; i++)
        memcpy (block + i * sizeof half, &half, sizeof half);
    }
  else
    repeat (block, element, action, LOOP_PADDING);
}

static inline void
set_value (struct value *value, const char *data, bool uniform)
{
  value->data = data;
  value->uniform = uniform;
}

/* Whether a loop may read the padding after the COUNT elements at FROM.  Past
   the end of their storage, it can still read the rest of the last page, unless
   a sanitizer is watching.  */
static inline bool
has_padding (const struct machine *machine, const struct action *action,
             const char *from, int64_t count)
{
  const struct morph_binding *binding
      = &machine->call->bindings[action->operand];
  uintptr_t end = (uintptr_t)binding->memory + (uintptr_t)binding->size;
  uintptr_t reach
      = (uintptr_t)from
        + (uintptr_t)(round_up (count, LOOP_PADDING) * action->size);

  return reach <= end
         || ((reach - 1) / LEAST_PAGE == (end - 1) / LEAST_PAGE
             && !pool_is_plain ());
}

/* Use the COUNT contiguous elements at FROM where they lie, if they have their
   padding.  */
static inline void
load_line (const struct machine *machine, const struct action *action,
           struct value *value, const char *from, int64_t count)
{
  if (!has_padding (machine, action, from, count))
    {
      char *block = machine->workspace + action->block;

      /* A line of 0 marks a block that was copied, not gathered.  */
      if (!action->repeats || value->source != from || value->line != 0
          || value->count < count)
        {
          action->copy (block, 0, 1, from, 0, 1, 1, count);
          *value = (struct value){ .source = from, .count = count };
        }
      from = block;
    }
  set_value (value, from, false);
}

/* Do the load ACTION for the BOX of an operand that has any strides.  */
void load_strided (const struct machine *machine, const struct action *action,
                   struct value *value, const struct box *box);

/* Write VALUE from TO on, with the strides of ACTION's operand; past the cache
   if STREAM and its lines are long.  */
void scatter_tile (char *to, bool stream, const struct machine *machine,
                   const struct action *action, const struct value *value,
                   const struct box *box);

/* The least offset of the stores of CALL's program, which interleaves, if they
   lie as that needs; else -1.  */
int64_t interleaving_origin (const struct cpu_call *call);

/* Interleave VALUE, whose tile is at TO.  The last store writes them all.  */
void store_interleaved (char *to, const struct machine *machine,
                        const struct action *action, const struct value *value,
                        const struct box *box);

/* Set VALUE to the offsets that ACTION's operand has in BOX.  */
void load_index (const struct machine *machine, const struct action *action,
                 struct value *value, const struct box *box);

/* Unpack the tile of a load, or pack that of a store, whose VALUE it is.  In
   the machine, each code has a byte.  */
void move_packed (const struct machine *machine, const struct action *action,
                  struct value *value, const struct box *box);

#endif
