/* The buffer pool.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/pool.h"

#include "core/run.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

enum
{
  HEADER = 64,
  SMALLEST = 512,
  CLASSES_PER_DOUBLING = 8,
  CLASS_COUNT = 64 * CLASSES_PER_DOUBLING,
  HUGE_PAGE = 2 << 20,
  /* Blocks below a huge page are cut from slabs, to be on huge pages too.  */
  SLAB = 16 << 20,
  /* Mapped blocks start at different offsets into a page, or else the same
     element of each operand would compete for one set of the cache.  */
  COLOURS = 11,
  COLOUR_STEP = 320,
  IDLE_SECONDS = 5,
  /* No block gives way to one this many times smaller.  */
  GREATEST_DISPLACED = 16,
  /* Kept memory of other sizes gives way to a new block beyond this.  */
  KEPT_BESIDE_NEW = 256 << 20
};

/* Two lists hold each kept block, the newest first in both.  */
enum list
{
  BY_CLASS,
  BY_AGE
};

/* This stands HEADER bytes before the memory that it describes.  */
struct block
{
  struct block *newer[2], *older[2];
  void *base;
  size_t length; /* Of the mapping at BASE; 0 if that is a slab.  */
  size_t size;
  double released;
};

_Static_assert(sizeof (struct block) <= HEADER, "the header fits");

/* This stands at the start of a slab.  */
struct slab
{
  void *base;
  size_t used;
  atomic_int users; /* Its blocks, and the pool while it cuts from it.  */
};

static struct slab *slab;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct block *newest_of_class[CLASS_COUNT];
static struct block *newest, *oldest;
static struct pool_stats stats;
static atomic_uint colour;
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
  struct sysinfo info;

  plain = mode && strcmp (mode, "malloc") == 0;
  capacity = sysinfo (&info) == 0
                 ? (info.totalram + info.totalswap) * info.mem_unit
                 : SIZE_MAX / 4;
  pthread_atfork (take_lock, drop_lock, drop_lock);
}

/* Round *SIZE up to its class's, and return the class.  */
static int
size_class (size_t *size)
{
  size_t last = (*size < SMALLEST ? SMALLEST : *size) - 1;
  int shift = 63 - __builtin_clzll (last) - 3;
  size_t step = last >> shift;

  *size = (step + 1) << shift;
  return shift * CLASSES_PER_DOUBLING + (int)step - CLASSES_PER_DOUBLING;
}

static struct block **
list_head (struct block *block, enum list list)
{
  size_t size = block->size;
  return list == BY_AGE ? &newest : &newest_of_class[size_class (&size)];
}

static void
keep (struct block *block)
{
  for (enum list list = BY_CLASS; list <= BY_AGE; list++)
    {
      struct block **head = list_head (block, list);
      block->newer[list] = NULL;
      block->older[list] = *head;
      if (*head)
        (*head)->newer[list] = block;
      *head = block;
    }
  if (!oldest)
    oldest = block;
  stats.pooled += block->size;
}

static void
unkeep (struct block *block)
{
  if (oldest == block)
    oldest = block->newer[BY_AGE];
  for (enum list list = BY_CLASS; list <= BY_AGE; list++)
    {
      if (block->newer[list])
        block->newer[list]->older[list] = block->older[list];
      else
        *list_head (block, list) = block->older[list];
      if (block->older[list])
        block->older[list]->newer[list] = block->newer[list];
    }
  stats.pooled -= block->size;
}

/* Count BLOCK as live, with the lock held, and return its memory.  */
static void *
give_out (struct block *block)
{
  stats.live += block->size;
  if (stats.live > stats.peak)
    stats.peak = stats.live;
  return (char *)block + HEADER;
}

/* Map SIZE bytes on huge pages, within a mapping of HUGE_PAGE more at *BASE. */
static char *
map_huge (size_t size, void **base)
{
  *base = mmap (NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (*base == MAP_FAILED)
    return NULL;

  char *start = (char *)*base + -(uintptr_t)*base % HUGE_PAGE;
  madvise (start, size, MADV_HUGEPAGE);
  return start;
}

static void
leave_slab (struct slab *used)
{
  if (used && --used->users == 0)
    munmap (used->base, SLAB + HUGE_PAGE);
}

/* Cut SIZE bytes from the slab, with the lock held.  */
static struct block *
cut_block (size_t size)
{
  if (!slab || slab->used + HEADER + size > SLAB)
    {
      void *base;
      struct slab *fresh = (struct slab *)map_huge (SLAB, &base);
      if (!fresh)
        return NULL;
      *fresh = (struct slab){ .base = base, .used = HEADER, .users = 1 };
      leave_slab (slab);
      slab = fresh;
    }

  struct block *block = (struct block *)((char *)slab + slab->used);
  slab->used += HEADER + (size + HEADER - 1) / HEADER * HEADER;
  slab->users++;
  *block = (struct block){ .base = slab, .size = size };
  return block;
}

static struct block *
create (size_t size)
{
  void *base = NULL;
  struct block *block;

  if (plain)
    {
      block = posix_memalign (&base, HEADER, HEADER + size) == 0 ? base : NULL;
      if (block)
        *block = (struct block){ .size = size };
    }
  else if (size < HUGE_PAGE)
    {
      take_lock ();
      block = cut_block (size);
      drop_lock ();
    }
  else
    {
      size_t shift = (size_t)(colour++ % COLOURS) * COLOUR_STEP;
      char *start = map_huge (shift + HEADER + size, &base);
      block = start ? (struct block *)(start + shift) : NULL;
      if (block)
        *block = (struct block){ .base = base,
                                 .length = shift + HEADER + size + HUGE_PAGE,
                                 .size = size };
    }
  return block;
}

static void
destroy (struct block *block)
{
  if (plain)
    free (block);
  else if (block->length)
    munmap (block->base, block->length);
  else
    {
      /* The slab may live on for the sake of a single block.  */
      struct slab *own = block->base;
      size_t page = (size_t)getpagesize ();
      size_t skip = -(uintptr_t)block % page, size = HEADER + block->size;
      if (size >= skip + page)
        madvise ((char *)block + skip, (size - skip) / page * page,
                 MADV_DONTNEED);
      leave_slab (own);
    }
}

void *
pool_reuse (size_t size)
{
  if (size > capacity)
    return NULL;

  void *memory = NULL;
  int class = size_class (&size);
  take_lock ();
  struct block *block = newest_of_class[class];
  if (block)
    {
      unkeep (block);
      memory = give_out (block);
    }
  drop_lock ();
  return memory;
}

void *
pool_allocate (size_t size)
{
  /* The system would promise more than it has, and kill us on use.  */
  if (size > capacity)
    return NULL;

  void *memory = pool_reuse (size);
  if (memory)
    return memory;

  if (!plain)
    size_class (&size);
  pool_make_room (size, KEPT_BESIDE_NEW);
  struct block *block = create (size);
  if (!block)
    {
      pool_trim (0);
      block = create (size);
    }
  if (!block)
    return NULL;

  take_lock ();
  memory = give_out (block);
  drop_lock ();
  return memory;
}

void
pool_release (void *memory)
{
  struct block *block = (struct block *)((char *)memory - HEADER);

  block->released = seconds_now ();
  take_lock ();
  stats.live -= block->size;
  if (!plain)
    keep (block);
  drop_lock ();
  if (plain)
    destroy (block);
}

void
pool_trim (size_t limit)
{
  double stale = seconds_now () - IDLE_SECONDS;

  for (;;)
    {
      take_lock ();
      struct block *block = oldest;
      bool surplus = block && (stats.pooled > limit || block->released < stale);
      if (surplus)
        unkeep (block);
      drop_lock ();
      if (!surplus)
        return;
      destroy (block);
    }
}

void
pool_make_room (size_t size, size_t limit)
{
  for (size_t freed = 0; freed < size;)
    {
      take_lock ();
      struct block *block = stats.pooled + size > limit ? oldest : NULL;
      while (block && block->size / GREATEST_DISPLACED > size)
        block = block->newer[BY_AGE];
      if (block)
        unkeep (block);
      drop_lock ();
      if (!block)
        return;
      freed += block->size;
      destroy (block);
    }
}

struct pool_stats
pool_stats (void)
{
  take_lock ();
  struct pool_stats copy = stats;
  drop_lock ();
  return copy;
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
