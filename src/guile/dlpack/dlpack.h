/* What the export and the import of DLPack tensors share.  Between C and
   Scheme, an array on the CPU is the list (storage dtype shape strides offset).
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GUILE_DLPACK_DLPACK_H
#define MORPH_GUILE_DLPACK_DLPACK_H

#include "dlpack/checks.h"
#include "guile/extension.h"

/* A managed tensor of ours.  It lies in the collector's heap, as does all that
   it points to, and has a root until its deleter runs.  */
struct dlpack_export
{
  union
  {
    struct morph_dl_versioned versioned;
    struct morph_dl_managed older;
  };
  const void *tag;
  _Atomic (struct root *) root;
  atomic_bool imported;
  bool is_versioned;
  SCM keep; /* What the elements are in.  */
  const struct morph_sidecar *sidecar;
};

/* The export at ADDRESS, or null if something else is there.  Raises an error
   if its deleter has run.  */
struct dlpack_export *find_export (void *address);

/* The address in a POINTER object, which stands for WHAT and is not null.  */
void *scm_to_address (SCM pointer, const char *what);

/* The results of these two point into the collector's heap, and do not keep the
   storage in their argument alive.  */

struct morph_dl_tensor scm_to_tensor (SCM array);

/* OBJECT is #f, a pointer, or an alist as morph-sidecar gives but with lists
   for arrays.  The result is yet to be checked against its tensor.  */
const struct morph_sidecar *scm_to_sidecar (SCM object);

/* Raise a format error unless SIDECAR, which may be null, agrees with BASE.  */
void check_sidecar (const struct morph_dl_tensor *base,
                    const struct morph_sidecar *sidecar);

#endif
