/* Primitives that tell Scheme about the kernels and the machine.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "config.h"
#include "core/pool.h"
#include "core/resources.h"
#include "cpu/variant.h"
#include "guile/extension.h"

/* NAME as a symbol in Scheme's style: in lower case, with hyphens.  */
static SCM
scheme_name (const char *name)
{
  SCM words
      = scm_string_split (scm_from_utf8_string (name), SCM_MAKE_CHAR ('_'));
  SCM text = scm_string_join (words, scm_from_utf8_string ("-"), SCM_UNDEFINED);
  return scm_string_to_symbol (scm_string_downcase (text));
}

/* The rows of ops.def, each as (name kinds result cost).  */
PRIMITIVE ("%scalar-ops", 0, scalar_ops, (void))
{
  static const struct
  {
    const char *name, *kinds, *result;
    int cost;
  } rows[] = {
#define OP(name, arity, kinds, result, cost) { #name, #kinds, #result, cost },
#include <guile-morph/ops.def>
#undef OP
  };
  SCM list = SCM_EOL;

  for (int op = MORPH_OP_COUNT - 1; op >= 0; op--)
    list = scm_cons (scm_list_4 (scheme_name (rows[op].name),
                                 scm_from_utf8_string (rows[op].kinds),
                                 scheme_name (rows[op].result),
                                 scm_from_int (rows[op].cost)),
                     list);
  return list;
}

PRIMITIVE ("%cpu-variant", 0, variant, (void))
{
  return scm_from_utf8_symbol (cpu_variant_name ());
}

PRIMITIVE ("%available-cpus", 0, cpus, (void))
{
  return scm_from_int (available_cpus ());
}

/* The bytes of memory and swap that the process may use.  */
PRIMITIVE ("%memory-capacity", 0, memory_capacity, (void))
{
  return scm_from_size_t (pool_capacity ());
}

/* Whether Fourier transforms were built.  */
PRIMITIVE ("%have-fftw?", 0, have_fftw, (void))
{
#ifdef HAVE_FFTW
  return SCM_BOOL_T;
#else
  return SCM_BOOL_F;
#endif
}
