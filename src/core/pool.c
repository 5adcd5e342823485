/* The buffer pool.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/pool.h"

#include "core/arena.h"
#include "core/resources.h"
#include "core/run.h"

#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum
{
  IDLE_SECONDS = 5,
  /* Gaps between blocks may come to this, or each cycle of a loop would give
     back pages that the next one needs.  */
  SLACK = 16 << 20,
  /* Kept memory gives way to fresh scratch beyond this.  */
  KEPT_BESIDE_SCRATCH = 256 << 20,
  /* Scratch this large would not stay in the cache, so it may lie anywhere.  */
  UNCACHED_SCRATCH = 16 << 20
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Scratch is released at once.  Kept apart from storage, it stays at the same
   addresses, and so in the cache.  */
static struct arena scratch, storage;
static size_t plain_bytes, peak;
static size_t capacity;
static bool plain;

static void
take_lock (void)
{
  pthread_mutex_lock (&lock);
}

static void
drop_lock (void)
{
  pthread_mutex_unlock (&lock);
}

__attribute__ ((constructor)) static void
pool_init (void)
{
  const char *mode = getenv ("MORPH_POOL");

  plain = mode && strcmp (mode, "malloc") == 0;
  capacity = available_memory ();
  pthread_atfork (take_lock, drop_lock, drop_lock);
}

/* The procedures from here to take need the lock.  */

static size_t
live_bytes (void)
{
  return scratch.taken + storage.taken + plain_bytes;
}

static size_t
kept_bytes (void)
{
  return scratch.touched - scratch.taken + storage.touched - storage.taken;
}

static void
trim (double stale, size_t limit)
{
  arena_trim (&storage, stale,
              kept_bytes () > limit ? kept_bytes () - limit : 0);
  arena_trim (&scratch, stale,
              kept_bytes () > limit ? kept_bytes () - limit : 0);
}

static void *
take_plain (size_t size)
{
  void *memory = NULL;

  if (posix_memalign (&memory, 64, size) != 0)
    return NULL;
  plain_bytes += malloc_usable_size (memory);
  return memory;
}

/* Take SIZE bytes from ARENA, some of them on fresh pages.  If more than LIMIT
   bytes are then kept, up to as many go back to the system.  */
static void *
take_fresh (struct arena *arena, size_t size, size_t limit)
{
  size_t before = arena->touched;
  void *memory = arena_take (arena, size, true);

  if (!memory)
    {
      trim (0, 0);
      return arena_take (arena, size, true);
    }

  size_t added = arena->touched - before, kept = kept_bytes ();
  if (kept > limit + SLACK)
    trim (0, kept - limit > added ? kept - added : limit);
  return memory;
}

static void *
take (struct arena *arena, size_t size, bool fresh, size_t limit)
{
  /* The system would promise more than it has, and kill us on use.  */
  if (size > capacity)
    return NULL;

  take_lock ();
  void *memory = plain ? NULL : arena_take (arena, size, false);
  if (!memory && !plain && arena == &scratch && size >= UNCACHED_SCRATCH)
    memory = arena_take (&storage, size, false);
  if (!memory && fresh)
    memory = plain ? take_plain (size) : take_fresh (arena, size, limit);
  if (live_bytes () > peak)
    peak = live_bytes ();
  drop_lock ();
  return memory;
}

void *
pool_allocate (size_t size)
{
  return take (&scratch, size, true, KEPT_BESIDE_SCRATCH);
}

void *
pool_reuse_storage (size_t size)
{
  return take (&storage, size, false, 0);
}

void *
pool_allocate_storage (size_t size, size_t limit)
{
  return take (&storage, size, true, limit);
}

void
pool_release (void *memory)
{
  take_lock ();
  if (plain)
    {
      plain_bytes -= malloc_usable_size (memory);
      free (memory);
    }
  else
    arena_give (memory);
  drop_lock ();
}

void
pool_trim (size_t limit)
{
  take_lock ();
  trim (seconds_now () - IDLE_SECONDS, limit);
  drop_lock ();
}

struct pool_stats
pool_stats (void)
{
  take_lock ();
  struct pool_stats stats
      = { .live = live_bytes (), .pooled = kept_bytes (), .peak = peak };
  drop_lock ();
  return stats;
}

size_t
pool_capacity (void)
{
  return capacity;
}

bool
pool_is_plain (void)
{
  return plain;
}
