/* What it takes to share storage with users' own vectors.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/dtype.h"
#include "guile/extension.h"
#include "guile/runtime/cells.h"

/* A SRFI-4 vector of TYPE over COUNT elements of the writable STORAGE, from
   element START on.  */
PRIMITIVE ("%storage-part", 4, storage_part,
           (SCM storage, SCM type, SCM start, SCM count))
{
  enum morph_dtype dtype = scm_to_dtype (type);
  size_t size = dtype_size (dtype);
  int64_t length = (int64_t)(scm_c_bytevector_length (storage) / size);
  int64_t first = scm_to_int64 (start), elements = scm_to_int64 (count);

  if (elements == 0)
    return storage_make (dtype, 0);
  if (first < 0 || elements < 0 || elements > length - first)
    raise_error (MORPH_ERROR_INDEX, "a part lies outside its storage");
  if (!bytevector_is_writable (storage))
    raise_error (MORPH_ERROR_VALUE, "the storage is read-only");

  signed char *memory
      = SCM_BYTEVECTOR_CONTENTS (storage) + (size_t)first * size;
  return bytevector_over (storage, memory, elements, type);
}

/* Whether STORAGE starts at a multiple of ALIGNMENT bytes.  */
PRIMITIVE ("%storage-aligned?", 2, storage_aligned,
           (SCM storage, SCM alignment))
{
  return scm_from_bool (scm_c_bytevector_length (storage) == 0
                        || (uintptr_t)SCM_BYTEVECTOR_CONTENTS (storage)
                                   % (uintptr_t)scm_to_int64 (alignment)
                               == 0);
}

/* The bytes of STORAGE, with 1 for each that is not 0: STORAGE itself if that
   changes none.  */
PRIMITIVE ("%zeros-and-ones", 1, zeros_and_ones, (SCM storage))
{
  size_t length = scm_c_bytevector_length (storage);
  const signed char *bytes = SCM_BYTEVECTOR_CONTENTS (storage);
  signed char bits = 0;

  for (size_t i = 0; i < length; i++)
    bits |= bytes[i];
  if (bits == 0 || bits == 1)
    return storage;

  SCM copy = storage_make (MORPH_u8, (int64_t)length);
  signed char *truths = SCM_BYTEVECTOR_CONTENTS (copy);
  for (size_t i = 0; i < length; i++)
    truths[i] = (signed char)(bytes[i] != 0);
  scm_remember_upto_here_1 (storage);
  return copy;
}
