/* Writing reductions and row programs.

   A pass goes along the row, and unless that is resident, computes again what
   it needs of each element.

   A launch does the passes from FIRST to LAST: all of them, or if rows are cut
   into segments, only one.  It then leaves each segment's states in `partials',
   and merges those of the earlier passes.  Every work-item meets every barrier
   either way; what it computes after its last pass is not used.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "generate/fused/writer.h"

static const char *const reducer_names[MORPH_REDUCER_COUNT]
    = { [MORPH_REDUCE_SUM] = "sum",
        [MORPH_REDUCE_PROD] = "prod",
        [MORPH_REDUCE_MAX] = "max",
        [MORPH_REDUCE_MIN] = "min",
        [MORPH_REDUCE_ARGMAX] = "argmax",
        [MORPH_REDUCE_ARGMIN] = "argmin",
        [MORPH_REDUCE_DEVIATION] = "deviation",
        [MORPH_REDUCE_MEAN] = "mean",
        [MORPH_REDUCE_RMS] = "rms",
        [MORPH_REDUCE_VARIANCE] = "variance",
        [MORPH_REDUCE_STD] = "std" };

static bool
reduces_in (const struct writer *w, int k, int pass)
{
  return w->instructions[k].code == MORPH_REDUCE
         && w->facts[k].stage == pass + 1;
}

/* Mark the instructions that PASS evaluates for each element, and return
   whether there is any.  */
static bool
mark_needed (struct writer *w, int pass)
{
  bool any = false;

  for (int k = 0; k < w->length; k++)
    w->facts[k].needed
        = reduces_in (w, k, pass)
          || (w->instructions[k].code == MORPH_STORE && w->facts[k].elemental
              && w->facts[k].stage == pass);
  for (int k = w->length - 1; k >= 0; k--)
    for (int i = 0; i < 3 && w->facts[k].needed && !w->facts[k].held; i++)
      {
        int argument = w->instructions[k].arguments[i];
        if (argument >= 0 && w->facts[argument].elemental)
          w->facts[argument].needed = true;
        any = true;
      }
  return any;
}

/* Declare the stateK of reduction K, whose reducer is the macro RK.  */
static void
begin_reduction (struct writer *w, int k)
{
  const struct morph_instruction *each = &w->instructions[k];

  text_add (&w->body,
            "#define R%1$d %2$s_%3$s\n"
            "STATE (R%1$d) state%1$d = BEGIN (R%1$d) ();\n",
            k, reducer_names[each->detail],
            type_name (w->instructions[each->arguments[0]].dtype));
}

static void
find_place (struct writer *w)
{
  const struct geometry *g = &w->fused->geometry;

  text_add (&w->body, "integer place = base + u * LANES;\n");
  write_counters (w, g->outer, g->rank, "place");
  text_add (&w->body, "if (place < end) {\n");
}

/* Whether this pass computes instruction K for a later one to use.  */
static bool
is_kept (const struct writer *w, int k)
{
  if (!w->fused->geometry.resident || !w->facts[k].needed || w->facts[k].held
      || !w->facts[k].elemental)
    return false;
  for (int j = k + 1; j < w->length; j++)
    for (int i = 0; i < 3 && !w->facts[j].needed; i++)
      if (w->instructions[j].arguments[i] == k)
        return true;
  return false;
}

static void
write_step (struct writer *w, int k)
{
  const struct morph_instruction *each = &w->instructions[k];

  if (each->code != MORPH_REDUCE)
    write_instruction (w, k, "true");
  else if (each->arguments[1] >= 0)
    text_add (&w->body, "state%1$d = ADD (R%1$d) (state%1$d, v%2$d);\n", k,
              each->arguments[0]);
  else
    text_add (
        &w->body,
        "state%1$d = MERGE (R%1$d) (state%1$d, OF (R%1$d) (v%2$d, place));\n",
        k, each->arguments[0]);
}

static void
write_pass (struct writer *w, int pass)
{
  bool resident = w->fused->geometry.resident;

  if (!resident)
    text_add (
        &w->body,
        "if (first <= %1$d && %1$d <= last)\n"
        "for (integer base = start; base < end; base += LANES * BATCH) {\n",
        pass);
  hold_loads (w, find_place);
  for (int k = 0; k < w->length; k++)
    if (is_kept (w, k))
      declare_held (w, k);
  open_batch (w, find_place);
  for (int k = 0; k < w->length; k++)
    if (w->facts[k].needed)
      {
        write_step (w, k);
        if (is_kept (w, k))
          text_add (&w->body, "h%1$d[u] = v%1$d;\n", k);
      }
  close_batch (w);
  for (int k = 0; k < w->length; k++)
    w->facts[k].held = resident && (w->facts[k].held || is_kept (w, k));
  if (!resident)
    text_add (&w->body, "}\n");
}

/* Merge the states of instruction K, which is reduction NUMBER and was made in
 * PASS.  */
static void
end_reduction (struct writer *w, int k, int number, int pass)
{
  const struct geometry *g = &w->fused->geometry;

  if (g->segments > 1)
    text_add (&w->body,
              "global any_state *q%1$d\n"
              "  = partials + (%2$d * (long)rows + row) * segments;\n"
              "if (%3$d < first)\n"
              "for (integer j = lane; j < segments; j += LANES)\n"
              "state%1$d = MERGE (R%1$d)\n"
              "  (state%1$d, *(global STATE (R%1$d) *)(q%1$d + j));\n",
              k, number, pass);
  if (g->lanes > 1)
    text_add (&w->body,
              "MERGE_LANES (R%1$d, state%1$d, room, lane, LANES, STEP)\n", k);
  if (g->segments > 1)
    text_add (&w->body,
              "if (live && lane == 0 && last == %2$d)\n"
              "*(global STATE (R%1$d) *)(q%1$d + segment) = state%1$d;\n",
              k, pass);
}

static void
write_result (struct writer *w, int k)
{
  const struct morph_instruction *each = &w->instructions[k];

  text_add (&w->body, "%2$s v%1$d = END (R%1$d) (state%1$d", k,
            type_name (each->dtype));
  if (each->arguments[1] >= 0)
    text_add (&w->body, ", v%d", each->arguments[1]);
  text_add (&w->body, ");\n");
}

/* Write what has one value for a row, and is known before PASS.  */
static void
write_row_values (struct writer *w, int pass)
{
  for (int k = 0; k < w->length; k++)
    if (reduces_in (w, k, pass - 1))
      write_result (w, k);
    else if (!w->facts[k].elemental && w->facts[k].stage == pass)
      write_instruction (w, k, "speaks");
}

/* Find the work-item's row and its share of that.  One that is past the last
   row reads that row, and is not live.  */
static void
write_share (struct writer *w)
{
  const struct geometry *g = &w->fused->geometry;
  int height = w->target->group / g->lanes;

  text_add (&w->body, "#define LANES %d\n#define STEP %d\n", g->lanes,
            g->across ? height : 1);
  if (g->lanes > 1)
    text_add (&w->body, "GROUP_MEMORY any_state room[GROUP];\n");
  text_add (&w->body,
            "uint item = get_local_id (0), group = get_group_id (0);\n"
            "int lane = item / STEP %% LANES, line = item %s;\n",
            g->across ? "% STEP" : "/ LANES");
  text_add (&w->body, g->segments > 1 ? "integer segment = group / groups;\n"
                                        "group %%= groups;\n"
                                      : "integer segment = 0;\n");
  text_add (
      &w->body,
      "integer row = (integer)group * %d + line;\n"
      "bool live = row < rows;\n"
      "integer start = segment * segment_length + lane, base = start;\n"
      "integer end = live ? min (start - lane + segment_length, count) : 0;\n"
      "bool speaks = live && lane == 0 && segment == 0 && last == %d;\n"
      "row = min (row, rows - 1);\n",
      height, w->fused->passes);
  write_counters (w, 0, g->outer, "row");
}

void
write_rows (struct writer *w)
{
  write_share (w);
  for (int pass = 0; pass <= w->fused->passes; pass++)
    {
      write_row_values (w, pass);
      for (int k = 0; k < w->length; k++)
        if (reduces_in (w, k, pass))
          begin_reduction (w, k);
      w->fused->ends_in_pass = mark_needed (w, pass);
      if (w->fused->ends_in_pass)
        write_pass (w, pass);
      for (int k = 0; k < w->length; k++)
        if (reduces_in (w, k, pass))
          end_reduction (w, k, w->fused->reductions++, pass);
    }
}
