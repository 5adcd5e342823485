/* The scalar operations that native code does itself.  It calls the
   interpreter's loops for all others, so no arithmetic is written twice.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GENERATE_HOST_FORMULAS_H
#define MORPH_GENERATE_HOST_FORMULAS_H

#include <guile-morph/kernel-set.h>

/* An expression in a, b and c, which have the C TYPE; but the first of three is
   a truth.  */
struct formula
{
  const char *name, *result, *type, *expression;
};

/* The formula for an application or a cast, whose last argument has the dtype
   FROM; or null.  */
const struct formula *formula_for (const struct morph_instruction *instruction,
                                   enum morph_dtype from);

/* The C type in which an element of DTYPE is stored.  */
const char *stored_type (enum morph_dtype dtype);

#endif
