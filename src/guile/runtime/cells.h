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

/* Return what this Guile lays out otherwise than is assumed here, or null.  */
const char *check_cells (void);

#endif
