/* Gathering a program's arithmetic into chains.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/fused/fused.h"

#include <stdlib.h>

bool
is_chain_instruction (const struct morph_instruction *instruction)
{
  return instruction->code == MORPH_APPLY
         && dtype_table[instruction->dtype].kind == KIND_FLOAT
         && (instruction->detail == MORPH_OP_add
             || instruction->detail == MORPH_OP_subtract
             || instruction->detail == MORPH_OP_multiply
             || instruction->detail == MORPH_OP_divide
             || instruction->detail == MORPH_OP_strong_multiply
             || instruction->detail == MORPH_OP_strong_divide);
}

struct gatherer
{
  struct fused *fused;
  const struct morph_instruction *instructions;
  int *readers; /* The number of actions that read each one.  */
  int first;    /* The first action of the section.  */
};

static int
op_of (const struct gatherer *g, int action)
{
  return g->instructions[g->fused->actions[action].instruction].detail;
}

/* The length of ACTION's chain if the only action that reads it may go on with
   that; else 0.  */
static int
open_length (const struct gatherer *g, int index)
{
  const struct action *action = &g->fused->actions[index];

  return index >= g->first && action->code == ACTION_CHAIN
                 && g->readers[index] == 1 && action->length < LONGEST_CHAIN
             ? action->length
             : 0;
}

static bool
is_open_product (const struct gatherer *g, int index)
{
  return open_length (g, index) == 2
         && (op_of (g, index) == MORPH_OP_multiply
             || op_of (g, index) == MORPH_OP_strong_multiply);
}

static enum link_code
link_code (int op, bool swapped)
{
  switch (op)
    {
    case MORPH_OP_add:
      return LINK_ADD;
    case MORPH_OP_subtract:
      return swapped ? LINK_SUBTRACT_FROM : LINK_SUBTRACT;
    case MORPH_OP_multiply:
      return LINK_MULTIPLY;
    case MORPH_OP_strong_multiply:
      return LINK_STRONG_MULTIPLY;
    case MORPH_OP_strong_divide:
      return swapped ? LINK_STRONG_DIVIDE_INTO : LINK_STRONG_DIVIDE;
    default:
      return swapped ? LINK_DIVIDE_INTO : LINK_DIVIDE;
    }
}

static void
make_link (const struct gatherer *g, int index)
{
  struct action *actions = g->fused->actions, *action = &actions[index];
  int op = op_of (g, index);
  bool swapped = open_length (g, action->arguments[1])
                 > open_length (g, action->arguments[0]);
  int running = action->arguments[swapped], other = action->arguments[!swapped];
  int length = open_length (g, running);

  action->code = ACTION_CHAIN;
  action->chain = action->size == sizeof (float) ? SELECT_VARIANT (chains)->f32
                                                 : SELECT_VARIANT (chains)->f64;
  action->link
      = (struct link_source){ link_code (op, swapped), running, other, other };
  if (running == other && op == MORPH_OP_multiply)
    action->link = (struct link_source){ LINK_SQUARE, running, 0, 0 };
  else if (running == other)
    length = 0;
  else if (is_open_product (g, other)
           && (action->link.code == LINK_ADD
               || action->link.code == LINK_SUBTRACT))
    {
      static const enum link_code codes[2][2]
          = { { LINK_SUBTRACT_PRODUCT, LINK_ADD_PRODUCT },
              { LINK_SUBTRACT_STRONG_PRODUCT, LINK_ADD_STRONG_PRODUCT } };
      bool strong = op_of (g, other) == MORPH_OP_strong_multiply;

      action->link = (struct link_source){ codes[strong][op == MORPH_OP_add],
                                           running, actions[other].arguments[0],
                                           actions[other].arguments[1] };
      actions[other].code = ACTION_LINK;
    }

  action->shared = g->readers[index] > 1;
  action->length = length ? length + 1 : 2;
  if (length)
    actions[running].code = ACTION_LINK;
}

/* Let the chain that the accumulating action INDEX reads begin its sum, if that
   is what it is, so that most of the chain's results are never written.  */
static void
consider_summing (const struct gatherer *g, int index)
{
  struct action *sum = &g->fused->actions[index];
  struct action *chain = &g->fused->actions[sum->arguments[0]];
  const struct chain_table *table = SELECT_VARIANT (chains);
  enum morph_dtype dtype = g->instructions[chain->instruction].dtype;

  if (tiles_are_lines (&g->fused->geometry)
      && open_length (g, sum->arguments[0]) > 0
      && (sum->reducer == reducer_for (MORPH_REDUCE_SUM, dtype)
          || sum->reducer == reducer_for (MORPH_REDUCE_MEAN, dtype)))
    sum->chain_sum = chain->chain_sum
        = chain->size == sizeof (float) ? table->sum_f32 : table->sum_f64;
}

bool
fused_gather_chains (struct fused *fused,
                     const struct morph_instruction *instructions)
{
  struct gatherer g = { fused, instructions,
                        calloc ((size_t)fused->action_count, sizeof (int)), 0 };

  if (!g.readers)
    return false;
  for (int i = 0; i < fused->action_count; i++)
    for (int k = 0; k < fused->actions[i].arity; k++)
      if (k == 0
          || fused->actions[i].arguments[k] != fused->actions[i].arguments[0])
        g.readers[fused->actions[i].arguments[k]]++;

  for (int i = 0, section = 0; i < fused->action_count; i++)
    {
      while (fused->sections[section + 1] <= i)
        g.first = fused->sections[++section];
      if (fused->actions[i].code == ACTION_APPLY
          && is_chain_instruction (
              &instructions[fused->actions[i].instruction]))
        make_link (&g, i);
      else if (fused->actions[i].code == ACTION_ACCUMULATE)
        consider_summing (&g, i);
    }
  free (g.readers);
  return true;
}
