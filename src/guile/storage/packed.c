/* Copying packed elements between bytevectors.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/packed/packed.h"

#include "core/dtype.h"
#include "core/layout.h"
#include "guile/extension.h"
#include "guile/runtime/cells.h"

/* COUNT elements of STORAGE, from element START on.  */
static struct packed_tile
checked_line (SCM storage, enum morph_dtype dtype, SCM start, int64_t count)
{
  int64_t first = scm_to_int64 (start);
  int64_t length
      = dtype_capacity (dtype, (int64_t)scm_c_bytevector_length (storage));

  if (first < 0 || count < 0 || count > length - first)
    raise_error (MORPH_ERROR_INDEX, "an element lies outside its storage");
  return (struct packed_tile){ SCM_BYTEVECTOR_CONTENTS (storage),
                               dtype_bits (dtype), first, 0, 1 };
}

/* Like bytevector-copy! between separate vectors, but counting elements of the
   narrow dtype NAME.  */
PRIMITIVE ("%copy-packed!", 6, copy_packed,
           (SCM name, SCM source, SCM start, SCM target, SCM at, SCM length))
{
  const struct packers *packers = SELECT_VARIANT (packers);
  enum morph_dtype dtype = scm_to_dtype (name);
  int64_t count = scm_to_int64 (length);
  struct packed_tile from = checked_line (source, dtype, start, count);
  struct packed_tile to = checked_line (target, dtype, at, count);
  uint8_t codes[4096];

  if (!bytevector_is_writable (target))
    raise_error (MORPH_ERROR_VALUE, "the storage is read-only");
  while (count > 0)
    {
      int64_t part = min64 (count, sizeof codes);
      packers->unpack (codes, &from, 1, part);
      packers->pack (&to, codes, 1, 1, part);
      from.offset += part;
      to.offset += part;
      count -= part;
    }
  scm_remember_upto_here_2 (source, target);
  return SCM_UNSPECIFIED;
}
