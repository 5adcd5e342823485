/* A bounded table from strings of bytes to a driver's objects.  When it is
   full, the entry that was used longest ago is dropped.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GPU_CACHE_H
#define MORPH_GPU_CACHE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum
{
  CACHE_ENTRIES = 1024
};

/* It starts cleared, and has no lock of its own.  */
struct cache
{
  int count;
  uint64_t clock;
  uint64_t hashes[CACHE_ENTRIES];
  struct cache_entry
  {
    void *key, *value;
    size_t size;
    uint64_t used;
  } entries[CACHE_ENTRIES];
};

/* The value for the SIZE bytes of KEY, or null.  */
void *cache_find (struct cache *cache, const void *key, size_t size);

/* Add VALUE under a copy of KEY.  Return the value that the caller must now
   release: null, an older one, or for want of memory VALUE itself.  */
void *cache_add (struct cache *cache, const void *key, size_t size,
                 void *value);

#endif
