/* An arena: blocks of any size, cut from mappings on huge pages.  Free
   neighbours merge, so pages that served one size serve any other.  The caller
   provides the lock.  An arena of zeros is empty.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CORE_ARENA_H
#define MORPH_CORE_ARENA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum
{
  ARENA_CLASSES = 64
};

struct arena
{
  /* The free blocks, by the logarithm of their size, and which lists have
     any.  */
  struct block *free[ARENA_CLASSES];
  uint64_t occupied;
  size_t touched; /* Bytes of pages that have been given out, and not back.  */
  size_t taken;   /* Bytes of blocks in use.  */
};

/* Return SIZE bytes, aligned to 64, or null.  Unless FRESH, they must lie on
   pages that have been touched.  */
void *arena_take (struct arena *arena, size_t size, bool fresh);

/* Return MEMORY to the arena that it came from.  */
void arena_give (void *memory);

/* Hand unused pages back to the system: all that have been idle since before
   the time STALE, and others until WANTED bytes have gone.  */
void arena_trim (struct arena *arena, double stale, size_t wanted);

#endif
