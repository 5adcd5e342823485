/* What libguile's public interface cannot do, or not quickly enough, and is
   done through the layout of its objects.  check_cells tries each.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GUILE_RUNTIME_CELLS_H
#define MORPH_GUILE_RUNTIME_CELLS_H

#include <libguile.h>
#include <stdbool.h>

static inline bool
is_fixnum (SCM object)
{
  return SCM_I_INUMP (object);
}

static inline int64_t
fixnum_value (SCM fixnum)
{
  return SCM_I_INUM (fixnum);
}

/* INTEGER must be small enough.  */
static inline SCM
make_fixnum (int64_t integer)
{
  return SCM_I_MAKINUM (integer);
}

static inline bool
fits_fixnum (int64_t integer)
{
  const int64_t limit = (int64_t)1 << (SCM_I_FIXNUM_BIT - 1);

  return integer >= -limit && integer < limit;
}

/* As scm_sum and scm_product, and quicker on small integers.  */
static inline SCM
add_integers (SCM a, SCM b)
{
  return is_fixnum (a) && is_fixnum (b)
                 && fits_fixnum (fixnum_value (a) + fixnum_value (b))
             ? make_fixnum (fixnum_value (a) + fixnum_value (b))
             : scm_sum (a, b);
}

static inline SCM
multiply_integers (SCM a, SCM b)
{
  int64_t product;

  return is_fixnum (a) && is_fixnum (b)
                 && !__builtin_mul_overflow (fixnum_value (a), fixnum_value (b),
                                             &product)
                 && fits_fixnum (product)
             ? make_fixnum (product)
             : scm_product (a, b);
}

static inline SCM *
vector_slots (SCM vector)
{
  return SCM_I_VECTOR_WELTS (vector);
}

static inline bool
is_vector (SCM object)
{
  return SCM_I_IS_VECTOR (object);
}

/* Whether OBJECT is a bytevector that may be written to.  A literal in compiled
   code is not: it lies in read-only memory.  */
static inline bool
bytevector_is_writable (SCM object)
{
  return SCM_MUTABLE_BYTEVECTOR_P (object);
}

/* Make Scheme refuse to write to BYTEVECTOR, and return it.  */
SCM bytevector_make_read_only (SCM bytevector);

/* A SRFI-4 vector over COUNT elements at MEMORY, which keeps OWNER alive.  TYPE
   is a symbol such as f32, or SCM_UNDEFINED for a plain bytevector.  */
SCM bytevector_over (SCM owner, void *memory, int64_t count, SCM type);

/* A new vector of SIZE bytes, not cleared, with the element type of MODEL.  */
SCM bytevector_like (SCM model, size_t size);

/* A copy of the hash TABLE, in which each key is in the same bucket.  */
SCM copy_hash_table (SCM table);

/* Return what this Guile lays out otherwise than is assumed here, or null.  */
const char *check_cells (void);

#endif
