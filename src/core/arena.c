/* Arenas.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/arena.h"

#include "core/layout.h"
#include "core/resources.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

enum
{
  HEADER = 64,
  SMALLEST = 512,
  PAGE = 2 << 20,
  /* Only address space, until it is touched.  */
  USUAL_CHUNK = 512 << 20,
  /* A limited address space is taken in this many pieces.  */
  CHUNKS_IN_LIMIT = 32,
  /* Blocks of whole small pages are lengthened, or else the same element of
     each operand would compete for one set of the cache.  */
  SET_PERIOD = 4096,
  SET_STEP = 256,
  /* The blocks of one list that a search looks at.  */
  CANDIDATES = 8,
  /* Results of more than 16 KB bypass the cache.  */
  FETCHED_BELOW = 17 << 10
};

/* One mapping.  */
struct chunk
{
  struct arena *arena;
  void *base;
  char *start, *end;
  double used[]; /* When each page was last in use; 0 if it is untouched.  */
};

/* This stands HEADER bytes before the memory that it describes.  */
struct block
{
  struct chunk *chunk;
  struct block *before; /* In the chunk.  */
  size_t size;          /* With the header.  */
  bool free;
  struct block *previous, *next; /* In its list, if it is free.  */
};

_Static_assert(sizeof (struct block) <= HEADER, "the header fits");

static int
size_class (size_t size)
{
  return 63 - __builtin_clzll (size);
}

static struct block *
block_after (const struct block *block)
{
  char *after = (char *)block + block->size;
  return after < block->chunk->end ? (struct block *)after : NULL;
}

static void
resize (struct block *block, size_t size)
{
  block->size = size;
  if (block_after (block))
    block_after (block)->before = block;
}

static void
enlist (struct block *block)
{
  struct arena *arena = block->chunk->arena;
  int list = size_class (block->size);

  block->free = true;
  block->previous = NULL;
  block->next = arena->free[list];
  if (block->next)
    block->next->previous = block;
  arena->free[list] = block;
  arena->occupied |= UINT64_C (1) << list;
}

static void
delist (struct block *block)
{
  struct arena *arena = block->chunk->arena;
  int list = size_class (block->size);

  block->free = false;
  *(block->previous ? &block->previous->next : &arena->free[list])
      = block->next;
  if (block->next)
    block->next->previous = block->previous;
  if (!arena->free[list])
    arena->occupied &= ~(UINT64_C (1) << list);
}

/* The number of the page that holds byte OFFSET of BLOCK.  */
static size_t
page_at (const struct block *block, size_t offset)
{
  return ((size_t)((char *)block - block->chunk->start) + offset) / PAGE;
}

/* Note that the first SIZE bytes of BLOCK are in use now.  */
static void
use_pages (const struct block *block, size_t size)
{
  struct chunk *chunk = block->chunk;
  struct timespec now;

  /* As seconds_now, to within milliseconds, in a quarter of the time.  */
  clock_gettime (CLOCK_MONOTONIC_COARSE, &now);
  for (size_t page = page_at (block, 0); page <= page_at (block, size - 1);
       page++)
    {
      chunk->arena->touched += chunk->used[page] == 0 ? PAGE : 0;
      chunk->used[page] = (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
    }
}

static bool
is_touched (const struct block *block, size_t size)
{
  for (size_t page = page_at (block, 0); page <= page_at (block, size - 1);
       page++)
    if (block->chunk->used[page] == 0)
      return false;
  return true;
}

/* Return the one free block of a new chunk of SIZE bytes or more, or null.  */
static struct block *
map_chunk (struct arena *arena, size_t size)
{
  size_t pages = (size + PAGE - 1) / PAGE;
  struct chunk *chunk = calloc (1, sizeof *chunk + pages * sizeof (double));
  char *base = chunk ? mmap (NULL, (pages + 1) * PAGE, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                     : MAP_FAILED;

  if (base == MAP_FAILED)
    {
      free (chunk);
      return NULL;
    }
  chunk->arena = arena;
  chunk->base = base;
  chunk->start = base + -(uintptr_t)base % PAGE;
  chunk->end = chunk->start + pages * PAGE;
  madvise (chunk->start, pages * PAGE, MADV_HUGEPAGE);

  struct block *block = (struct block *)chunk->start;
  *block = (struct block){ .chunk = chunk, .size = pages * PAGE };
  enlist (block);
  return block;
}

static size_t
least_chunk (void)
{
  return (size_t)min64 (USUAL_CHUNK, address_space_limit () / CHUNKS_IN_LIMIT);
}

/* Return about the smallest free block with room for SIZE bytes, or null.  */
static struct block *
find_block (const struct arena *arena, size_t size, bool fresh)
{
  for (uint64_t classes = arena->occupied & UINT64_MAX << size_class (size);
       classes; classes &= classes - 1)
    {
      struct block *block = arena->free[__builtin_ctzll (classes)];
      for (int i = 0; block && i < CANDIDATES; i++, block = block->next)
        if (block->size >= size && (fresh || is_touched (block, size)))
          return block;
    }
  return NULL;
}

/* A loop that asks for SIZE again will get the start of REST, which is in no
   cache.  Fetch the header that will follow, and a small block itself.  */
static void
fetch_ahead (const struct block *rest, size_t size)
{
  for (size_t at = size < FETCHED_BELOW ? HEADER : size; at <= size; at += 64)
    __builtin_prefetch ((const char *)rest + at, 1, 2);
}

void *
arena_take (struct arena *arena, size_t size, bool fresh)
{
  size = (size + HEADER - 1) / HEADER * HEADER;
  size += HEADER + (size % SET_PERIOD < SET_STEP ? SET_STEP : 0);

  struct block *block = find_block (arena, size, false);
  if (!block && fresh)
    block = find_block (arena, size, true);
  if (!block && fresh && size < least_chunk ())
    block = map_chunk (arena, least_chunk ());
  if (!block && fresh)
    block = map_chunk (arena, size);
  if (!block)
    return NULL;

  delist (block);
  if (block->size >= size + SMALLEST)
    {
      struct block *rest = (struct block *)((char *)block + size);
      *rest = (struct block){ .chunk = block->chunk, .before = block };
      resize (rest, block->size - size);
      enlist (rest);
      fetch_ahead (rest, size);
      block->size = size;
      size += HEADER;
    }
  use_pages (block, size);
  arena->taken += block->size;
  return (char *)block + HEADER;
}

void
arena_give (void *memory)
{
  struct block *block = (struct block *)((char *)memory - HEADER);
  struct block *before = block->before, *after = block_after (block);
  size_t size = block->size;

  use_pages (block, size);
  block->chunk->arena->taken -= size;
  if (after && after->free)
    {
      delist (after);
      size += after->size;
    }
  if (before && before->free)
    {
      delist (before);
      size += before->size;
      block = before;
    }
  resize (block, size);
  enlist (block);
}

/* Trim the free BLOCK from its end, as arena_trim does, until the arena has
   touched no more than LIMIT bytes.  Its header keeps a page, unless the whole
   chunk goes.  */
static void
trim_block (struct block *block, double stale, size_t limit)
{
  struct chunk *chunk = block->chunk;
  struct arena *arena = chunk->arena;
  bool emptied = !block->before && !block_after (block);

  for (size_t page = page_at (block, block->size); --page > page_at (block, 0);)
    if (chunk->used[page] == 0)
      continue;
    else if (chunk->used[page] < stale || arena->touched > limit)
      {
        madvise (chunk->start + page * PAGE, PAGE, MADV_DONTNEED);
        chunk->used[page] = 0;
        arena->touched -= PAGE;
      }
    else
      emptied = false;

  if (emptied && (chunk->used[0] < stale || arena->touched > limit))
    {
      delist (block);
      arena->touched -= PAGE;
      munmap (chunk->base, (size_t)(chunk->end - chunk->start) + PAGE);
      free (chunk);
    }
}

void
arena_trim (struct arena *arena, double stale, size_t wanted)
{
  size_t limit = arena->touched > wanted ? arena->touched - wanted : 0;

  for (int list = size_class (PAGE); list < ARENA_CLASSES; list++)
    for (struct block *block = arena->free[list], *next; block; block = next)
      {
        next = block->next;
        trim_block (block, stale, limit);
      }
}
