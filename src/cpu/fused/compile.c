/* From a program's instructions to the machine's actions.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/fused/fused.h"

#include <stdlib.h>
#include <string.h>

enum
{
  /* The cost of sending four bytes to main memory.  */
  STREAM_COST = 3
};

static const int op_costs[] = {
#define OP(name, arity, kinds, result, cost) cost,
#include <guile-morph/ops.def>
#undef OP
};

/* What is known of one instruction.  */
struct fact
{
  bool elemental; /* It varies along a row.  */
  int stage;      /* The passes that must precede it.  */
  int action;     /* Its latest action, or -1.  */
  int spread;     /* Likewise, for a row's value repeated along the row.  */
  int spread_section;
  int saver;     /* The action that keeps or accumulates it, or -1.  */
  int last_pass; /* The last one that needs it.  */
};

struct compiler
{
  const struct morph_kernel *kernel;
  struct morph_instruction *instructions; /* A copy.  */
  int length;
  struct fact *facts;
  struct fused *fused;
  int capacity;
  int section;
  enum morph_answer answer;
  struct morph_run *run;
};

static bool
is_integral (enum morph_dtype dtype)
{
  return dtype_table[dtype].kind <= KIND_UNSIGNED;
}

/* Let sums of integers read them before they are widened, which their reducers
   do.  Mark in READ the instructions that still have readers.  */
static void
bypass_widening (struct compiler *c, bool *read)
{
  for (int i = 0; i < c->length; i++)
    {
      struct morph_instruction *each = &c->instructions[i];

      if (each->code == MORPH_REDUCE && each->detail == MORPH_REDUCE_SUM
          && is_integral (each->dtype))
        {
          const struct morph_instruction *terms
              = &c->instructions[each->arguments[0]];
          if (dtype_size (each->dtype) < 8)
            c->answer = MORPH_DECLINED;
          else if (terms->code == MORPH_CAST
                   && is_integral (c->instructions[terms->arguments[0]].dtype))
            each->arguments[0] = terms->arguments[0];
        }
      for (int k = 0; k < 3 && each->arguments[k] >= 0; k++)
        read[each->arguments[k]] = true;
    }
}

static struct traits
analyse (struct compiler *c, const bool *read)
{
  struct traits traits = { .widest = 1,
                           .bare = true,
                           .light = true,
                           .attached = c->kernel->output_count > 0 };

  for (int i = 0; i < c->length; i++)
    {
      const struct morph_instruction *each = &c->instructions[i];
      struct fact *fact = &c->facts[i];

      *fact = (struct fact){
        .action = -1, .spread = -1, .saver = -1, .last_pass = -1
      };
      for (int k = 0; k < 3 && each->arguments[k] >= 0; k++)
        {
          const struct fact *argument = &c->facts[each->arguments[k]];
          fact->elemental |= argument->elemental;
          if (argument->stage > fact->stage)
            fact->stage = argument->stage;
        }
      if (each->code == MORPH_LOAD || each->code == MORPH_INDEX
          || each->code == MORPH_STORE)
        fact->elemental = moves_along_rows (c->kernel, each->detail);
      else if (each->code == MORPH_REDUCE)
        {
          traits.bare &= fact->elemental;
          traits.positions |= each->detail == MORPH_REDUCE_ARGMAX
                              || each->detail == MORPH_REDUCE_ARGMIN;
          traits.divides |= each->arguments[1] >= 0;
          fact->elemental = false;
          /* A divisor is needed only after the pass.  */
          fact->stage = (int)max64 (fact->stage,
                                    c->facts[each->arguments[0]].stage + 1);
        }

      if (each->code == MORPH_CAST && !read[i])
        continue;
      if (fact->stage + fact->elemental > traits.passes)
        traits.passes = fact->stage + fact->elemental;
      traits.bare &= !fact->elemental || each->code == MORPH_LOAD;
      traits.light &= is_chain_instruction (each) || each->code == MORPH_LOAD
                      || each->code == MORPH_STORE
                      || each->code == MORPH_CONSTANT;
      /* A reduction's result is not a tile.  */
      if (dtype_size (each->dtype) > traits.widest
          && (fact->elemental || !c->kernel->program->reduced))
        traits.widest = dtype_size (each->dtype);
    }
  return traits;
}

/* The pass in which instruction I consumes elements, or -1.  */
static int
sink_pass (const struct compiler *c, int i)
{
  if (c->instructions[i].code == MORPH_REDUCE)
    return c->facts[i].stage - 1;
  return c->instructions[i].code == MORPH_STORE && c->facts[i].elemental
             ? c->facts[i].stage
             : -1;
}

/* Append an action for instruction I, of ARGUMENT unless that is -1.  After a
   failure this overwrites the last one.  */
static struct action *
emit (struct compiler *c, enum action_code code, int i, int argument)
{
  struct fused *fused = c->fused;

  if (fused->action_count == c->capacity)
    {
      size_t size = 2 * (size_t)c->capacity * sizeof *fused->actions;
      struct action *actions = realloc (fused->actions, size);
      if (actions)
        {
          fused->actions = actions;
          c->capacity *= 2;
        }
      else
        {
          c->answer = run_refuse_memory (c->run, size);
          fused->action_count--;
        }
    }

  size_t size = dtype_size (c->instructions[i].dtype);
  struct action *action = &fused->actions[fused->action_count++];
  *action = (struct action){ .code = code,
                             .arguments = { argument, argument, argument },
                             .arity = argument >= 0,
                             .instruction = i,
                             .target = -1,
                             .size = (int64_t)size,
                             .copy = tile_copy_for (size) };
  if (c->section > 0 && (c->section % 2 == 0 || fused->passes == 0))
    fused->cost += max64 (action->size / 4, 1);
  return action;
}

static int
last_action (const struct compiler *c)
{
  return c->fused->action_count - 1;
}

static void
set_operand (struct compiler *c, struct action *action, int operand)
{
  action->operand = operand;
  describe_operand (action, c->section, &c->fused->geometry, c->kernel);
}

/* Let the action that computes what the last one writes, write it itself.  */
static void
aim (struct compiler *c)
{
  struct fused *fused = c->fused;
  int argument = fused->actions[last_action (c)].arguments[0];

  if (argument >= fused->sections[c->section]
      && fused->actions[argument].target < 0)
    fused->actions[argument].target = last_action (c);
}

static const struct reducer *
reducer_of (struct compiler *c, int i)
{
  const struct morph_instruction *each = &c->instructions[i];
  const struct reducer *reducer
      = reducer_for ((enum morph_reducer)each->detail,
                     c->instructions[each->arguments[0]].dtype);
  if (!reducer && c->answer == MORPH_DONE)
    c->answer = MORPH_DECLINED;
  return reducer;
}

static void
emit_apply (struct compiler *c, int i, const int *arguments, int arity)
{
  const struct morph_instruction *each = &c->instructions[i];
  enum morph_dtype from = c->instructions[each->arguments[arity - 1]].dtype;
  struct action *action = emit (c, ACTION_APPLY, i, arguments[0]);

  action->arity = arity;
  for (int k = 1; k < arity; k++)
    action->arguments[k] = arguments[k];
  if (each->code == MORPH_CAST)
    action->loop = loop_for_cast (each->dtype, from);
  else
    {
      action->loop = loop_for_op ((enum morph_op)each->detail, from);
      c->fused->cost += (op_costs[each->detail] - 1)
                        * max64 ((int64_t)dtype_size (from) / 4, 1);
    }
  if (!action->loop && c->answer == MORPH_DONE)
    c->answer = MORPH_DECLINED;
}

static void
emit_store (struct compiler *c, int i, int argument)
{
  struct action *action = emit (c, ACTION_STORE, i, argument);

  set_operand (c, action, c->instructions[i].detail);
  if (action->stream && (c->facts[i].elemental || c->fused->passes == 0))
    c->fused->cost += STREAM_COST * action->size / 4;
  c->fused->streams |= action->stream;
  if (action->dense)
    aim (c);
}

/* Append the action for instruction I, given its arguments' actions, and return
   the action that has its result.  */
static int
translate (struct compiler *c, int i, const int *arguments, int arity)
{
  const struct morph_instruction *each = &c->instructions[i];

  switch (each->code)
    {
    case MORPH_LOAD:
      set_operand (c, emit (c, ACTION_LOAD, i, -1), each->detail);
      break;
    case MORPH_INDEX:
      set_operand (c, emit (c, ACTION_INDEX, i, -1), each->detail);
      break;
    case MORPH_CONSTANT:
      emit (c, ACTION_CONSTANT, i, -1)->operand = each->detail;
      break;
    case MORPH_BITCAST:
      return arguments[0];
    case MORPH_APPLY:
    case MORPH_CAST:
      emit_apply (c, i, arguments, arity);
      break;
    case MORPH_STORE:
      emit_store (c, i, arguments[0]);
      break;
    case MORPH_REDUCE:
      {
        struct action *action
            = emit (c, ACTION_FINISH, i, arity > 1 ? arguments[1] : -1);
        action->reducer = reducer_of (c, i);
        action->source = c->facts[i].saver;
      }
    }
  return last_action (c);
}

/* Keep the result of instruction I, just computed, if a later pass needs it. */
static void
consider_keeping (struct compiler *c, int i)
{
  struct fact *fact = &c->facts[i];
  struct fused *fused = c->fused;
  enum morph_code code = c->instructions[i].code;
  int64_t kept = fused->kept + (int64_t)dtype_size (c->instructions[i].dtype);

  if (fact->last_pass <= c->section / 2 - 1
      || fused->geometry.columns.tiles == 1 || fused->geometry.swept
      || (code != MORPH_APPLY && code != MORPH_CAST))
    return;
  if (kept * kept_points (&fused->geometry) > KEPT_BYTES)
    {
      fused->too_many = fused->too_many ? min64 (fused->too_many, kept) : kept;
      return;
    }
  emit (c, ACTION_KEEP, i, fact->action);
  aim (c);
  fact->saver = last_action (c);
  fused->kept = kept;
}

/* The action that has instruction I's value at each point of the tile, in the
   pass being compiled.  */
static int
tile_value (struct compiler *c, int i)
{
  const struct morph_instruction *each = &c->instructions[i];
  struct fact *fact = &c->facts[i];
  /* Where a tile holds whole rows, nothing is lost between passes.  */
  bool lasting = c->fused->geometry.columns.tiles == 1;

  if (each->code == MORPH_CONSTANT)
    return fact->action;
  if (!fact->elemental)
    {
      if (fact->spread < 0 || !(lasting || fact->spread_section == c->section))
        {
          emit (c, ACTION_SPREAD, i, fact->action)->repeats = !lasting;
          fact->spread = last_action (c);
          fact->spread_section = c->section;
        }
      return fact->spread;
    }
  return fact->action;
}

static void
emit_accumulate (struct compiler *c, int i)
{
  struct fused *fused = c->fused;
  int argument = c->instructions[i].arguments[0];
  struct action *action;

  if (fused->geometry.bare)
    {
      action = emit (c, ACTION_ACCUMULATE_BARE, argument, -1);
      set_operand (c, action, c->instructions[argument].detail);
    }
  else
    action = emit (c, ACTION_ACCUMULATE, argument, tile_value (c, argument));
  action->reducer = reducer_of (c, i);
  c->facts[i].saver = last_action (c);
}

/* Whether instruction I is one quick link on loads and rows' values, which
   costs less to do again in a later pass than to write out for it.  */
static bool
is_quick_link (const struct compiler *c, int i)
{
  const struct morph_instruction *each = &c->instructions[i];

  if (!is_chain_instruction (each) || each->detail == MORPH_OP_divide
      || each->detail == MORPH_OP_strong_divide)
    return false;
  for (int k = 0; k < 2; k++)
    if (c->facts[each->arguments[k]].elemental
        && c->instructions[each->arguments[k]].code != MORPH_LOAD)
      return false;
  return true;
}

/* Whether instruction I's elements are to be had without computing them.  */
static bool
at_hand (const struct compiler *c, int i)
{
  const struct fact *fact = &c->facts[i];
  return fact->action >= 0
         && (fact->saver >= 0
             || (c->fused->geometry.columns.tiles == 1
                 && !is_quick_link (c, i)));
}

/* Mark in NEEDED the instructions whose elements PASS uses.  With PROSPECTIVE,
   suppose that all of an earlier stage's results will have been kept.  */
static void
find_needs (const struct compiler *c, int pass, bool *needed, bool prospective)
{
  for (int i = 0; i < c->length; i++)
    needed[i] = sink_pass (c, i) == pass;
  for (int i = c->length - 1; i >= 0; i--)
    {
      const int *arguments = c->instructions[i].arguments;
      bool stops = prospective ? c->facts[i].last_pass >= 0 : at_hand (c, i);
      if (needed[i] && (sink_pass (c, i) == pass || !stops))
        for (int k = 0; k < 3 && arguments[k] >= 0; k++)
          needed[arguments[k]] |= c->facts[arguments[k]].elemental;
    }
}

static void
compile_pass (struct compiler *c, int pass, bool *needed)
{
  find_needs (c, pass, needed, false);
  for (int i = 0; i < c->length; i++)
    {
      const struct morph_instruction *each = &c->instructions[i];
      struct fact *fact = &c->facts[i];
      int arguments[3] = { -1, -1, -1 }, arity = 0;

      if (!needed[i])
        continue;
      if (each->code == MORPH_REDUCE)
        emit_accumulate (c, i);
      else if (fact->saver >= 0)
        {
          emit (c, ACTION_RECALL, i, -1)->source = fact->saver;
          fact->action = last_action (c);
        }
      else if (!c->fused->geometry.bare && !at_hand (c, i))
        {
          for (; arity < 3 && each->arguments[arity] >= 0; arity++)
            arguments[arity] = tile_value (c, each->arguments[arity]);
          fact->action = translate (c, i, arguments, arity);
          consider_keeping (c, i);
        }
    }
}

/* Compile what is computed once a row, when STAGE passes are over.  */
static void
compile_rows (struct compiler *c, int stage)
{
  for (int i = 0; i < c->length; i++)
    {
      const struct morph_instruction *each = &c->instructions[i];
      struct fact *fact = &c->facts[i];
      int arguments[3] = { -1, -1, -1 }, arity = 0;
      /* The work before a pass may be repeated for each segment of a row.  */
      int own = each->code == MORPH_STORE ? c->fused->passes : fact->stage;

      if (fact->elemental || own != stage || each->code == MORPH_CONSTANT)
        continue;
      for (; arity < 3 && each->arguments[arity] >= 0; arity++)
        arguments[arity] = c->facts[each->arguments[arity]].action;
      fact->action = translate (c, i, arguments, arity);
    }
}

static void
begin_section (struct compiler *c)
{
  c->fused->sections[++c->section] = c->fused->action_count;
}

static void
compile_sections (struct compiler *c, bool *needed)
{
  int passes = c->fused->passes;

  for (int pass = 0; pass < passes; pass++)
    {
      find_needs (c, pass, needed, true);
      for (int i = 0; i < c->length; i++)
        if (needed[i])
          c->facts[i].last_pass = pass;
    }

  for (int i = 0; i < c->length; i++)
    if (c->instructions[i].code == MORPH_CONSTANT)
      c->facts[i].action = translate (c, i, NULL, 0);
  for (int stage = 0; stage <= passes; stage++)
    {
      begin_section (c);
      compile_rows (c, stage);
      begin_section (c);
      if (stage < passes)
        compile_pass (c, stage, needed);
    }
}

static bool
compile (struct compiler *c, bool *needed)
{
  struct fused *fused = c->fused;

  memcpy (c->instructions, c->kernel->program->instructions,
          (size_t)c->length * sizeof *c->instructions);
  bypass_widening (c, needed);

  fused->traits = analyse (c, needed);
  fused->passes = fused->traits.passes;
  fused->geometry.strides = malloc (strides_size (c->kernel));
  fused->sections = calloc (2 * (size_t)fused->passes + 3, sizeof (int));
  fused->actions = malloc ((size_t)c->capacity * sizeof *fused->actions);
  if (!fused->sections || !fused->actions || !fused->geometry.strides)
    return false;
  geometry_init (&fused->geometry, fused->geometry.strides, c->kernel,
                 &fused->traits);
  compile_sections (c, needed);
  fused->cost = max64 (fused->cost, 1);
  if (c->answer != MORPH_DONE)
    return true;
  if (!fused_gather_chains (fused, c->instructions)
      || !fused_assign_blocks (fused))
    return false;
  fused_lay_out (fused);
  return true;
}

enum morph_answer
fused_prepare (const struct morph_kernel *kernel, struct fused **result,
               struct morph_run *run)
{
  size_t length = (size_t)kernel->program->length;
  struct compiler c = { .kernel = kernel,
                        .instructions = calloc (length, sizeof *c.instructions),
                        .length = kernel->program->length,
                        .facts = calloc (length, sizeof *c.facts),
                        .fused = calloc (1, sizeof *c.fused),
                        .capacity = kernel->program->length,
                        .answer = MORPH_DONE,
                        .run = run };
  bool *needed = calloc (length, sizeof *needed);

  if (!c.instructions || !c.facts || !c.fused || !needed
      || !compile (&c, needed))
    c.answer = run_refuse_memory (run, length * sizeof (struct action));
  free (c.instructions);
  free (c.facts);
  free (needed);
  if (c.answer == MORPH_DONE)
    *result = c.fused;
  else
    fused_discard (c.fused);
  return c.answer;
}

void
fused_discard (struct fused *fused)
{
  if (!fused)
    return;
  if (fused->hot)
    fused->hot->discard (fused->hot);
  fused_discard (fused->other);
  free (fused->geometry.strides);
  free (fused->sections);
  free (fused->actions);
  free (fused);
}
