/* Writing single instructions, and the counters that they use.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "generate/fused/writer.h"

#include <stdio.h>

enum
{
  /* More would not stay in registers.  */
  MOST_HELD_LOADS = 32
};

void
write_counters (struct writer *w, int first, int end, const char *position)
{
  if (first < end)
    text_add (&w->body, "natural r%d = %s;\n", end - 1, position);
  for (int axis = end - 1; axis > first; axis--)
    text_add (&w->body,
              "integer i%1$d = r%1$d %% n%1$d;\n"
              "natural r%2$d = r%1$d / n%1$d;\n",
              axis, axis - 1);
  if (first < end)
    text_add (&w->body, "integer i%1$d = r%1$d;\n", first);
}

void
write_offset (struct writer *w, int k)
{
  int number = w->facts[k].numbers;

  text_add (&w->body, "o%d + (0", k);
  for (int axis = 0; axis < w->fused->geometry.rank; axis++)
    if (!is_literal_stride (stride_of (w, k, axis)))
      text_add (&w->body, " + i%d * n%d", axis, number++);
    else if (stride_of (w, k, axis) == 1)
      text_add (&w->body, " + i%d", axis);
  text_add (&w->body, ")");
}

static void
write_element (struct writer *w, int k)
{
  enum morph_dtype dtype = w->instructions[k].dtype;

  if (dtype_is_packed (dtype))
    {
      text_add (&w->body, "packed_ref (p%d, %d, ", k, dtype_bits (dtype));
      write_offset (w, k);
      text_add (&w->body, ")");
    }
  else
    {
      text_add (&w->body, "p%d[", k);
      write_offset (w, k);
      text_add (&w->body, "]");
    }
}

/* Report a second operand that the integer operation K cannot take.  */
static void
write_check (struct writer *w, int k, const char *live)
{
  const struct morph_instruction *each = &w->instructions[k];
  enum dtype_kind kind = dtype_table[each->dtype].kind;
  bool power = each->detail == MORPH_OP_pow && kind == KIND_SIGNED;
  bool division = (kind == KIND_SIGNED || kind == KIND_UNSIGNED)
                  && (each->detail == MORPH_OP_floor_quotient
                      || each->detail == MORPH_OP_modulo
                      || each->detail == MORPH_OP_remainder);

  if (power || division)
    text_add (&w->body, "if (%s && v%d %s 0) fault (%d, %d, 0, 0);\n", live,
              each->arguments[1], power ? "<" : "==", k,
              power ? FAULT_POWER : FAULT_DIVISION);
  w->fused->can_fail |= power || division;
}

static void
write_application (struct writer *w, const struct morph_instruction *each)
{
  /* The first argument of `where' is a boolean.  */
  int typical = each->arguments[each->detail == MORPH_OP_where];

  text_add (&w->body, "%s_%s (v%d", op_name (each->detail),
            type_name (w->instructions[typical].dtype), each->arguments[0]);
  for (int i = 1; i < 3 && each->arguments[i] >= 0; i++)
    text_add (&w->body, ", v%d", each->arguments[i]);
  text_add (&w->body, ")");
}

static void
write_value (struct writer *w, int k)
{
  const struct morph_instruction *each = &w->instructions[k];
  char argument[16];

  snprintf (argument, sizeof argument, "v%d", each->arguments[0]);
  if (w->facts[k].held)
    text_add (&w->body, "h%d[u]", k);
  else if (each->code == MORPH_LOAD)
    write_element (w, k);
  else if (each->code == MORPH_INDEX)
    write_offset (w, k);
  else if (each->code == MORPH_APPLY)
    write_application (w, each);
  else if (each->code == MORPH_CAST)
    write_cast (&w->body, each->dtype,
                w->instructions[each->arguments[0]].dtype, argument);
  else
    text_add (&w->body, "BITCAST (%s, %s, %s)",
              type_name (w->instructions[each->arguments[0]].dtype),
              type_name (each->dtype), argument);
  if (each->dtype == MORPH_bool
      && (each->code == MORPH_LOAD || each->code == MORPH_BITCAST))
    text_add (&w->body, " != 0");
}

void
write_instruction (struct writer *w, int k, const char *live)
{
  const struct morph_instruction *each = &w->instructions[k];

  if (each->code == MORPH_STORE && dtype_is_packed (each->dtype))
    {
      text_add (&w->body, "if (%s) packed_set (p%d, %d, ", live, k,
                dtype_bits (each->dtype));
      write_offset (w, k);
      text_add (&w->body, ", v%d);\n", each->arguments[0]);
    }
  else if (each->code == MORPH_STORE)
    {
      text_add (&w->body, "if (%s) ", live);
      write_element (w, k);
      text_add (&w->body, " = v%d;\n", each->arguments[0]);
    }
  else if (each->code != MORPH_CONSTANT && each->code != MORPH_REDUCE)
    {
      if (each->code == MORPH_APPLY && !w->facts[k].held)
        write_check (w, k, live);
      text_add (&w->body, "%s v%d = ", type_name (each->dtype), k);
      write_value (w, k);
      text_add (&w->body, ";\n");
    }
}

void
open_batch (struct writer *w, point_finder find)
{
  text_add (&w->body, "UNROLLED for (int u = 0; u < BATCH; u++) {\n");
  find (w);
}

void
close_batch (struct writer *w)
{
  text_add (&w->body, "} }\n");
}

void
declare_held (struct writer *w, int k)
{
  text_add (&w->body, "%s h%d[BATCH];\n", type_name (w->instructions[k].dtype),
            k);
}

static bool
is_unheld_load (const struct writer *w, int k)
{
  return w->instructions[k].code == MORPH_LOAD && w->facts[k].needed
         && !w->facts[k].held;
}

void
hold_loads (struct writer *w, point_finder find)
{
  int count = 0;

  for (int k = 0; k < w->length; k++)
    count += is_unheld_load (w, k);
  if (count == 0 || count > MOST_HELD_LOADS || w->fused->geometry.batch == 1)
    return;

  for (int k = 0; k < w->length; k++)
    if (is_unheld_load (w, k))
      declare_held (w, k);
  open_batch (w, find);
  for (int k = 0; k < w->length; k++)
    if (is_unheld_load (w, k))
      {
        text_add (&w->body, "h%d[u] = ", k);
        write_element (w, k);
        text_add (&w->body, ";\n");
        w->facts[k].held = true;
      }
  close_batch (w);
}
