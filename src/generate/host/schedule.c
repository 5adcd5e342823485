/* Deciding in which nest of loops each action is done, and which values go
   through arrays.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "generate/host/nest.h"

#include <limits.h>
#include <stdlib.h>

enum
{
  /* The compiler's time grows faster than a loop's length.  */
  MOST_ACTIONS = 600,
  MOST_WORKSPACE = 1 << 20
};

bool
nest_of_tiles (struct nest *nest, const struct morph_kernel *kernel,
               const struct fused *fused)
{
  const struct geometry *geometry = &fused->geometry;
  int rank = geometry->rank;

  *nest = (struct nest){
    .kernel = kernel,
    .fused = fused,
    .has_tiles = true,
    .rank = rank,
    .first = geometry->serial.end,
    .rows_first = geometry->rows.first,
    .rows_end = geometry->rows.end,
    .strides
    = calloc ((size_t)kernel->layout_count * rank + 1, sizeof *nest->strides),
    .rows = geometry->rows.tile_size,
    .points = geometry->rows.tile_size * geometry->columns.tile_size
  };
  for (int axis = 0; nest->strides && axis < rank; axis++)
    {
      nest->is_single[axis] = geometry->tile[axis] == 1;
      for (int k = 0; k < kernel->layout_count; k++)
        nest->strides[k * rank + axis]
            = (struct plan_number){ geometry_strides (geometry, k)[axis], -1 };
    }
  return nest->strides != NULL;
}

void
nest_release (struct nest *nest)
{
  free (nest->strides);
  free (nest->roles);
}

static bool
stays_put (const struct nest *nest, int operand)
{
  for (int axis = nest->first; axis < nest->rank; axis++)
    if (!nest->is_single[axis]
        && !is_number (nest_stride (nest, operand, axis), 0))
      return false;
  return true;
}

static void
classify_application (struct nest *nest, int i)
{
  const struct action *action = &nest->fused->actions[i];
  const struct morph_instruction *all = nest->kernel->program->instructions;
  const struct morph_instruction *each = &all[action->instruction];
  struct role *role = &nest->roles[i];

  role->formula
      = formula_for (each, all[each->arguments[action->arity - 1]].dtype);
  role->kind = role->formula ? ROLE_FORMULA : ROLE_CALL;
  role->uniform = true;
  for (int k = 0; k < action->arity; k++)
    role->uniform &= nest->roles[nest_argument (nest, i, k)].uniform;
  nest->formulas += role->formula != NULL;
}

static void
classify (struct nest *nest, int i, int section)
{
  const struct action *action = &nest->fused->actions[i];
  struct role *role = &nest->roles[i];

  *role = (struct role){
    .same = i, .section = section, .array = -1, .staged = { -1, -1, -1 }
  };
  switch (action->code)
    {
    case ACTION_APPLY:
    case ACTION_CHAIN:
    case ACTION_LINK:
      classify_application (nest, i);
      break;
    case ACTION_CONSTANT:
    case ACTION_LOAD:
    case ACTION_INDEX:
      role->uniform = action->code == ACTION_CONSTANT
                      || stays_put (nest, action->operand);
      break;
    case ACTION_SPREAD:
    case ACTION_KEEP:
    case ACTION_RECALL:
      role->kind = ROLE_ALIAS;
      role->same = nest_argument (
          nest, action->code == ACTION_RECALL ? action->source : i, 0);
      nest->roles[role->same].kept |= action->code == ACTION_KEEP;
      break;
    case ACTION_FINISH:
      role->kind = ROLE_CALL;
      break;
    default:
      role->kind = ROLE_SINK;
    }
}

/* Whether action I is computed anew for each point of SECTION.  */
static bool
is_computed_in (const struct nest *nest, int i, int section)
{
  const struct role *role = &nest->roles[i];

  return role->section == section && !role->uniform
         && (role->kind == ROLE_FORMULA || role->kind == ROLE_CALL);
}

/* Calls are made as early as they can be, and formulas computed as late.  */
static void
choose_levels (struct nest *nest, int section)
{
  const struct fused *fused = nest->fused;
  int first = fused->sections[section], end = fused->sections[section + 1];
  int last = 0;

  for (int i = first; i < end; i++)
    if (is_computed_in (nest, i, section))
      {
        struct role *role = &nest->roles[i];
        for (int k = 0; k < fused->actions[i].arity; k++)
          if (is_computed_in (nest, nest_argument (nest, i, k), section))
            role->level = (int)max64 (
                role->level, nest->roles[nest_argument (nest, i, k)].level);
        role->level += role->kind == ROLE_CALL;
        last = (int)max64 (last, role->level);
      }
  for (int i = first; i < end; i++)
    if (nest->roles[i].kind != ROLE_CALL)
      nest->roles[i].level = last + (nest->roles[i].kind == ROLE_SINK);
  for (int i = end - 1; i >= first; i--)
    for (int k = 0;
         is_computed_in (nest, i, section) && k < fused->actions[i].arity; k++)
      {
        const struct role *reader = &nest->roles[i];
        struct role *role = &nest->roles[nest_argument (nest, i, k)];
        if (role->kind == ROLE_FORMULA && role->section == section)
          role->level = (int)min64 (
              role->level, reader->level - (reader->kind == ROLE_CALL));
      }
}

/* Return the place of a new array for the elements of action I in SECTION.  */
static int64_t
add_array (struct nest *nest, int i, int section, bool uniform)
{
  int64_t place = (int64_t)nest->workspace;
  int64_t count = uniform ? 1 : section % 2 ? nest->rows : nest->points;

  /* The extra line keeps arrays from being 4 KB apart.  */
  nest->workspace
      += (size_t)(round_up (count, LOOP_PADDING) * nest->fused->actions[i].size
                  + 64);
  return place;
}

static void
give_array (struct nest *nest, int i)
{
  struct role *role = &nest->roles[i];

  if (role->array >= 0)
    return;
  role->array = add_array (nest, i, role->section, role->uniform);
  if (role->kept && !role->uniform)
    nest->workspace += (size_t)((nest->fused->geometry.columns.tiles - 1)
                                * round_up (nest->points, LOOP_PADDING)
                                * nest->fused->actions[i].size);
}

bool
reads_in_place (const struct nest *nest, int i, int k)
{
  const struct action *actions = nest->fused->actions;
  const struct action *argument = &actions[actions[i].arguments[k]];

  return argument->code == ACTION_LOAD && argument->dense && nest->has_tiles
         && (actions[i].code == ACTION_ACCUMULATE
             || (actions[i].code == ACTION_APPLY
                 && nest->roles[i].kind == ROLE_CALL
                 && !nest->roles[i].uniform));
}

/* Whether ROLE's action works on each point, and not just on each row.  */
static bool
is_main (const struct nest *nest, const struct role *role)
{
  return role->section % 2 == 0 || nest->fused->passes == 0;
}

/* See to it that action I can read its argument K.  */
static void
supply (struct nest *nest, int i, int k)
{
  const struct action *action = &nest->fused->actions[i];
  struct role *role = &nest->roles[i];
  int from = nest_argument (nest, i, k);
  const struct role *argument = &nest->roles[from];
  bool is_computed = argument->kind != ROLE_LEAF && !argument->uniform;
  bool is_store = action->code == ACTION_STORE;
  bool wants_array = is_store ? nest->streams && action->stream && action->dense
                              : role->kind != ROLE_FORMULA;
  int level = role->level - (role->kind != ROLE_FORMULA);

  if (reads_in_place (nest, i, k))
    {
      if (role->kind == ROLE_CALL)
        role->staged[k] = add_array (nest, from, role->section, false);
      return;
    }
  /* A row program is streamed out while its row is in the cache either way. */
  nest->passes += wants_array && !role->uniform
                  && !(is_store && nest->fused->passes > 0)
                  && is_main (nest, role)
                  && !(is_computed && argument->kind == ROLE_CALL);
  if (wants_array && (!is_computed || (argument->section + role->section) % 2))
    role->staged[k] = add_array (nest, from, role->section, role->uniform);
  if (is_computed
      && (wants_array || argument->section != role->section
          || argument->level != level))
    give_array (nest, from);
}

/* Why NEST's ACTION, which is in SECTION, cannot be written; or null.  */
static const char *
obstacle (const struct nest *nest, const struct action *action, int section)
{
  const struct fused *fused = nest->fused;

  if (action->packed)
    return "it has a packed dtype";
  /* Loads are made again, and so must not find what was stored in place.  */
  if (action->code == ACTION_STORE && section < 2 * fused->passes)
    return "it stores before its last pass";
  /* The interpreter would sum the elements in another order.  */
  for (int i = 0; action->chain_sum && i < fused->action_count; i++)
    if (fused->actions[i].code == ACTION_LOAD && fused->actions[i].moves
        && is_number (
            nest_stride (nest, fused->actions[i].operand, nest->rank - 1), 0))
      return "it sums along a broadcast";
  return NULL;
}

const char *
nest_schedule (struct nest *nest)
{
  const struct fused *fused = nest->fused;
  int sections = 2 * fused->passes + 2;

  if (fused->action_count > MOST_ACTIONS)
    return "it is too long";
  nest->roles = calloc ((size_t)fused->action_count, sizeof *nest->roles);
  if (!nest->roles)
    return "memory has run out";
  for (int section = 0; section < sections; section++)
    for (int i = fused->sections[section]; i < fused->sections[section + 1];
         i++)
      {
        const char *excuse = obstacle (nest, &fused->actions[i], section);
        if (excuse)
          return excuse;
        classify (nest, i, section);
      }
  for (int section = 0; section < sections; section++)
    choose_levels (nest, section);
  for (int i = 0; i < fused->action_count; i++)
    {
      const struct action *action = &fused->actions[i];
      struct role *role = &nest->roles[i];

      for (int k = 0; role->kind != ROLE_ALIAS && k < action->arity; k++)
        supply (nest, i, k);
      if (role->kind == ROLE_CALL)
        give_array (nest, i);
      else if (action->code == ACTION_ACCUMULATE && action->chain_sum)
        role->array = add_array (nest, i, role->section, false);
    }
  return nest->workspace > MOST_WORKSPACE ? "its rows are too long" : NULL;
}
