/* Dtypes in generated source.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "generate/types.h"

#include "core/dtype.h"

#include <stdio.h>

bool
target_has_dtype (const struct target *target, enum morph_dtype dtype)
{
  return target->has_f64 || (dtype != MORPH_f64 && dtype != MORPH_c64);
}

const char *
type_name (enum morph_dtype dtype)
{
  return dtype == MORPH_bool ? "b8" : dtype_table[dtype].name;
}

const char *
op_name (int op)
{
  static const char *const names[] = {
#define OP(name, arity, kinds, result, cost) #name,
#include <guile-morph/ops.def>
#undef OP
  };

  return names[op];
}

static enum morph_dtype
part_dtype (enum morph_dtype dtype)
{
  return dtype == MORPH_c32 ? MORPH_f32 : MORPH_f64;
}

static bool
is_nibble (enum morph_dtype dtype)
{
  return dtype == MORPH_s4 || dtype == MORPH_u4;
}

/* Whether the language lacks DTYPE, which is then converted through f32 or s32.
 */
static bool
is_coded (enum morph_dtype dtype)
{
  return dtype_table[dtype].kind == KIND_HALF || dtype_is_narrow (dtype);
}

/* The cast from a real dtype that is not coded.  */
static void
write_real_cast (struct text *source, enum morph_dtype to,
                 enum morph_dtype from, const char *value)
{
  const char *type = type_name (to), *from_type = type_name (from);
  enum dtype_kind kind = dtype_table[to].kind;
  enum dtype_kind from_kind = dtype_table[from].kind;

  if (kind == KIND_BOOLEAN)
    text_add (source, "(b8)(%s != 0)", value);
  else if (kind == KIND_COMPLEX)
    text_add (source, "PAIR (%s, %s, 0)", type, value);
  else if (is_nibble (to) && from_kind != KIND_FLOAT)
    text_add (source, "(%s)(%s & 15)", type, value);
  else if (is_coded (to) && (from == MORPH_f32 || dtype_size (from) < 4))
    text_add (source, "%s_from_f32 (%s)", type, value);
  else if (is_coded (to))
    text_add (source, "%s_from_f32 (odd_from_%c64 (%s))", type, from_type[0],
              value);
  else if (kind != KIND_FLOAT && from_kind == KIND_FLOAT)
    text_add (source, "SATURATE (%s, %s, %s)", type, from_type, value);
  else
    text_add (source, "(%s)%s", type, value);
}

void
write_cast (struct text *source, enum morph_dtype to, enum morph_dtype from,
            const char *value)
{
  char real[64];

  if (to == from)
    text_add (source, "%s", value);
  else if (from == MORPH_bool)
    {
      snprintf (real, sizeof real, "(%s != 0)", value);
      write_real_cast (source, to, MORPH_u8, real);
    }
  else if (is_coded (from))
    {
      enum morph_dtype middle = is_nibble (from) ? MORPH_s32 : MORPH_f32;
      snprintf (real, sizeof real, "%s_from_%s (%s)", type_name (middle),
                type_name (from), value);
      write_real_cast (source, to, middle, real);
    }
  else if (dtype_table[from].kind != KIND_COMPLEX)
    write_real_cast (source, to, from, value);
  else if (to == MORPH_bool)
    text_add (source, "(b8)(%s.x != 0 || %s.y != 0)", value, value);
  else if (dtype_table[to].kind == KIND_COMPLEX)
    text_add (source, "PAIR (%s, %s.x, %s.y)", type_name (to), value, value);
  else
    {
      snprintf (real, sizeof real, "%s.x", value);
      write_real_cast (source, to, part_dtype (from), real);
    }
}

void
define_type (struct text *source, const char *name, enum morph_dtype dtype)
{
  text_add (source, "#define %s %s\n", name, type_name (dtype));
}

void
define_cast (struct text *source, const char *name, enum morph_dtype to,
             enum morph_dtype from)
{
  text_add (source, "#define %s(x) (", name);
  write_cast (source, to, from, "(x)");
  text_add (source, ")\n");
}

/* Include the template FILE for DTYPE; see generate/library/prelude.cl.  */
static void
instantiate (struct text *source, const char *file, enum morph_dtype dtype)
{
  bool large = dtype_size (dtype) == (dtype >= MORPH_c32 ? 16 : 8);

  text_add (source,
            "#define T %s\n#define PICK(a, b) %c\n"
            "#include \"generate/library/%s.cl\"\n#undef T\n#undef PICK\n",
            type_name (dtype), large ? 'b' : 'a', file);
}

void
define_operations (struct text *source, const struct target *target,
                   uint64_t dtypes)
{
  static const char *const templates[]
      = { [KIND_BOOLEAN] = "boolean",  [KIND_SIGNED] = "integer",
          [KIND_UNSIGNED] = "integer", [KIND_HALF] = "functions",
          [KIND_FLOAT] = "float",      [KIND_COMPLEX] = "complex" };

  if (dtypes & (1 << MORPH_c32 | 1 << MORPH_c64))
    instantiate (source, "complex-functions",
                 target->has_f64 ? MORPH_c64 : MORPH_c32);
  for (int dtype = 0; dtype <= MORPH_c64; dtype++)
    if (dtypes >> dtype & 1)
      instantiate (source, templates[dtype_table[dtype].kind], dtype);
}
