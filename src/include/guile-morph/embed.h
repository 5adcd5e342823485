/* For a C application that embeds Guile: its buffers as morphisms, and
   morphisms as buffers, without copies.  Build with `pkg-config guile-morph'.
   Call these functions in Guile mode.  Like libguile's own, they raise an
   exception on failure, here with the key morph-error.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef GUILE_MORPH_EMBED_H
#define GUILE_MORPH_EMBED_H

#include <guile-morph/dlpack.h>
#include <libguile.h>

#ifdef __cplusplus
extern "C"
{
#endif

  /* A flag of morph_from_buffer: nobody writes to the buffer again.  */
#define MORPH_FROZEN (UINT64_C (1) << 63)

  /* Load (morph) and (morph dlpack), from where they were installed unless
     Guile's load path has them.  Call this first.  */
  MORPH_API void morph_init (void);

  /* A morphism over DATA, of the DTYPE that Scheme calls so, such as "f32".
     STRIDES count elements, and are null for row-major; they and SHAPE are
     copied.  FLAGS has MORPH_DL_READ_ONLY, MORPH_FROZEN, both or neither.
     Unless it is null, RELEASE is called once on CONTEXT, by some thread in
     Guile mode: after a collection has found the morphism and its views dead,
     or on failure.  */
  MORPH_API SCM morph_from_buffer (void *data, const char *dtype, int rank,
                                   const int64_t *shape, const int64_t *strides,
                                   uint64_t flags,
                                   void (*release) (void *context),
                                   void *context);

  /* Compute X into the SIZE bytes at DATA, row-major, as realize-into! does. */
  MORPH_API void morph_realize_into (SCM x, void *data, size_t size);

  /* As dlpack->morph: this takes TENSOR over.  SIDECAR may be null.  */
  MORPH_API SCM morph_from_dlpack (struct morph_dl_versioned *tensor,
                                   const struct morph_sidecar *sidecar);

  /* As morph->dlpack.  Unless SIDECAR is null, set *SIDECAR to the one that the
     result owns, or to null.  Call the result's deleter once, from any thread,
     in Guile mode or not.  */
  MORPH_API struct morph_dl_versioned *
  morph_to_dlpack (SCM x, const struct morph_sidecar **sidecar);

#ifdef __cplusplus
}
#endif

#endif
