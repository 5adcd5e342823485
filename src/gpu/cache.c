/* A bounded table from strings of bytes to a driver's objects.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/cache.h"

#include <stdlib.h>
#include <string.h>

static uint64_t
hash_bytes (const char *bytes, size_t size)
{
  uint64_t hash = size;

  for (size_t i = 0; i + sizeof hash <= size; i += sizeof hash)
    {
      uint64_t word;
      memcpy (&word, bytes + i, sizeof word);
      hash = (hash ^ hash >> 29 ^ word) * 0x9e3779b97f4a7c15;
    }
  return hash;
}

void *
cache_find (struct cache *cache, const void *key, size_t size)
{
  uint64_t hash = hash_bytes (key, size);

  for (int i = 0; i < cache->count; i++)
    {
      struct cache_entry *entry = &cache->entries[i];
      if (cache->hashes[i] == hash && entry->size == size
          && memcmp (entry->key, key, size) == 0)
        {
          entry->used = ++cache->clock;
          return entry->value;
        }
    }
  return NULL;
}

static int
least_recent (const struct cache *cache)
{
  int oldest = 0;

  for (int i = 1; i < cache->count; i++)
    if (cache->entries[i].used < cache->entries[oldest].used)
      oldest = i;
  return oldest;
}

void *
cache_add (struct cache *cache, const void *key, size_t size, void *value)
{
  void *copy = malloc (size), *dropped = NULL;
  if (!copy)
    return value;

  int place = cache->count;
  if (place < CACHE_ENTRIES)
    cache->count++;
  else
    {
      place = least_recent (cache);
      free (cache->entries[place].key);
      dropped = cache->entries[place].value;
    }
  cache->hashes[place] = hash_bytes (key, size);
  cache->entries[place] = (struct cache_entry){ .key = memcpy (copy, key, size),
                                                .value = value,
                                                .size = size,
                                                .used = ++cache->clock };
  return dropped;
}
