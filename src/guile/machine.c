/* Primitives that tell Scheme about the kernels and the machine.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "config.h"
#include "core/dtype.h"
#include "core/pool.h"
#include "core/resources.h"
#include "core/schemes.h"
#include "cpu/simd/variant.h"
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

/* The rows of ops.def, each as (name arity kinds result cost docstring).  */
PRIMITIVE ("%scalar-ops", 0, scalar_ops, (void))
{
  static const struct
  {
    const char *name, *kinds, *result, *docstring;
    int arity, cost;
  } rows[] = {
#define OP(name, arity, kinds, result, cost)                                   \
  { #name, #kinds, #result, "", arity, cost },
#define OP_FUNCTION(name, arity, kinds, result, cost, source, docstring)       \
  { #name, #kinds, #result, docstring, arity, cost },
#include <guile-morph/ops.def>
#undef OP
  };
  SCM list = SCM_EOL;

  for (int op = MORPH_OP_COUNT - 1; op >= 0; op--)
    list = scm_cons (
        scm_list_n (scheme_name (rows[op].name), scm_from_int (rows[op].arity),
                    scm_from_utf8_string (rows[op].kinds),
                    scheme_name (rows[op].result), scm_from_int (rows[op].cost),
                    scm_from_utf8_string (rows[op].docstring), SCM_UNDEFINED),
        list);
  return list;
}

/* The rows of dtypes.def, each as (name kind bits narrow?).  The kind is that
   of its numbers, however they are stored.  */
PRIMITIVE ("%dtypes", 0, dtypes, (void))
{
  static const char *const kinds[]
      = { [KIND_BOOLEAN] = "bool",      [KIND_SIGNED] = "signed",
          [KIND_UNSIGNED] = "unsigned", [KIND_HALF] = "float",
          [KIND_FLOAT] = "float",       [KIND_COMPLEX] = "complex",
          [KIND_NARROW] = "float" };
  SCM list = SCM_EOL;

  for (int dtype = MORPH_DTYPE_COUNT - 1; dtype >= 0; dtype--)
    {
      enum dtype_kind kind = dtype == MORPH_s4   ? KIND_SIGNED
                             : dtype == MORPH_u4 ? KIND_UNSIGNED
                                                 : dtype_table[dtype].kind;
      list = scm_cons (scm_list_4 (scm_from_dtype (dtype),
                                   scm_from_utf8_symbol (kinds[kind]),
                                   scm_from_int (dtype_bits (dtype)),
                                   scm_from_bool (dtype_is_narrow (dtype))),
                       list);
    }
  return list;
}

/* The quantization schemes, each as (name elements bytes) of a block.  */
PRIMITIVE ("%quant-schemes", 0, quant_schemes, (void))
{
#define ROW(name, elements, bytes)                                             \
  scm_list_3 (scm_string_to_symbol (                                           \
                  scm_string_downcase (scm_from_utf8_string (#name))),         \
              scm_from_int (elements), scm_from_int (bytes)),
  return scm_list_n (EACH_QUANT_SCHEME (ROW) SCM_UNDEFINED);
#undef ROW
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
