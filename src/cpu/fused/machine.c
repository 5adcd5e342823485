/* The machine that performs a fused program's actions on one tile.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/fused/operands.h"

#include <string.h>

enum
{
  /* Less is mostly parts of cache lines, which are slow to stream.  */
  LEAST_STREAMED_TILE = 256
};

struct machine *
machines_make (const struct cpu_call *call, int workers)
{
  const struct fused *fused = call->program;
  size_t values_size = (size_t)round_up (
      fused->action_count * (int64_t)sizeof (struct value), 64);
  size_t each = values_size + fused->states_size + fused->workspace_size;
  struct machine *machines = morph_run_allocate (
      call->run, (size_t)workers * (sizeof *machines + each));
  int64_t origin = fused->interleaving.last ? interleaving_origin (call) : -1;

  for (int worker = 0; machines && worker < workers; worker++)
    {
      struct machine *machine = &machines[worker];
      char *memory = (char *)(machines + workers) + (size_t)worker * each;

      machine->call = call;
      machine->fused = fused;
      machine->values = (struct value *)memory;
      machine->states = memory + values_size;
      machine->workspace = machine->states + fused->states_size;
      machine->started = false;
      machine->interleaving_origin = origin;
      machine->rows = machine->columns = 1;
      machine->seen = machine->column_tile = 0;
      for (int i = 0; i < fused->action_count; i++)
        machine->values[i].source = NULL;
      for (int axis = 0; axis < fused->geometry.rank; axis++)
        {
          machine->index[axis] = 0;
          machine->extent[axis] = 1;
        }
    }
  return machines;
}

static inline char *
kept_address (const struct machine *machine, const struct action *action)
{
  const struct geometry *geometry = &machine->fused->geometry;
  int64_t points = round_up (
      geometry->rows.tile_size * geometry->columns.tile_size, LOOP_PADDING);

  return machine->workspace + action->saved
         + machine->column_tile * points * action->size;
}

static void
store (const struct machine *machine, const struct action *action,
       const struct value *value, const struct box *box)
{
  char *to = tile_address (machine, action);
  size_t size = (size_t)(box->count * action->size);

  if (machine->interleaving_origin >= 0)
    store_interleaved (to, machine, action, value, box);
  else if (to == value->data)
    return;
  else if (!action->dense || value->uniform)
    scatter_tile (to, action->stream, machine, action, value, box);
  else if (action->stream && size >= LEAST_STREAMED_TILE)
    tile_stream (to, value->data, size);
  else
    memcpy (to, value->data, size);
}

static inline char *
target_address (const struct machine *machine, const struct action *target)
{
  return target->code == ACTION_KEEP ? kept_address (machine, target)
                                     : tile_address (machine, target);
}

/* Whether loops may use TARGET's tile as a block: they pad COUNT, and what has
   bypassed the cache is slow to read back.  */
static inline bool
is_like_block (const struct action *target, int64_t count)
{
  return target->code == ACTION_KEEP
         || (count % LOOP_PADDING == 0 && !target->stream);
}

static inline void
apply_chain (const struct machine *machine, const struct action *last,
             struct value *value, int64_t count)
{
  const struct action *actions = machine->fused->actions, *action = last;
  const struct value *values = machine->values;
  struct link links[LONGEST_CHAIN];
  size_t varies = 0;

  for (int k = last->length - 1; k >= 0; k--)
    {
      const struct link_source *source = &action->link;
      int a = k ? source->a : source->running, b = k ? source->b : a;

      links[k] = k && source->code == LINK_SQUARE
                     ? (struct link){ .code = LINK_SQUARE, .a = "", .b = "" }
                     : (struct link){ k ? source->code : LINK_START,
                                      actions[a].far,
                                      actions[b].far,
                                      values[a].data,
                                      values[b].data,
                                      (size_t)values[a].uniform - 1,
                                      (size_t)values[b].uniform - 1 };
      varies |= links[k].a_mask | links[k].b_mask;
      if (k > 1)
        action = &actions[source->running];
    }

  char *out = machine->workspace + last->block;
  if (last->chain_sum && varies)
    {
      value->count
          = (int64_t)last->chain_sum ((size_t)count, out, links, last->length);
      set_value (value, out, false);
      if (value->count > 0)
        return;
      value->count = count;
    }

  bool stream = false;
  if (!varies)
    count = LOOP_PADDING;
  else if (last->target < 0
           || (last->shared && !is_like_block (&actions[last->target], count)))
    /* A block has room for whole vectors, which are quicker to write.  */
    count = round_up (count, 16);
  else
    {
      out = target_address (machine, &actions[last->target]);
      stream = actions[last->target].stream;
    }
  last->chain ((size_t)count, out, links, last->length, stream);
  set_value (value, out, !varies);
}

static inline void
apply (const struct machine *machine, const struct action *action,
       struct value *value, int64_t count)
{
  const struct value *a = &machine->values[action->arguments[0]];
  const struct value *b = &machine->values[action->arguments[1]];
  const struct value *c = &machine->values[action->arguments[2]];
  unsigned uniform = a->uniform | b->uniform << 1 | c->uniform << 2;
  char *out = machine->workspace + action->block;

  value->uniform = uniform == 7;
  if (value->uniform)
    {
      count = LOOP_PADDING;
      uniform = 0;
    }
  else if (action->target >= 0)
    {
      const struct action *target = &machine->fused->actions[action->target];
      if (is_like_block (target, count))
        out = target_address (machine, target);
    }

  const char *fault
      = action->loop ((size_t)count, out, a->data, b->data, c->data,
                      uniform & ((1U << action->arity) - 1));
  value->data = out;
  if (fault)
    run_refuse_instruction (machine->call->run, action->instruction, fault);
}

static void
spread (const struct machine *machine, const struct action *action,
        struct value *value, const struct value *rows)
{
  char *block = machine->workspace + action->block;

  /* The pass's previous tile may have left the very same.  */
  if (action->repeats && machine->seen > 0 && value->count == machine->columns)
    return;
  value->count = machine->columns;
  if (rows->uniform || machine->columns == 1)
    {
      set_value (value, rows->data, rows->uniform);
      return;
    }
  if (machine->rows == 1)
    make_uniform (block, rows->data, action);
  else if (machine->fused->geometry.across)
    action->copy (block, machine->rows, 1, rows->data, 0, 1, machine->columns,
                  machine->rows);
  else
    action->copy (block, machine->columns, 1, rows->data, 1, 0, machine->rows,
                  machine->columns);
  set_value (value, block, machine->rows == 1);
}

static void
accumulate (const struct machine *machine, const struct action *action,
            const char *tile, int64_t stride, int64_t count)
{
  const struct reducer *reducer = action->reducer;

  (machine->fused->geometry.across ? reducer->across : reducer->along) (
      machine->states + action->saved, tile, stride, machine->rows, count,
      machine->seen);
}

/* VALUE's COUNT elements, written out in BLOCK if it is uniform.  */
static const char *
in_full (const struct value *value, char *block, const struct action *action,
         int64_t count)
{
  if (!value->uniform)
    return value->data;
  repeat (block, value->data, action, count);
  return block;
}

static void
perform_rare (struct machine *machine, const struct action *action,
              struct value *value, const struct box *box)
{
  const struct geometry *geometry = &machine->fused->geometry;
  const struct value *argument
      = &machine->values[action->arity ? action->arguments[0] : 0];
  char *block = machine->workspace + action->block;

  switch (action->code)
    {
    case ACTION_CONSTANT:
      make_uniform (block, &machine->call->scalars[action->operand], action);
      set_value (value, block, true);
      break;
    case ACTION_INDEX:
      load_index (machine, action, value, box);
      break;
    case ACTION_SPREAD:
      spread (machine, action, value, argument);
      break;
    case ACTION_ACCUMULATE:
      accumulate (machine, action,
                  in_full (argument, block, action, box->count),
                  geometry->across ? machine->rows : machine->columns,
                  action->chain_sum && !argument->uniform ? argument->count
                                                          : machine->columns);
      break;
    case ACTION_ACCUMULATE_BARE:
      accumulate (machine, action, tile_address (machine, action),
                  action->strides[max64 (major_axes (geometry)->end - 1, 0)],
                  machine->columns);
      break;
    case ACTION_FINISH:
      if (action->reducer->divide)
        action->reducer->divide (block, machine->states + action->saved,
                                 machine->rows, argument->data,
                                 argument->uniform);
      else
        action->reducer->finish (block, machine->states + action->saved,
                                 machine->rows, geometry->columns.size);
      set_value (value, block, false);
      break;
    case ACTION_KEEP:
      block = kept_address (machine, action);
      if (in_full (argument, block, action, box->count) != block)
        memcpy (block, argument->data, (size_t)(box->count * action->size));
      break;
    default:
      set_value (value, kept_address (machine, action), false);
    }
}

static void
perform_natively (const struct machine *machine, int section)
{
  const struct cpu_call *call = machine->call;
  struct tile_frame tile = { .bindings = call->bindings,
                             .scalars = call->scalars,
                             .functions = machine->fused->functions,
                             .index = machine->index,
                             .extent = machine->extent,
                             .workspace = machine->workspace,
                             .states = machine->states,
                             .seen = machine->seen,
                             .column_tile = machine->column_tile };
  const char *fault = machine->fused->native (section, &tile);

  if (fault)
    run_refuse_instruction (call->run, tile.instruction, fault);
}

static void
interpret (struct machine *machine, int section)
{
  const struct fused *fused = machine->fused;
  const struct geometry *geometry = &fused->geometry;
  struct box box = { geometry->rows.first, geometry->rows.end, machine->rows };

  if (section % 2 == 0)
    box = (struct box){ geometry->serial.end, geometry->rank,
                        machine->rows * machine->columns };

  for (int i = fused->sections[section]; i < fused->sections[section + 1]; i++)
    {
      const struct action *action = &fused->actions[i];
      struct value *value = &machine->values[i];

      if (action->code == ACTION_LINK)
        continue;

      if (action->code == ACTION_CHAIN)
        apply_chain (machine, action, value, box.count);
      else if (action->code == ACTION_APPLY)
        apply (machine, action, value, box.count);
      else if (action->code == ACTION_LOAD && action->dense)
        load_line (machine, action, value, tile_address (machine, action),
                   box.count);
      else if (action->packed)
        move_packed (machine, action,
                     action->arity ? &machine->values[action->arguments[0]]
                                   : value,
                     &box);
      else if (action->code == ACTION_LOAD)
        load_strided (machine, action, value, &box);
      else if (action->code == ACTION_STORE)
        store (machine, action, &machine->values[action->arguments[0]], &box);
      else
        perform_rare (machine, action, value, &box);
    }
}

void
machine_perform (struct machine *machine, int section)
{
  if (machine->fused->native)
    perform_natively (machine, section);
  else
    interpret (machine, section);
}
