/* The layout of libguile's objects.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "guile/runtime/cells.h"

SCM
bytevector_make_read_only (SCM bytevector)
{
  SCM_SET_BYTEVECTOR_FLAGS (bytevector, SCM_BYTEVECTOR_FLAGS (bytevector)
                                            | SCM_F_BYTEVECTOR_IMMUTABLE);
  return bytevector;
}

SCM
bytevector_over (SCM owner, void *memory, int64_t count, SCM type)
{
  SCM vector = scm_pointer_to_bytevector (
      scm_from_pointer (memory, NULL), scm_from_int64 (count), SCM_INUM0, type);

  /* This word is SCM_BYTEVECTOR_PARENT, which has no setter.  */
  SCM_SET_CELL_OBJECT_3 (vector, owner);
  return vector;
}

SCM
bytevector_like (SCM model, size_t size)
{
  SCM vector = scm_c_make_bytevector (size);

  SCM_SET_BYTEVECTOR_FLAGS (vector, (SCM_BYTEVECTOR_FLAGS (vector) & ~0xffUL)
                                        | SCM_BYTEVECTOR_ELEMENT_TYPE (model));
  return vector;
}

static SCM
try_writing (void *bytevector)
{
  scm_c_bytevector_set_x (SCM_PACK_POINTER (bytevector), 0, 1);
  return SCM_BOOL_T;
}

static SCM
refused (void *data, SCM key, SCM arguments)
{
  (void)data, (void)key, (void)arguments;
  return SCM_BOOL_F;
}

/* Whether libguile agrees with us on whether BYTEVECTOR is WRITABLE.  */
static bool
agrees (SCM bytevector, bool writable)
{
  SCM wrote = scm_internal_catch (
      SCM_BOOL_T, try_writing, SCM_UNPACK_POINTER (bytevector), refused, NULL);

  return scm_is_true (wrote) == writable
         && bytevector_is_writable (bytevector) == writable;
}

/* Objects that the library makes are read by our macros, and the reverse.  */
const char *
check_cells (void)
{
  static float memory[2];
  SCM type = scm_from_utf8_symbol ("f32"), number = scm_from_int64 (-7);
  SCM pointer = scm_from_pointer (memory, NULL);
  SCM model
      = scm_pointer_to_bytevector (pointer, scm_from_int (2), SCM_INUM0, type);

  if (!is_fixnum (number) || fixnum_value (number) != -7 || is_fixnum (type)
      || !scm_is_eq (make_fixnum (-7), number))
    return "Guile's small integers";
  SCM vector = scm_c_make_vector (1, number);
  if (!is_vector (vector) || is_vector (model)
      || !scm_is_eq (*vector_slots (vector), number))
    return "Guile's vectors";
  if (!SCM_POINTER_P (pointer) || SCM_POINTER_VALUE (pointer) != memory)
    return "Guile's pointers";
  if (SCM_BYTEVECTOR_CONTENTS (model) != (signed char *)memory
      || !scm_is_eq (SCM_CELL_OBJECT_3 (model), pointer))
    return "the contents and owners of Guile's bytevectors";

  SCM table = scm_c_make_hash_table (100);
  scm_hashq_set_x (table, type, number);
  if (!scm_is_eq (scm_hashq_ref (copy_hash_table (table), type, type), number))
    return "Guile's hash tables";

  SCM copy = bytevector_like (model, sizeof memory);
  if (!scm_is_eq (scm_array_type (copy), type)
      || scm_c_array_length (copy) != 2)
    return "the element types of Guile's bytevectors";
  if (!agrees (copy, true) || !agrees (bytevector_make_read_only (copy), false))
    return "Guile's read-only bytevectors";
  return NULL;
}
