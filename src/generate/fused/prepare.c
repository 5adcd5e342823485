/* Analysing a program, and writing its kernel's parameters.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "generate/fused/writer.h"

#include <stdlib.h>
#include <string.h>

enum
{
  /* The numbers that add_numbers names, after the extents.  */
  NAMED_NUMBERS = 5,
  /* The arguments that a run adds, with the table and the copied block.  */
  OTHER_ARGUMENTS = 8
};

static bool
has_operand (const struct morph_instruction *each)
{
  return each->code == MORPH_LOAD || each->code == MORPH_INDEX
         || each->code == MORPH_STORE;
}

/* Fill in the facts, and return the set of dtypes that are operated on.  */
static uint64_t
analyse (struct writer *w)
{
  const struct geometry *g = &w->fused->geometry;
  uint64_t dtypes = 0;

  for (int k = 0; k < w->length; k++)
    {
      const struct morph_instruction *each = &w->instructions[k];
      struct fact *fact = &w->facts[k];

      for (int i = 0; i < 3 && each->arguments[i] >= 0; i++)
        {
          const struct fact *argument = &w->facts[each->arguments[i]];
          fact->elemental |= argument->elemental;
          fact->stage = (int)max64 (fact->stage, argument->stage);
          if (each->code == MORPH_APPLY || each->code == MORPH_REDUCE)
            dtypes |= 1ULL << w->instructions[each->arguments[i]].dtype;
        }
      for (int axis = g->outer; has_operand (each) && axis < g->rank; axis++)
        fact->elemental |= stride_of (w, k, axis) != 0;
      if (each->code == MORPH_REDUCE)
        {
          fact->elemental = false;
          /* A divisor is needed only after the pass.  */
          fact->stage = (int)max64 (fact->stage,
                                    w->facts[each->arguments[0]].stage + 1);
          w->fused->passes = (int)max64 (w->fused->passes, fact->stage);
        }
    }
  return dtypes;
}

/* List the operands, those first that cannot be copied, and the scalars.  */
static void
list_arguments (struct writer *w)
{
  struct fused *fused = w->fused;
  static const enum morph_code order[]
      = { MORPH_STORE, MORPH_LOAD, MORPH_INDEX };

  for (size_t i = 0; i < sizeof order / sizeof *order; i++)
    for (int k = 0; k < w->length; k++)
      if (w->instructions[k].code == order[i])
        {
          fused->operands[fused->operand_count++] = k;
          fused->pointers += order[i] != MORPH_INDEX;
        }
  for (int k = 0; k < w->length; k++)
    if (w->instructions[k].code == MORPH_CONSTANT)
      fused->scalars[fused->scalar_count++] = k;
}

static const char *const number_names[NAMED_NUMBERS]
    = { "rows", "count", "groups", "segments", "segment_length" };

/* The named numbers that the form uses.  */
static int
named_count (const struct geometry *g)
{
  return g->form == FORM_ROWS ? NAMED_NUMBERS : 1;
}

/* Fill in the numbers and the steps; and unless they are null, the FACTS.  */
static void
add_numbers (struct fused *fused, const struct morph_kernel *kernel,
             struct fact *facts)
{
  const struct geometry *g = &fused->geometry;
  const int64_t named[NAMED_NUMBERS]
      = { g->rows, g->length, g->groups, g->segments, g->segment_length };

  for (int axis = 0; axis < g->rank; axis++)
    fused->numbers[fused->number_count++] = g->extents[axis];
  for (int i = 0; i < named_count (g); i++)
    fused->numbers[fused->number_count++] = named[i];
  for (int i = 0; i < fused->operand_count; i++)
    {
      int k = (int)fused->operands[i];
      int operand = kernel->program->instructions[k].detail;
      if (facts)
        facts[k].numbers = fused->number_count;
      for (int axis = 0; axis < g->rank; axis++)
        {
          int64_t stride = kernel->layouts[operand].strides[g->loops[axis]];
          fused->steps[i * g->rank + axis] = llabs (stride) > 1 ? 2 : stride;
          if (!is_literal_stride (stride))
            fused->numbers[fused->number_count++] = stride;
        }
    }
}

/* Counting a scalar as three words allows for its alignment.  */
static void
fit_arguments (struct fused *fused, const struct target *target)
{
  int room = target->most_arguments - OTHER_ARGUMENTS;

  fused->crowded = fused->pointers + fused->operand_count
                       + 3 * fused->scalar_count + fused->number_count
                   > room;
  fused->pointers = (int)min64 (fused->pointers, room);
}

static void
write_parameters (const struct writer *w, struct text *source)
{
  const struct fused *fused = w->fused;
  const struct geometry *g = &fused->geometry;

  for (int i = 0; i < fused->pointers; i++)
    {
      int k = (int)fused->operands[i];
      text_add (source, "%sglobal %s *p%d", i ? ", " : "",
                type_name (w->instructions[k].dtype), k);
    }
  if (fused->crowded)
    text_add (source, ", global uchar *copies, TABLE table");
  else
    {
      for (int i = 0; i < fused->operand_count; i++)
        text_add (source, ", long o%d", (int)fused->operands[i]);
      for (int i = 0; i < fused->scalar_count; i++)
        text_add (source, ", %s v%d",
                  type_name (w->instructions[fused->scalars[i]].dtype),
                  (int)fused->scalars[i]);
      for (int i = 0; i < fused->number_count; i++)
        text_add (source, ", integer n%d", i);
    }
  if (fused->can_fail)
    text_add (source, ", FAULTS");
  if (g->segments > 1)
    text_add (source, ", global any_state *partials");
  if (g->form == FORM_ROWS || g->form == FORM_SERIAL)
    text_add (source, ", long first, long last");
}

/* Declare what a crowded program has no parameters for.  A scalar takes two
   words of the table.  */
static void
write_unpacking (const struct writer *w, struct text *source)
{
  const struct fused *fused = w->fused;
  int word = 0;

  for (int i = 0; i < fused->operand_count; i++)
    {
      int k = (int)fused->operands[i];
      if (i >= fused->pointers && w->instructions[k].code == MORPH_LOAD)
        text_add (source, "global %1$s *p%2$d = (global %1$s *)copies;\n",
                  type_name (w->instructions[k].dtype), k);
      text_add (source, "long o%d = table[%d];\n", k, word++);
    }
  for (int i = 0; i < fused->scalar_count; i++, word += 2)
    text_add (source,
              "union { long words[2]; %1$s value; } u%2$d_table\n"
              "  = { { table[%3$d], table[%3$d + 1] } };\n"
              "%1$s v%2$d = u%2$d_table.value;\n",
              type_name (w->instructions[fused->scalars[i]].dtype),
              (int)fused->scalars[i], word);
  for (int i = 0; i < fused->number_count; i++)
    text_add (source, "integer n%d = table[%d];\n", i, word++);
}

static void
write_kernel (const struct writer *w, struct text *source)
{
  const struct geometry *g = &w->fused->geometry;

  text_add (source, "#define BATCH %d\n", g->batch);
  text_add (source,
            "typedef %1$s integer;\ntypedef u%1$s natural;\nKERNEL fused (",
            g->narrow ? "int" : "long");
  write_parameters (w, source);
  text_add (source, ")\n{\n");
  if (w->fused->crowded)
    write_unpacking (w, source);
  for (int i = 0; i < named_count (g); i++)
    text_add (source, "integer %s = n%d;\n", number_names[i], g->rank + i);
  text_append (source, &w->body);
  text_add (source, "}\n");
}

/* The most numbers that PROGRAM has, which are more than its steps.  */
static size_t
most_numbers (const struct morph_program *program)
{
  return ((size_t)program->length + 1) * (size_t)program->rank + NAMED_NUMBERS;
}

/* Return a cleared state with room for PROGRAM's lists, or null.  */
static struct fused *
allocate_fused (const struct morph_program *program)
{
  size_t length = (size_t)program->length;
  size_t numbers = most_numbers (program);
  struct fused *fused
      = calloc (1, sizeof *fused + 2 * (length + numbers) * sizeof (int64_t));

  if (fused)
    {
      fused->operands = fused->room;
      fused->scalars = fused->room + length;
      fused->numbers = fused->room + 2 * length;
      fused->steps = fused->numbers + numbers;
    }
  return fused;
}

enum morph_answer
fused_write (const struct target *target, const struct morph_kernel *kernel,
             struct text *source, void **state)
{
  const struct morph_program *program = kernel->program;

  if (program->reduced && program->serial)
    return MORPH_DECLINED;
  for (int k = 0; k < program->length; k++)
    if (!target_has_dtype (target, program->instructions[k].dtype))
      return MORPH_DECLINED;

  struct writer w = { .target = target,
                      .kernel = kernel,
                      .instructions = program->instructions,
                      .length = program->length,
                      .facts = calloc (program->length, sizeof *w.facts),
                      .fused = allocate_fused (program) };
  *state = w.fused;
  source->failed |= !w.facts || !w.fused;
  if (w.facts && w.fused)
    {
      geometry_plan (&w.fused->geometry, target, kernel);
      define_operations (source, target, analyse (&w));
      list_arguments (&w);
      add_numbers (w.fused, kernel, w.facts);
      fit_arguments (w.fused, target);
      if (w.fused->geometry.form == FORM_ROWS)
        write_rows (&w);
      else
        write_map (&w);
      write_kernel (&w, source);
    }
  text_release (&w.body);
  free (w.facts);
  return MORPH_DONE;
}

const struct fused *
fused_resize (const struct fused *model, const struct target *target,
              const struct morph_kernel *kernel, struct morph_run *run)
{
  size_t numbers = most_numbers (kernel->program);
  struct geometry new;

  geometry_plan (&new, target, kernel);
  if (!geometry_is_like (&new, &model->geometry))
    return NULL;

  struct fused *fused = morph_run_allocate (
      run, sizeof *fused + 2 * numbers * sizeof (int64_t));
  if (!fused)
    return NULL;
  *fused = *model;
  fused->geometry = new;
  fused->numbers = fused->room;
  fused->steps = fused->room + numbers;
  fused->number_count = 0;
  add_numbers (fused, kernel, NULL);
  size_t steps = (size_t)fused->operand_count * (size_t) new.rank;
  return memcmp (fused->steps, model->steps, steps * sizeof *fused->steps) == 0
             ? fused
             : NULL;
}
