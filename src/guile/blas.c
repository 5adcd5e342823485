/* The slots of the two built-in BLAS backends, as Guile primitives.  Each
   checks its arguments, and then uses the thread pool.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/contract/routines.h"
#include "guile/extension.h"
#include "guile/runtime/cells.h"

#include <inttypes.h>

/* One call of a slot.  */
struct slot
{
  const char *name;
  enum engine engine;
  enum morph_dtype dtype;
  SCM arguments; /* Those that are not yet read.  */
};

static SCM
next_argument (struct slot *slot)
{
  SCM argument = scm_car (slot->arguments);
  slot->arguments = scm_cdr (slot->arguments);
  return argument;
}

static int64_t
read_count (struct slot *slot, const char *name)
{
  SCM count = next_argument (slot);

  if (!scm_is_signed_integer (count, 0, (int64_t)1 << 56))
    raise_error (MORPH_ERROR_VALUE,
                 "%s must be an exact integer from 0 to 2^56", name);
  return scm_to_int64 (count);
}

static double
read_real (struct slot *slot, const char *name)
{
  SCM number = next_argument (slot);

  if (!scm_is_real (number))
    raise_error (MORPH_ERROR_VALUE, "%s must be a real number", name);
  return scm_to_double (number);
}

/* The elements of VECTOR, which must hold COUNT lines of LENGTH elements,
   STRIDE apart.  */
static void *
vector_elements (const struct slot *slot, SCM vector, const char *name,
                 int64_t count, int64_t stride, int64_t length)
{
  const char *dtype = dtype_table[slot->dtype].name;

  if (!scm_is_bytevector (vector)
      || !scm_is_eq (scm_array_type (vector), scm_from_dtype (slot->dtype)))
    raise_error (MORPH_ERROR_DTYPE, "%s must be an %svector", name, dtype);

  int64_t size = SCM_BYTEVECTOR_LENGTH (vector) / dtype_size (slot->dtype);
  if (count > 0 && length > 0
      && (size < length || (size - length) / stride < count - 1))
    raise_error (MORPH_ERROR_SHAPE,
                 "%s has %" PRId64 " elements, but needs %.0f", name, size,
                 (double)(count - 1) * stride + length);
  return SCM_BYTEVECTOR_CONTENTS (vector);
}

/* Read a vector that holds a contiguous ROWS by COLUMNS matrix.  */
static struct gemm_matrix
read_matrix (struct slot *slot, const char *name, int64_t rows, int64_t columns)
{
  return (struct gemm_matrix){ vector_elements (slot, next_argument (slot),
                                                name, rows, columns, columns),
                               columns, 1 };
}

static void *
read_result (struct slot *slot, const char *name, int64_t rows, int64_t columns)
{
  SCM vector = next_argument (slot);
  void *elements = vector_elements (slot, vector, name, rows, columns, columns);

  if (!bytevector_is_writable (vector))
    raise_error (MORPH_ERROR_VALUE, "%s is a constant, which cannot be written",
                 name);
  return elements;
}

/* Read a vector, its leading dimension and its transposition.  */
static struct gemm_matrix
read_strided (struct slot *slot, const char *name, int64_t rows,
              int64_t columns)
{
  SCM vector = next_argument (slot);
  int64_t leading = read_count (slot, *name == 'a' ? "lda" : "ldb");
  SCM trans = next_argument (slot);
  bool is_transposed = scm_is_eq (trans, scm_from_utf8_symbol ("trans"));
  int64_t length = is_transposed ? rows : columns;

  if (!is_transposed && !scm_is_eq (trans, scm_from_utf8_symbol ("no-trans")))
    raise_error (MORPH_ERROR_VALUE, "trans%s must be no-trans or trans", name);
  if (leading < length)
    raise_error (MORPH_ERROR_SHAPE,
                 "ld%s is %" PRId64 ", but the rows stored in %s have %" PRId64
                 " elements",
                 name, leading, name, length);

  void *data = vector_elements (
      slot, vector, name, is_transposed ? columns : rows, leading, length);
  return is_transposed ? (struct gemm_matrix){ data, 1, leading }
                       : (struct gemm_matrix){ data, leading, 1 };
}

static void
begin_run (struct morph_run *run)
{
  SCM threads
      = scm_call_0 (scm_c_public_ref ("morph run realize", "thread-count"));
  run_init (run, scm_to_int (threads), poll_guile);
}

static void
end_run (struct morph_run *run)
{
  if (run_failed (run))
    raise_refusal (run);
  run_release (run);
}

static void
multiply (const struct slot *slot, const struct gemm *product, double alpha,
          double beta)
{
  struct morph_run run;

  begin_run (&run);
  routine_gemm (slot->engine, slot->dtype, product, alpha, beta, &run);
  end_run (&run);
}

static SCM
gemm_with (struct slot *slot,
           struct gemm_matrix (*read) (struct slot *, const char *, int64_t,
                                       int64_t))
{
  struct gemm product = { .m = read_count (slot, "m") };

  product.n = product.c_row = read_count (slot, "n");
  product.k = read_count (slot, "k");
  double alpha = read_real (slot, "alpha");
  product.a = read (slot, "a", product.m, product.k);
  product.b = read (slot, "b", product.k, product.n);
  double beta = read_real (slot, "beta");
  product.c = read_result (slot, "c", product.m, product.n);
  multiply (slot, &product, alpha, beta);
  return SCM_UNSPECIFIED;
}

static SCM
gemm (struct slot *slot)
{
  return gemm_with (slot, read_matrix);
}

static SCM
gemm_strided (struct slot *slot)
{
  return gemm_with (slot, read_strided);
}

static SCM
gemv (struct slot *slot)
{
  struct gemm product = { .m = read_count (slot, "m"), .n = 1, .c_row = 1 };

  product.k = read_count (slot, "n");
  double alpha = read_real (slot, "alpha");
  product.a = read_matrix (slot, "a", product.m, product.k);
  product.b = read_matrix (slot, "x", product.k, 1);
  double beta = read_real (slot, "beta");
  product.c = read_result (slot, "y", product.m, 1);
  multiply (slot, &product, alpha, beta);
  return SCM_UNSPECIFIED;
}

static SCM
dot (struct slot *slot)
{
  struct morph_scalar result;
  struct gemm product = {
    .m = 1, .n = 1, .k = read_count (slot, "n"), .c = &result, .c_row = 1
  };

  product.a = read_matrix (slot, "x", 1, product.k);
  product.b = read_matrix (slot, "y", product.k, 1);
  multiply (slot, &product, 1, 0);
  return element_to_scm (&result, slot->dtype);
}

static SCM
axpy (struct slot *slot)
{
  int64_t count = read_count (slot, "n");
  double alpha = read_real (slot, "alpha");
  const void *x = read_matrix (slot, "x", count, 1).data;
  void *y = read_result (slot, "y", count, 1);
  struct morph_run run;

  begin_run (&run);
  routine_axpy (slot->engine, slot->dtype, count, alpha, x, y, &run);
  end_run (&run);
  return SCM_UNSPECIFIED;
}

/* Call ROUTINE, which reads ARITY arguments, as the origin of any error.  */
static SCM
call_slot (struct slot slot, SCM (*routine) (struct slot *), long arity)
{
  SCM arguments = slot.arguments;

  begin_origin (scm_from_utf8_symbol (slot.name));
  if (scm_ilength (arguments) != arity)
    raise_error (MORPH_ERROR_VALUE, "expected %ld arguments, got %ld", arity,
                 scm_ilength (arguments));
  SCM result = routine (&slot);
  scm_dynwind_end ();
  scm_remember_upto_here_1 (arguments);
  return result;
}

/* A backend's slots in order: X (backend, engine, routine, name, dtype, arity).
   Guile gives a primitive at most ten arguments, so each takes a list.  */
#define BOTH_DTYPES(X, backend, engine, routine, name, arity)                  \
  X (backend, engine, routine, name, f64, arity)                               \
  X (backend, engine, routine, name, f32, arity)
#define SLOTS(X, backend, engine)                                              \
  BOTH_DTYPES (X, backend, engine, gemm, "gemm", 8)                            \
  BOTH_DTYPES (X, backend, engine, gemm_strided, "gemm-strided", 12)           \
  BOTH_DTYPES (X, backend, engine, gemv, "gemv", 7)                            \
  BOTH_DTYPES (X, backend, engine, dot, "dot", 3)                              \
  BOTH_DTYPES (X, backend, engine, axpy, "axpy", 4)

#define DEFINE_SLOT(backend, engine, routine, name, dtype, arity)              \
  static SCM backend##_##routine##_##dtype (SCM arguments)                     \
  {                                                                            \
    return call_slot ((struct slot){ #backend "-" name "-" #dtype, engine,     \
                                     MORPH_##dtype, arguments },               \
                      routine, arity);                                         \
  }

SLOTS (DEFINE_SLOT, openblas, ENGINE_OPENBLAS)
SLOTS (DEFINE_SLOT, fallback, ENGINE_OWN)

#define MAKE_SLOT(backend, engine, routine, name, dtype, arity)                \
  scm_c_make_gsubr (#backend "-" name "-" #dtype, 0, 0, 1,                     \
                    backend##_##routine##_##dtype),

/* A new list of the slots of the OpenBLAS backend, or else of the fallback.  */
PRIMITIVE ("%blas-slots", 1, blas_slots, (SCM is_openblas))
{
  return scm_is_true (is_openblas)
             ? scm_list_n (SLOTS (MAKE_SLOT, openblas, 0) SCM_UNDEFINED)
             : scm_list_n (SLOTS (MAKE_SLOT, fallback, 0) SCM_UNDEFINED);
}
