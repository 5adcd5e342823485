/* The buffer pool.  Fresh pages cost more than the arithmetic done on them, so
   released memory is kept for later requests.  All procedures are
   thread-safe.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CORE_POOL_H
#define MORPH_CORE_POOL_H

#include <stdbool.h>
#include <stddef.h>

struct pool_stats
{
  size_t live;   /* Given out and not released.  */
  size_t pooled; /* Released, and kept.  */
  size_t peak;   /* The most that was ever live.  */
};

/* Return SIZE bytes of scratch, aligned to 64 and not cleared, or null.  */
void *pool_allocate (size_t size);

/* Likewise, for memory that will last until a garbage collection.  If it needs
   fresh pages, kept ones beyond LIMIT bytes give way to them.  */
void *pool_allocate_storage (size_t size, size_t limit);

/* Like pool_allocate_storage, but null unless kept memory will do.  */
void *pool_reuse_storage (size_t size);

void pool_release (void *memory);

/* Give kept memory back to the system, until at most LIMIT bytes
   remain and none has been unused for more than a few seconds.  */
void pool_trim (size_t limit);

struct pool_stats pool_stats (void);

/* The bytes of memory and swap that the process may use.  */
size_t pool_capacity (void);

/* Whether MORPH_POOL=malloc is set: then every request is a malloc of its own
   exact size, so that a sanitizer sees overflows.  */
bool pool_is_plain (void);

#endif
