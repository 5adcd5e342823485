/* Dtypes in generated source.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GENERATE_TYPES_H
#define MORPH_GENERATE_TYPES_H

#include "generate/target.h"

#include <guile-morph/kernel-set.h>

/* Whether TARGET's kernels can hold elements of DTYPE.  */
bool target_has_dtype (const struct target *target, enum morph_dtype dtype);

/* The name of DTYPE's stored form: its own, or b8 for bool.  */
const char *type_name (enum morph_dtype dtype);

/* The name of the morph_op OP, with which its functions' names begin.  */
const char *op_name (int op);

/* Write an expression for VALUE, a variable of dtype FROM, in dtype TO.  */
void write_cast (struct text *source, enum morph_dtype to,
                 enum morph_dtype from, const char *value);

/* Define the macro NAME as DTYPE's type.  */
void define_type (struct text *source, const char *name,
                  enum morph_dtype dtype);

/* Define the macro NAME (x) as that cast.  It may evaluate X several times.  */
void define_cast (struct text *source, const char *name, enum morph_dtype to,
                  enum morph_dtype from);

/* Define the operations of ops.def on a set of DTYPES, one bit for each, as
   functions such as add_s32 and exp_f64; and the reducers of
   generate/library/reducers.cl.  A source does this only once, before it
   defines macros of its own.  */
void define_operations (struct text *source, const struct target *target,
                        uint64_t dtypes);

#endif
