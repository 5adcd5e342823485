/* The extension's entry point, and its errors.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "guile/extension.h"

#include "blas/bracket.h"
#include "core/dtype.h"

#include <stdarg.h>
#include <stdio.h>

static struct primitive_definition *definitions;
static SCM dtype_symbols[MORPH_DTYPE_COUNT];

void
register_primitive (struct primitive_definition *definition)
{
  definition->next = definitions;
  definitions = definition;
}

SCM
scm_from_error_kind (enum morph_error kind)
{
  static const char *const names[]
      = { "shape",  "dtype", "index",  "value",      "memory",
          "format", "io",    "device", "unsupported" };
  return scm_from_utf8_symbol (names[kind]);
}

SCM
scm_from_reason (const char *reason)
{
  /* A reason may quote a user's bytes, or be cut inside a character.  */
  return scm_from_stringn (reason, (size_t)-1, "UTF-8",
                           SCM_FAILED_CONVERSION_QUESTION_MARK);
}

void
raise_error (enum morph_error kind, const char *format, ...)
{
  char reason[RUN_REASON_SIZE];
  va_list arguments;

  va_start (arguments, format);
  (void)vsnprintf (reason, sizeof reason, format, arguments);
  va_end (arguments);
  scm_call_3 (scm_c_public_ref ("morph core errors", "raise-morph-error"),
              scm_from_error_kind (kind), scm_from_utf8_string ("~a"),
              scm_from_reason (reason));
  __builtin_unreachable ();
}

void
raise_refusal (struct morph_run *run)
{
  run_release (run);
  raise_error (run->error, "%s", run->reason);
}

static void
release_run (void *run)
{
  run_release (run);
}

void
guard_run (struct morph_run *run)
{
  scm_dynwind_begin (0);
  scm_dynwind_unwind_handler (release_run, run, 0);
}

void
begin_origin (SCM origin)
{
  static SCM fluid;

  if (!fluid)
    fluid = scm_c_private_ref ("morph core errors", "%origin");
  scm_dynwind_begin (0);
  scm_dynwind_fluid (fluid, origin);
}

void
poll_guile (struct morph_run *run)
{
  /* What a signal handler or a nested REPL does is not part of this call.  */
  begin_origin (SCM_BOOL_F);
  scm_dynwind_unwind_handler (release_run, run, 0);
  scm_async_tick ();
  scm_dynwind_end ();
}

enum morph_dtype
scm_to_dtype (SCM symbol)
{
  /* The last answer for each remainder of a symbol's address.  */
  static _Atomic unsigned char guesses[251];
  _Atomic unsigned char *guess = &guesses[SCM_UNPACK (symbol) % 251];
  enum morph_dtype dtype = atomic_load_explicit (guess, memory_order_relaxed);

  if (scm_is_eq (symbol, dtype_symbols[dtype]))
    return dtype;
  for (dtype = 0; dtype < MORPH_DTYPE_COUNT; dtype++)
    if (scm_is_eq (symbol, dtype_symbols[dtype]))
      {
        atomic_store_explicit (guess, dtype, memory_order_relaxed);
        return dtype;
      }
  raise_error (MORPH_ERROR_DTYPE, "expected a dtype");
}

SCM
scm_from_dtype (enum morph_dtype dtype)
{
  return dtype_symbols[dtype];
}

SCM
scm_from_extents (const int64_t *extents, int count)
{
  SCM vector = scm_c_make_vector ((size_t)count, SCM_BOOL_F);

  for (int i = 0; i < count; i++)
    SCM_SIMPLE_VECTOR_SET (vector, i, scm_from_int64 (extents[i]));
  return vector;
}

/* Raise an error unless the libraries in this process are as assumed.  It is no
   morph-error, since their module needs the extension.  */
static void
start_runtime (void)
{
  static bool started;
  static const char *fault;

  if (!started)
    fault = blas_has_wide_integers () ? "OpenBLAS's integers, of 64 bits,"
                                      : storage_init ();
  started = true;
  if (fault)
    scm_misc_error ("guile-morph",
                    "cannot load: ~a are not as this build assumes; rebuild it "
                    "against the libraries in use",
                    scm_list_1 (scm_from_utf8_string (fault)));
}

MORPH_API void morph_init_extension (void);

void
morph_init_extension (void)
{
  for (enum morph_dtype dtype = 0; dtype < MORPH_DTYPE_COUNT; dtype++)
    dtype_symbols[dtype] = scm_from_utf8_symbol (dtype_table[dtype].name);
  start_runtime ();
  graph_init ();

  for (struct primitive_definition *each = definitions; each; each = each->next)
    {
      scm_c_define_gsubr (each->name, each->arity, 0, 0, each->function);
      scm_c_export (each->name, NULL);
    }
}
