/* Revisions: storage that is updated in place, while its old contents stay
   readable; see (morph graph revision).
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GUILE_GRAPH_REVISIONS_H
#define MORPH_GUILE_GRAPH_REVISIONS_H

#include "guile/graph/windows.h"

struct reading
{
  /* Memory that is laid out as the storage, but may have only the elements that
     were asked for.  It is null if the run has been refused.  */
  struct morph_binding binding;
  SCM storage; /* Keeps that alive.  */
  SCM pinned;  /* The revision that must not be updated meanwhile, or #f.  */
};

/* Begin to read the elements in WINDOW of STORAGE, a bytevector or a revision,
   perhaps from a copy in RUN's memory.  */
void reading_begin (struct reading *reading, SCM storage,
                    const struct window *window, struct morph_run *run);

/* Copy the elements in SOURCE of STORAGE, a bytevector or a revision, to TARGET
   of the memory at TO.  */
void storage_copy_out (void *to, const struct window *target, SCM storage,
                       const struct window *source, size_t size);

/* Without this, the next update of a revision must copy it.  */
void reading_end (const struct reading *reading);

#endif
