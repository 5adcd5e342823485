/* Choosing the operands whose next tiles are fetched during this one's work.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/fused/fused.h"

enum
{
  /* A smaller operand is likely to be in the second-level cache.  */
  AHEAD_BYTES = 1 << 20,
  /* A larger one is likely to be in no cache.  */
  FAR_BYTES = 24 << 20,
  /* The cost of a point that takes about as long as its load.  */
  BRIEF_COST = 6
};

/* The bytes from most of the tiles that ACTION loads to the one after.  */
static int64_t
tile_step (const struct geometry *geometry, const struct action *action)
{
  const struct axes *axes
      = geometry->columns.tiles > 1 ? &geometry->columns : &geometry->rows;

  for (int axis = axes->end - 1; axis >= axes->first; axis--)
    if (geometry->tile[axis] < geometry->shape[axis])
      return geometry->tile[axis] * action->strides[axis] * action->size;
  return 0;
}

void
fused_plan_fetching (struct fused *fused)
{
  const struct geometry *geometry = &fused->geometry;
  int main = fused->passes > 0 ? 2 : 1;
  int64_t work = 0, widest = 0;

  /* No operand of so few points is large enough.  */
  if (geometry->bare
      || geometry->serial.size * geometry->rows.size * geometry->columns.size
             < AHEAD_BYTES / 16)
    return;
  for (int section = main; section <= 2 * fused->passes + 1; section += 2)
    for (int i = fused->sections[section]; i < fused->sections[section + 1];
         i++)
      work += is_work (&fused->actions[i]);

  for (int i = fused->sections[main]; i < fused->sections[main + 1]; i++)
    {
      struct action *action = &fused->actions[i];
      int64_t bytes = action->size;
      if (action->code != ACTION_LOAD || !action->dense)
        continue;
      for (int axis = 0; axis < geometry->rank; axis++)
        bytes *= action->strides[axis] ? geometry->shape[axis] : 1;
      if (work < 2)
        action->far = bytes >= FAR_BYTES;
      else if (bytes >= AHEAD_BYTES && fused->ahead_count < MOST_AHEAD)
        {
          action->next = tile_step (geometry, action);
          action->ahead = ++fused->ahead_count;
          widest = max64 (widest, action->size);
        }
    }
  /* The processor keeps one stream going through short pauses by itself.  */
  if (fused->ahead_count == 1 && fused->cost <= BRIEF_COST)
    fused->ahead_count = 0;
  fused->ahead_share
      = round_up (widest * geometry->rows.tile_size
                      * geometry->columns.tile_size / max64 (work, 1),
                  64);
}
