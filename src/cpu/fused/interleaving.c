/* Stores whose tiles interleave and leave no gap, as in stacking along the last
   axis.  Each alone would write parts of cache lines, which must first be read.
   So they are interleaved in a block, and that is streamed out whole.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/fused/operands.h"

#include <string.h>

static bool
is_like (const struct action *store, const struct action *model, int rank)
{
  return store->stream && !store->dense && !store->packed
         && store->size == model->size
         && memcmp (store->strides, model->strides,
                    (size_t)rank * sizeof *model->strides)
                == 0;
}

/* Set INTERLEAVING's axis and reach, if a step along some axis has room for
   exactly COUNT windows of STRIDES, and a tile is a run of whole steps.  */
static bool
find_axis (struct interleaving *interleaving, const struct geometry *geometry,
           const int64_t *strides, int count)
{
  int64_t points = 1;

  for (int axis = geometry->rank - 1; axis >= 0 && strides[axis] > 0; axis--)
    {
      interleaving->axis = axis;
      if (strides[axis] == count * points)
        return geometry->rows.tile_size == geometry->tile[axis] * points;
      if (geometry->tile[axis] < geometry->shape[axis])
        break;
      points *= geometry->shape[axis];
      interleaving->reach += (geometry->shape[axis] - 1) * strides[axis];
    }
  return false;
}

void
fused_plan_interleaving (struct fused *fused)
{
  const struct geometry *geometry = &fused->geometry;
  struct interleaving interleaving = { 0 };
  int count = 0;

  for (int i = 0; fused->streams && i < fused->action_count; i++)
    if (fused->actions[i].code == ACTION_STORE)
      {
        const struct action *store = &fused->actions[i];
        if (!is_like (store, interleaving.last ? interleaving.last : store,
                      geometry->rank))
          return;
        interleaving.last = store;
        count++;
      }
  if (fused->passes > 0 || count < 2
      || !find_axis (&interleaving, geometry, interleaving.last->strides,
                     count))
    return;

  interleaving.block = fused->workspace_size;
  fused->workspace_size += (size_t)round_up (
      count * geometry->rows.tile_size * interleaving.last->size, 64);
  fused->interleaving = interleaving;
}

int64_t
interleaving_origin (const struct cpu_call *call)
{
  const struct fused *fused = call->program;
  const struct interleaving *interleaving = &fused->interleaving;
  const void *memory = call->bindings[interleaving->last->operand].memory;
  int64_t least = INT64_MAX, most = 0;

  for (const struct action *each = fused->actions; each <= interleaving->last;
       each++)
    if (each->code == ACTION_STORE)
      {
        const struct morph_binding *binding = &call->bindings[each->operand];
        if (binding->memory != memory)
          return -1;
        least = min64 (least, binding->offset);
        most = max64 (most, binding->offset);
      }
  /* Windows never overlap, so if these lie within one step, they fill it.  */
  return most - least + interleaving->reach
                 < interleaving->last->strides[interleaving->axis]
             ? least
             : -1;
}

void
store_interleaved (char *to, const struct machine *machine,
                   const struct action *action, const struct value *value,
                   const struct box *box)
{
  const struct interleaving *interleaving = &machine->fused->interleaving;
  char *block = machine->workspace + interleaving->block;
  int64_t start = (machine->call->bindings[action->operand].offset
                   - machine->interleaving_origin)
                  * action->size;

  scatter_tile (block + start, false, machine, action, value, box);
  if (action == interleaving->last)
    tile_stream (to - start, block,
                 (size_t)(machine->extent[interleaving->axis]
                          * action->strides[interleaving->axis]
                          * action->size));
}
