/* Read-only storage over mapped files.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/dtype.h"
#include "core/layout.h"
#include "guile/io/files.h"
#include "guile/runtime/cells.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* What a mapping counts toward the next collection, in bytes.  The system can
   drop its pages, but allows a process only so many mappings.  */
enum
{
  LEAST_WEIGHT = 1 << 20,
  GREATEST_WEIGHT = 32 << 20
};

struct mapping
{
  void *memory;
  size_t size;
};

static void
unmap (void *handle)
{
  struct mapping *mapping = handle;

  munmap (mapping->memory, mapping->size);
  free (mapping);
}

/* A bytevector of all of the source OBJECT, which outlasts it.  */
PRIMITIVE ("%map-source", 1, map_source, (SCM object))
{
  struct source source = scm_to_source (object);
  size_t size = (size_t)source.size;

  if (source.file < 0)
    return scm_c_vector_ref (object, 2);

  void *memory = mmap (NULL, size, PROT_READ, MAP_PRIVATE, source.file, 0);
  if (memory == MAP_FAILED)
    scm_syserror ("mmap");
  struct mapping *mapping = malloc (sizeof *mapping);
  if (!mapping)
    {
      munmap (memory, size);
      raise_error (MORPH_ERROR_MEMORY, "there is no room to map a file");
    }

  int64_t weight = min64 (max64 (source.size, LEAST_WEIGHT), GREATEST_WEIGHT);
  *mapping = (struct mapping){ memory, size };
  return storage_foreign (storage_owner (mapping, (size_t)weight, unmap),
                          memory, size, false);
}

/* Read-only storage for DTYPE over the COUNT bytes of MAPPED from START on; or
   over a copy of them, if they are not aligned for it.  */
PRIMITIVE ("%mapped-storage", 4, mapped_storage,
           (SCM mapped, SCM dtype, SCM start, SCM count))
{
  int64_t first = scm_to_int64 (start), size = scm_to_int64 (count);
  SCM empty = storage_make (scm_to_dtype (dtype), 0);
  SCM type = scm_array_type (empty);
  enum morph_dtype unit = scm_to_dtype (type);
  int64_t width = (int64_t)dtype_size (unit);

  if (size == 0)
    return empty;
  if (first < 0 || size < 0 || size % width != 0
      || size > (int64_t)scm_c_bytevector_length (mapped) - first)
    raise_error (MORPH_ERROR_INDEX, "a part lies outside its file");

  signed char *memory = SCM_BYTEVECTOR_CONTENTS (mapped) + first;
  if ((uintptr_t)memory % (uintptr_t)width != 0)
    {
      SCM copy = storage_make (unit, size / width);
      memcpy (SCM_BYTEVECTOR_CONTENTS (copy), memory, (size_t)size);
      scm_remember_upto_here_1 (mapped);
      return bytevector_make_read_only (copy);
    }
  return bytevector_make_read_only (
      bytevector_over (mapped, memory, size / width, type));
}
