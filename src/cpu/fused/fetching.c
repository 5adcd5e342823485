/* Choosing the operands that a program of one chain fetches ahead.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/fused/fused.h"

enum
{
  /* A larger operand is likely to be in no cache.  */
  FAR_BYTES = 24 << 20
};

void
fused_plan_fetching (struct fused *fused)
{
  const struct geometry *geometry = &fused->geometry;
  int main = fused->passes > 0 ? 2 : 1;
  int64_t work = 0;

  /* No operand of so few points is large enough.  */
  if (geometry->bare
      || geometry->serial.size * geometry->rows.size * geometry->columns.size
             < FAR_BYTES / 16)
    return;
  for (int section = main; section <= 2 * fused->passes + 1; section += 2)
    for (int i = fused->sections[section]; i < fused->sections[section + 1];
         i++)
      work += is_work (&fused->actions[i]);
  if (work > 1)
    return;

  for (int i = fused->sections[main]; i < fused->sections[main + 1]; i++)
    {
      struct action *action = &fused->actions[i];
      int64_t bytes = action->size;
      if (action->code != ACTION_LOAD || !action->dense)
        continue;
      for (int axis = 0; axis < geometry->rank; axis++)
        bytes *= action->strides[axis] ? geometry->shape[axis] : 1;
      action->far = bytes >= FAR_BYTES;
    }
}
