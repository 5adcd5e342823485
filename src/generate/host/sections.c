/* Writing a fused program's sections; see nest.h.  Action I's value is vI, and
   the counter of axis A is iA.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "generate/host/nest.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct writer
{
  struct host_source *source;
  struct text *out;
  struct nest *nest;
  const struct action *actions;
  struct role *roles;
  int section, level;
  int first, end; /* The section's axes.  */
};

static const struct morph_instruction *
instruction_of (const struct writer *w, int i)
{
  return &w->nest->kernel->program->instructions[w->actions[i].instruction];
}

static const char *
type_of (const struct writer *w, int i)
{
  return stored_type (instruction_of (w, i)->dtype);
}

/* The points of the axes from FIRST below END.  */
static void
write_count (const struct writer *w, int first, int end)
{
  text_add (w->out, "((int64_t)1");
  for (int axis = first; axis < end; axis++)
    text_add (w->out, " * n%d", axis);
  text_add (w->out, ")");
}

/* The place of the present point in an array for SECTION's points.  */
static void
write_position (const struct writer *w, int section)
{
  const struct nest *nest = w->nest;
  int first = section % 2 ? nest->rows_first : nest->first;
  int end = section % 2 ? nest->rows_end : nest->rank;

  text_add (w->out, "0");
  for (int axis = first; axis < end; axis++)
    if (!nest->is_single[axis])
      {
        text_add (w->out, " + i%d * ", axis);
        write_count (w, axis + 1, end);
      }
}

static bool
moves_along (const struct writer *w, int i, int axis)
{
  return !w->nest->is_single[axis]
         && !is_number (nest_stride (w->nest, w->actions[i].operand, axis), 0);
}

/* The place of the present point in action I's operand.  */
static void
write_offset (const struct writer *w, int i)
{
  text_add (w->out, "0");
  for (int axis = w->first; axis < w->end; axis++)
    if (moves_along (w, i, axis))
      {
        text_add (w->out, " + i%d * ", axis);
        write_number (w->out,
                      nest_stride (w->nest, w->actions[i].operand, axis));
      }
}

static void
write_array (const struct writer *w, int i)
{
  text_add (w->out, "w + %" PRId64, w->roles[i].array);
  if (w->roles[i].kept && !w->roles[i].uniform)
    text_add (w->out, " + column_tile * %" PRId64,
              round_up (w->nest->points, LOOP_PADDING) * w->actions[i].size);
}

/* The array that has action I's argument K.  */
static void
write_argument_array (const struct writer *w, int i, int k)
{
  const struct action *argument = &w->actions[w->actions[i].arguments[k]];

  if (reads_in_place (w->nest, i, k) && w->roles[i].kind == ROLE_CALL)
    {
      text_add (w->out, "padded (p%d, ", argument->operand);
      write_count (w, w->first, w->end);
      text_add (w->out, ", %" PRId64 ", w + %" PRId64 ")", argument->size,
                w->roles[i].staged[k]);
    }
  else if (reads_in_place (w->nest, i, k))
    text_add (w->out, "p%d", argument->operand);
  else if (w->roles[i].staged[k] >= 0)
    text_add (w->out, "w + %" PRId64, w->roles[i].staged[k]);
  else
    write_array (w, nest_argument (w->nest, i, k));
}

static void
define_formula (const struct writer *w, const struct formula *formula,
                int arity)
{
  struct text *head = &w->source->head;
  char start[80];

  snprintf (start, sizeof start, " do_%s (", formula->name);
  if (head->data && strstr (head->data, start))
    return;
  text_add (head, "INLINE %s%s%s a", formula->result, start,
            arity == 3 ? "u8" : formula->type);
  for (int k = 1; k < arity; k++)
    text_add (head, ", %s %c", formula->type, 'a' + k);
  text_add (head, ") { return %s; }\n", formula->expression);
}

static void
write_formula (const struct writer *w, int i)
{
  const struct morph_instruction *all = w->nest->kernel->program->instructions;

  define_formula (w, w->roles[i].formula, w->actions[i].arity);
  text_add (w->out, "do_%s (", w->roles[i].formula->name);
  for (int k = 0; k < w->actions[i].arity; k++)
    {
      int from = nest_argument (w->nest, i, k);
      const char *type
          = stored_type (all[instruction_of (w, i)->arguments[k]].dtype);

      text_add (w->out, k ? ", " : "");
      if (strcmp (type, type_of (w, from)) == 0)
        text_add (w->out, "v%d", from);
      else
        text_add (w->out, "BITCAST (%s, %s, v%d)", type_of (w, from), type,
                  from);
    }
  text_add (w->out, ")");
}

/* Whether the nest that is being written computes action I, which is not
   uniform, and does not just read it.  */
static bool
is_computed (const struct writer *w, int i)
{
  const struct role *role = &w->roles[i];

  return role->kind == ROLE_FORMULA && role->section == w->section
         && role->level == w->level;
}

static void
write_value (const struct writer *w, int i)
{
  const struct action *action = &w->actions[i];
  const struct role *role = &w->roles[i];

  text_add (w->out, "const %s v%d = ", type_of (w, i), i);
  if (action->code == ACTION_CONSTANT)
    text_add (w->out, "constant%d", action->instruction);
  else if (role->kind == ROLE_LEAF)
    {
      if (action->code == ACTION_INDEX)
        text_add (w->out, "x%d + (", action->operand);
      else
        text_add (w->out, "get_%s (p%d, ", type_of (w, i), action->operand);
      write_offset (w, i);
      text_add (w->out, ")");
    }
  else if (role->kind == ROLE_FORMULA && (role->uniform || is_computed (w, i)))
    write_formula (w, i);
  else
    {
      text_add (w->out, "get_%s (", type_of (w, i));
      write_array (w, i);
      text_add (w->out, role->uniform ? ", 0" : ", ");
      if (!role->uniform)
        write_position (w, role->section);
      text_add (w->out, ")");
    }
  text_add (w->out, ";\n");
}

/* Calls of the library's functions.  */

static void
write_callee (const struct writer *w, const char *type, void *function)
{
  text_add (w->out, "((%s_function)f[%d]) (", type,
            source_function (w->source, function));
}

static void
write_loop_call (const struct writer *w, int i)
{
  text_add (w->out, "{ const char *fault = ");
  write_callee (w, "loop", w->actions[i].loop);
  write_count (w, w->first, w->roles[i].uniform ? w->first : w->end);
  text_add (w->out, ", ");
  write_array (w, i);
  for (int k = 0; k < 3; k++)
    {
      text_add (w->out, ", ");
      if (k < w->actions[i].arity)
        write_argument_array (w, i, k);
      else
        text_add (w->out, "w");
    }
  text_add (w->out, ", 0);\nif (RARELY (fault)) FAIL (%d, fault); }\n",
            w->actions[i].instruction);
}

static void
write_finish (const struct writer *w, int i)
{
  const struct reducer *reducer = w->actions[i].reducer;

  if (reducer->divide)
    write_callee (w, "divide", reducer->divide);
  else
    write_callee (w, "finish", reducer->finish);
  write_array (w, i);
  text_add (w->out, ", states + %zu, ", w->actions[i].saved);
  write_count (w, w->first, w->end);
  if (reducer->divide)
    {
      text_add (w->out, ", ");
      write_argument_array (w, i, 0);
    }
  text_add (w->out, reducer->divide ? ", false);\n" : ", length);\n");
}

static void
write_accumulation (const struct writer *w, int i)
{
  const struct action *action = &w->actions[i];
  const struct geometry *geometry = &w->nest->fused->geometry;
  const struct chain_table *chains = SELECT_VARIANT (chains);

  text_add (w->out, "{ const char *terms = ");
  if (action->code == ACTION_ACCUMULATE_BARE)
    text_add (w->out, "p%d", action->operand);
  else
    write_argument_array (w, i, 0);
  text_add (w->out, ";\nint64_t rows = ");
  write_count (w, geometry->rows.first, geometry->rows.end);
  text_add (w->out, ", count = ");
  write_count (w, geometry->columns.first, geometry->columns.end);
  if (action->code == ACTION_ACCUMULATE_BARE)
    text_add (w->out, ", stride = %" PRId64 ";\n",
              action->strides[max64 (major_axes (geometry)->end - 1, 0)]);
  else
    text_add (w->out, ", stride = %s;\n", geometry->across ? "rows" : "count");
  if (action->chain_sum)
    {
      text_add (w->out, "int64_t runs = ");
      write_callee (w, "run_sum",
                    action->size == sizeof (float) ? chains->runs_f32
                                                   : chains->runs_f64);
      text_add (w->out,
                "count, w + %1$" PRId64 ", terms);\n"
                "if (runs > 0) terms = w + %1$" PRId64 ", count = runs;\n",
                w->roles[i].array);
    }
  write_callee (w, "reduce",
                geometry->across ? action->reducer->across
                                 : action->reducer->along);
  text_add (w->out, "states + %zu, terms, stride, rows, count, seen); }\n",
            action->saved);
}

static void
write_stream (const struct writer *w, int i)
{
  write_callee (w, "stream", tile_stream);
  text_add (w->out, "p%d, ", w->actions[i].operand);
  write_argument_array (w, i, 0);
  text_add (w->out, ", %" PRId64 " * ", w->actions[i].size);
  write_count (w, w->first, w->end);
  text_add (w->out, ");\n");
}

static bool
is_streamed (const struct writer *w, int i)
{
  const struct action *action = &w->actions[i];

  return action->code == ACTION_STORE && w->nest->streams && action->stream
         && action->dense;
}

/* Whether action I reads what the nest being written leaves.  */
static bool
follows_nest (const struct writer *w, int i)
{
  const struct role *role = &w->roles[i];

  return (role->kind == ROLE_CALL || role->kind == ROLE_SINK) && !role->uniform
         && role->level == w->level + 1;
}

/* Nests of loops.  */

/* Mark action I and what it is made from as needed in this nest, and return the
   last axis that it varies along, or -1.  */
static int
need (const struct writer *w, int i)
{
  struct role *role = &w->roles[i];

  if (role->uniform)
    return -1;
  if (role->mark == w->nest->marks)
    return role->depth;
  role->mark = w->nest->marks;
  role->depth = -1;
  if (is_computed (w, i))
    for (int k = 0; k < w->actions[i].arity; k++)
      role->depth
          = (int)max64 (role->depth, need (w, nest_argument (w->nest, i, k)));
  else
    for (int axis = w->first; axis < w->end; axis++)
      if (role->kind == ROLE_LEAF ? moves_along (w, i, axis)
                                  : !w->nest->is_single[axis]
                                        && (role->section % 2 == 0
                                            || (axis >= w->nest->rows_first
                                                && axis < w->nest->rows_end)))
        role->depth = axis;
  return role->depth;
}

/* Write what action I stores or stages in this nest; or if not WRITING, only
   mark what that needs.  Returns how many values there are.  */
static int
visit_outputs (const struct writer *w, int i, bool writing)
{
  const struct role *role = &w->roles[i];
  int count = 0;

  for (int k = -1; k < w->actions[i].arity; k++)
    {
      bool stores
          = k == 0 && w->actions[i].code == ACTION_STORE && !is_streamed (w, i);
      if (k < 0 ? role->uniform || !is_computed (w, i) || role->array < 0
                : !follows_nest (w, i) || !(stores || role->staged[k] >= 0)
                      || reads_in_place (w->nest, i, k))
        continue;

      int value = k < 0 ? i : nest_argument (w->nest, i, k);
      count++;
      need (w, value);
      if (!writing)
        continue;
      text_add (w->out, "put_%s (", type_of (w, value));
      if (stores)
        text_add (w->out, "p%d", w->actions[i].operand);
      else if (k < 0)
        write_array (w, i);
      else
        write_argument_array (w, i, k);
      text_add (w->out, ", ");
      if (stores)
        write_offset (w, i);
      else
        write_position (w, w->section);
      text_add (w->out, ", v%d);\n", value);
    }
  return count;
}

static void
write_values_at (const struct writer *w, int depth, int end)
{
  for (int i = 0; i < end; i++)
    if (w->roles[i].mark == w->nest->marks && w->roles[i].depth == depth)
      write_value (w, i);
}

static void
write_nest (const struct writer *w, int first, int end)
{
  int outputs = 0, last = w->end - 1;

  w->nest->marks++;
  for (int i = first; i < end; i++)
    outputs += visit_outputs (w, i, false);
  if (outputs == 0)
    return;

  while (last >= w->first && w->nest->is_single[last])
    last--;
  text_add (w->out, "{\n");
  write_values_at (w, -1, end);
  for (int axis = w->first; axis <= last; axis++)
    if (!w->nest->is_single[axis])
      {
        text_add (
            w->out, "%1$sfor (int64_t i%2$d = 0; i%2$d < n%2$d; i%2$d++) {\n",
            axis == last && axis >= w->nest->parallel ? "INDEPENDENT " : "",
            axis);
        write_values_at (w, axis, end);
      }
  for (int i = first; i < end; i++)
    visit_outputs (w, i, true);
  for (int axis = w->first; axis <= last; axis++)
    text_add (w->out, w->nest->is_single[axis] ? "" : "}");
  text_add (w->out, "}\n");
}

/* Write the uniform action I, after those that it is made from, unless that has
   been done since STAMP was new.  */
static void
write_uniform (const struct writer *w, int i, int stamp)
{
  struct role *role = &w->roles[i];

  if (!role->uniform || role->mark == stamp)
    return;
  role->mark = stamp;
  for (int k = 0; k < w->actions[i].arity; k++)
    {
      int from = nest_argument (w->nest, i, k);
      write_uniform (w, from, stamp);
      if (role->kind == ROLE_CALL)
        text_add (w->out, "put_%s (w + %" PRId64 ", 0, v%d);\n",
                  type_of (w, from), role->staged[k], from);
    }
  if (role->kind == ROLE_CALL)
    write_loop_call (w, i);
  write_value (w, i);
}

void
write_section (struct host_source *source, struct nest *nest, int section)
{
  const struct fused *fused = nest->fused;
  struct writer w = { .source = source,
                      .out = &source->body,
                      .nest = nest,
                      .actions = fused->actions,
                      .roles = nest->roles,
                      .section = section,
                      .first = section % 2 ? nest->rows_first : nest->first,
                      .end = section % 2 ? nest->rows_end : nest->rank };
  int first = fused->sections[section], end = fused->sections[section + 1];
  int stamp = ++nest->marks, last = 0;

  if (section == 0 || first == end)
    return;
  text_add (w.out, "{\n");
  for (int i = first; i < end; i++)
    if (!w.roles[i].uniform && w.roles[i].kind != ROLE_ALIAS)
      {
        last = (int)max64 (last, w.roles[i].level);
        for (int k = 0; k < w.actions[i].arity; k++)
          write_uniform (&w, nest_argument (nest, i, k), stamp);
      }
  for (; w.level <= last; w.level++)
    {
      write_nest (&w, first, end);
      for (int i = first; i < end; i++)
        if (!follows_nest (&w, i))
          continue;
        else if (w.actions[i].code == ACTION_FINISH)
          write_finish (&w, i);
        else if (w.actions[i].reducer)
          write_accumulation (&w, i);
        else if (is_streamed (&w, i))
          write_stream (&w, i);
        else if (w.roles[i].kind == ROLE_CALL)
          write_loop_call (&w, i);
    }
  text_add (w.out, "}\n");
  source->workspace
      = (size_t)max64 ((int64_t)source->workspace, (int64_t)nest->workspace);
}

/* Declare the variables of a tile of the interpreter's.  */
static void
write_tile (struct text *out, const struct nest *nest)
{
  const struct geometry *geometry = &nest->fused->geometry;
  const struct morph_kernel *kernel = nest->kernel;

  text_add (out,
            "void *const *f = tile->functions;\n"
            "char *w = tile->workspace, *states = tile->states;\n"
            "const int64_t seen = tile->seen, length = %" PRId64
            ", column_tile = tile->column_tile;\n",
            geometry->columns.size);
  for (int axis = 0; axis < nest->rank; axis++)
    if (geometry->shape[axis] % geometry->tile[axis] == 0)
      text_add (out, "const int64_t n%d = %" PRId64 ";\n", axis,
                geometry->tile[axis]);
    else
      text_add (out, "const int64_t n%1$d = tile->extent[%1$d];\n", axis);
  for (int k = 0; k < kernel->layout_count; k++)
    {
      text_add (out, "const int64_t x%1$d = tile->bindings[%1$d].offset", k);
      for (int axis = 0; axis < nest->rank; axis++)
        if (geometry->tile[axis] < geometry->shape[axis])
          text_add (out, " + tile->index[%d] * %" PRId64, axis,
                    nest_stride (nest, k, axis).value);
      text_add (out,
                ";\nchar *p%1$d = (char *)tile->bindings[%1$d].memory"
                " + x%1$d * %2$zu;\n",
                k, dtype_size (kernel->layouts[k].dtype));
    }
  for (int i = 0; i < kernel->program->length; i++)
    {
      const struct morph_instruction *each = &kernel->program->instructions[i];
      if (each->code == MORPH_CONSTANT)
        text_add (
            out,
            "const %1$s constant%2$d = get_%1$s ((char *)&tile->scalars[%3$d], "
            "0);\n",
            stored_type (each->dtype), i, each->detail);
    }
}

void
write_sections (struct host_source *source, struct nest *nest)
{
  struct text *out = &source->body;

  text_add (out,
            "#define FAIL(i, why) return tile->instruction = i, why\n"
            "const char *entry (int section, struct tile_frame *tile) {\n");
  write_tile (out, nest);
  for (int section = 1; section <= 2 * nest->fused->passes + 1; section++)
    {
      text_add (out, "if (section == %d) {\n", section);
      write_section (source, nest, section);
      text_add (out, "}\n");
    }
  text_add (out, "return NULL; }\n");
}
