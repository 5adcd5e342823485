/* What the files that define Guile primitives share.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GUILE_EXTENSION_H
#define MORPH_GUILE_EXTENSION_H

#include "core/run.h"

#include <libguile.h>

struct primitive_definition
{
  const char *name;
  int arity;
  scm_t_subr function;
  struct primitive_definition *next;
};

void register_primitive (struct primitive_definition *definition);

/* Define the C FUNCTION, whose body follows, and export it from the module
   (morph core extension) as NAME.  */
#define PRIMITIVE(name, arity, function, parameters)                           \
  static SCM function parameters;                                              \
  __attribute__ ((constructor)) static void register_##function (void)         \
  {                                                                            \
    static struct primitive_definition definition                              \
        = { name, arity, (scm_t_subr)function, NULL };                         \
    register_primitive (&definition);                                          \
  }                                                                            \
  static SCM function parameters

/* Raise a morph-error that names the operation in progress.  */
_Noreturn void raise_error (enum morph_error kind, const char *format, ...)
    __attribute__ ((format (printf, 2, 3)));

/* Begin a dynwind context in which errors name ORIGIN, a symbol; or with #f,
   the next public procedure to be called.  */
void begin_origin (SCM origin);

/* Release RUN's memory, and raise the error that it was refused with.  */
_Noreturn void raise_refusal (struct morph_run *run);

/* The symbol for KIND, and a string for REASON, which need not be UTF-8.  */
SCM scm_from_error_kind (enum morph_error kind);
SCM scm_from_reason (const char *reason);

/* Begin a dynwind context that releases RUN's memory if control escapes.  */
void guard_run (struct morph_run *run);

/* A `poll' for run_init, which lets Guile handle signals and other asyncs.  */
void poll_guile (struct morph_run *run);

/* The dtype that SYMBOL names, and the reverse.  */
enum morph_dtype scm_to_dtype (SCM symbol);
SCM scm_from_dtype (enum morph_dtype dtype);

/* A vector of COUNT extents or strides.  */
SCM scm_from_extents (const int64_t *extents, int count);

/* Store the Scheme number or boolean VALUE, which fits DTYPE, at ELEMENT.  */
void element_from_scm (void *element, enum morph_dtype dtype, SCM value);
SCM element_to_scm (const void *element, enum morph_dtype dtype);

/* The same for element INDEX of the storage at MEMORY, which may be packed.  */
void element_store (void *memory, enum morph_dtype dtype, int64_t index,
                    SCM value);
SCM element_load (const void *memory, enum morph_dtype dtype, int64_t index);

/* Call this once.  It returns null, or else the part of Guile or its collector
   that is not as src/guile/runtime assumes.  */
const char *storage_init (void);

void graph_init (void);

/* A SRFI-4 vector for COUNT elements of DTYPE, not cleared.  Raises a memory
   error if there is no room.  */
SCM storage_make (enum morph_dtype dtype, int64_t count);

/* Like storage_make, but returns #f instead of raising.  */
SCM storage_try (enum morph_dtype dtype, int64_t count);

/* An object that stands for SIZE bytes of foreign memory.  Some time after
   nothing can reach it, a thread in Guile mode calls RELEASE on HANDLE, which
   is not null.  SIZE counts toward the next collection.  */
SCM storage_owner (void *handle, size_t size, void (*release) (void *handle));

/* A bytevector over SIZE bytes of MEMORY, which keeps OWNER alive.  */
SCM storage_foreign (SCM owner, void *memory, size_t size, bool writable);

#endif
