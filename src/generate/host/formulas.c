/* The scalar operations that native code does itself.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "generate/host/formulas.h"

#include "generate/types.h"

#include "core/dtype.h"

#include <stdio.h>
#include <string.h>

/* A row without a type is the same as the one that its result names.  */
static const struct formula formulas[] = {
#define UNARY(name, result, type, expression)                                  \
  { #name, #result, #type, #expression },
#define BINARY(name, result, type, expression)                                 \
  { #name, #result, #type, #expression },
#define SAME_LOOP(name, other) { #name, #other, NULL, NULL },
#include "cpu/elementwise/cast-formulas.h"
#include "cpu/elementwise/formulas.h"

/* The loops of these are written on vectors, and do the one instruction.  */
#define WHERE(T) BINARY (where_##T, T, T, a ? b : c)
  /* clang-format off */
  UNARY (sqrt_f32, f32, f32, sqrtf (a))
  UNARY (sqrt_f64, f64, f64, sqrt (a))
  WHERE (s8) WHERE (s16) WHERE (s32) WHERE (s64)
  WHERE (u8) WHERE (u16) WHERE (u32) WHERE (u64)
  WHERE (f32) WHERE (f64)
  BINARY (where_bool, u8, u8, (a ? b : c) != 0)
  BINARY (where_c32, c32, c32, select_c32 (a, b, c))
  BINARY (where_c64, c64, c64, select_c64 (a, b, c))
  /* clang-format on */
};

static const struct formula *
formula_named (const char *name)
{
  for (size_t i = 0; i < sizeof formulas / sizeof *formulas; i++)
    if (strcmp (formulas[i].name, name) == 0)
      return formulas[i].type ? &formulas[i]
                              : formula_named (formulas[i].result);
  return NULL;
}

const struct formula *
formula_for (const struct morph_instruction *instruction, enum morph_dtype from)
{
  const char *source = dtype_table[from].name;
  char name[64];

  if (instruction->code == MORPH_APPLY)
    snprintf (name, sizeof name, "%s_%s", op_name (instruction->detail),
              source);
  else
    {
      snprintf (name, sizeof name, "%s_from_%s",
                dtype_table[instruction->dtype].name, source);
      if (dtype_table[instruction->dtype].kind == KIND_SIGNED)
        name[0] = 'u';
    }
  return formula_named (name);
}

const char *
stored_type (enum morph_dtype dtype)
{
  return dtype == MORPH_bool || dtype_is_narrow (dtype) ? "u8"
         : dtype_table[dtype].kind == KIND_HALF         ? "u16"
                                                        : type_name (dtype);
}
