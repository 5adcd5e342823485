/* What depends on sizes in a compiled program, and fitting it to other sizes.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/fused/fused.h"

#include <string.h>

bool
moves_along_rows (const struct morph_kernel *kernel, int operand)
{
  const struct morph_program *program = kernel->program;

  for (int loop = 0; loop < program->rank; loop++)
    if (program->reduced >> loop & 1 && program->shape[loop] > 1
        && kernel->layouts[operand].strides[loop] != 0)
      return true;
  return false;
}

void
describe_operand (struct action *action, int section,
                  const struct geometry *geometry,
                  const struct morph_kernel *kernel)
{
  const struct morph_layout *layout = &kernel->layouts[action->operand];
  int first = section % 2 == 0 ? geometry->serial.end : geometry->rows.first;
  int end = section % 2 == 0 ? geometry->rank : geometry->rows.end;

  action->strides = geometry_strides (geometry, action->operand);
  action->moves = moves_along_rows (kernel, action->operand);
  if (dtype_is_packed (layout->dtype))
    action->packed = dtype_bits (layout->dtype);
  else
    action->dense = geometry_is_dense (geometry, action->operand, first, end);
  action->repeats = false;
  for (int axis = first; axis < end; axis++)
    action->repeats |= action->strides[axis] == 0;
  action->stream
      = action->code == ACTION_STORE && kernel->output_count == 0
        && geometry->serial.size == 1
        && is_worth_streaming (
            layout, geometry->rows.size * action->size
                        * (action->moves ? geometry->columns.size : 1));
}

void
fused_lay_out (struct fused *fused)
{
  const struct geometry *geometry = &fused->geometry;
  int64_t points
      = round_up (geometry->rows.tile_size
                      * (geometry->bare ? 1 : geometry->columns.tile_size),
                  LOOP_PADDING);
  /* The kept rows come first, then the interleaving, and then the blocks.  */
  size_t saved = 0, used, states = 0;

  fused->workspace_size = (size_t)(fused->kept * kept_points (geometry));
  fused_plan_interleaving (fused);
  used = fused->workspace_size;
  for (int i = 0; i < fused->action_count; i++)
    {
      struct action *action = &fused->actions[i];

      if (action->code == ACTION_RECALL || action->code == ACTION_FINISH)
        action->saved = fused->actions[action->source].saved;
      else if (action->code == ACTION_KEEP)
        {
          action->saved = saved;
          saved += (size_t)(action->size * kept_points (geometry));
        }
      else if (action->reducer)
        {
          action->saved = states;
          states += state_size (fused, action->reducer);
        }

      if (action->owner == i)
        {
          bool constant = action->code == ACTION_CONSTANT;
          action->block = used;
          /* The extra line keeps blocks from being 4 KB apart, at which loads
             wait for unrelated stores.  */
          used += (size_t)((constant ? LOOP_PADDING : points) * action->size)
                  + 64;
        }
      else if (action->owner >= 0)
        action->block = fused->actions[action->owner].block;
    }
  fused->workspace_size = used;
  fused->states_size = states;
  fused_plan_fetching (fused);
}

/* Make *FITTED, with room for its ACTIONS and then its strides, VARIANT at
   KERNEL's sizes.  Returns false unless those compile to the same actions.  */
static bool
fit (struct fused *fitted, struct action *actions, const struct fused *variant,
     const struct morph_kernel *kernel)
{
  const struct geometry *old = &variant->geometry, *new = &fitted->geometry;

  memcpy (&fitted->traits, &variant->traits,
          offsetof (struct fused, other) - offsetof (struct fused, traits));
  geometry_init (&fitted->geometry,
                 (int64_t *)(actions + variant->action_count), kernel,
                 &variant->traits);
  if (new->bare != old->bare || new->swept != old->swept
      || (new->columns.tiles == 1) != (old->columns.tiles == 1)
      || tiles_are_lines (new) != tiles_are_lines (old)
      || variant->kept * kept_points (new) > KEPT_BYTES
      || (variant->too_many
          && variant->too_many * kept_points (new) <= KEPT_BYTES))
    return false;

  fitted->actions = memcpy (actions, variant->actions,
                            (size_t)variant->action_count * sizeof *actions);
  for (int i = 0, section = 0; i < variant->action_count; i++)
    if (actions[i].strides)
      {
        const struct action *model = &variant->actions[i];
        while (variant->sections[section + 1] <= i)
          section++;
        describe_operand (&actions[i], section, new, kernel);
        if (actions[i].moves != model->moves || actions[i].dense != model->dense
            || actions[i].repeats != model->repeats
            || actions[i].stream != model->stream)
          return false;
        actions[i].far = false;
      }
  fitted->interleaving.last = NULL;
  fused_lay_out (fitted);
  return true;
}

const struct fused *
fused_fit (struct fused *first, const struct morph_kernel *kernel,
           struct morph_run *run)
{
  struct fused *variant = first, *latest = first->other;
  struct run_mark mark = run_mark (run);

  for (struct fused *next = latest; variant; next = next ? next->other : NULL)
    {
      struct fused *fitted = morph_run_allocate (
          run, sizeof *fitted + strides_size (kernel)
                   + (size_t)variant->action_count * sizeof (struct action));
      if (!fitted || fit (fitted, (void *)(fitted + 1), variant, kernel))
        return fitted;
      run_release_to (run, mark);
      variant = next;
    }

  /* Threads that race here add one variant twice, which is harmless.  */
  if (fused_prepare (kernel, &variant, run) != MORPH_DONE)
    return NULL;
  do
    variant->other = latest;
  while (!atomic_compare_exchange_weak (&first->other, &latest, variant));
  return variant;
}
