/* Assigning the workspace's blocks to actions, by liveness, so that a long
   program still works in a few kilobytes.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/fused/fused.h"

#include <limits.h>
#include <stdlib.h>

enum
{
  /* Blocks are for elements of 1, 2, 4, 8 or 16 bytes.  */
  SIZE_CLASSES = 5
};

struct life
{
  int end;         /* The last action that reads this one's result.  */
  int next_ended;  /* Another whose life has the same end.  */
  int first_ended; /* One whose life ends at this action.  */
  int next_free;
};

static bool
needs_block (const struct action *action)
{
  return action->code != ACTION_STORE && action->code != ACTION_KEEP
         && action->code != ACTION_RECALL && action->code != ACTION_LINK
         && action->code != ACTION_ACCUMULATE_BARE;
}

static void
find_lives (const struct fused *fused, struct life *lives)
{
  int section = 2 * fused->passes + 1;

  for (int i = 0; i < fused->action_count; i++)
    lives[i] = (struct life){ i, -1, -1, -1 };
  for (int i = fused->action_count - 1; i >= 0; i--)
    {
      const struct action *action = &fused->actions[i];
      while (fused->sections[section] > i)
        section--;
      if (section == 0
          || (action->repeats
              && (action->code == ACTION_LOAD
                  || action->code == ACTION_SPREAD)))
        lives[i].end = INT_MAX;

      for (int k = 0; k < action->arity; k++)
        {
          int argument = action->arguments[k];
          /* A spread value may be its argument's very block, and a link's
             arguments are read by its chain.  */
          int end = action->code == ACTION_SPREAD || action->code == ACTION_LINK
                        ? lives[i].end
                        : i;
          /* A pass is repeated for each tile of the row.  */
          if (section % 2 == 0 && argument < fused->sections[section]
              && end < fused->sections[section + 1])
            end = fused->sections[section + 1];
          if (end > lives[argument].end)
            lives[argument].end = end;
        }
    }

  for (int i = 0; i < fused->action_count; i++)
    if (needs_block (&fused->actions[i]) && lives[i].end < fused->action_count)
      {
        lives[i].next_ended = lives[lives[i].end].first_ended;
        lives[lives[i].end].first_ended = i;
      }
}

bool
fused_assign_blocks (struct fused *fused)
{
  int free_blocks[SIZE_CLASSES] = { -1, -1, -1, -1, -1 };
  struct life *lives = calloc ((size_t)fused->action_count, sizeof *lives);

  if (!lives)
    return false;
  find_lives (fused, lives);

  for (int i = 0; i < fused->action_count; i++)
    {
      struct action *action = &fused->actions[i];
      int *head = &free_blocks[__builtin_ctzll ((uint64_t)action->size)];

      action->owner = needs_block (action) ? i : -1;
      if (needs_block (action) && *head >= 0 && lives[i].end != INT_MAX)
        {
          action->owner = fused->actions[*head].owner;
          *head = lives[*head].next_free;
        }

      /* Only now, since a uniform argument is read again for each vector.  */
      for (int dead = lives[i].first_ended; dead >= 0;
           dead = lives[dead].next_ended)
        {
          head = &free_blocks[__builtin_ctzll (
              (uint64_t)fused->actions[dead].size)];
          lives[dead].next_free = *head;
          *head = dead;
        }
    }
  free (lives);
  return true;
}
