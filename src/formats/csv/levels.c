/* A hash table that numbers texts in the order of their appearance.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/csv/csv.h"

#include <stdlib.h>
#include <string.h>
#include <uninorm.h>

#define SPREAD UINT64_C (0x9e3779b97f4a7c15)

/* Texts of one size, up to 8, have different hashes.  */
static inline uint64_t
hash_text (const char *text, size_t size)
{
  uint32_t ends[2] = { 0 };

  if (size >= 4)
    memcpy (ends, text, 4), memcpy (ends + 1, text + size - 4, 4);
  else if (size > 0)
    ends[0] = (uint8_t)text[0] << 16 | (uint8_t)text[size / 2] << 8
              | (uint8_t)text[size - 1];
  uint64_t hash = ((uint64_t)ends[1] << 32 | ends[0]) * SPREAD;
  for (size_t i = 0; size > 8 && i < size - 4; i += 8)
    hash = ((hash ^ hash >> 32)
            + load_word (text + (i < size - 8 ? i : size - 8)))
           * SPREAD;
  return (hash ^ hash >> 32) * SPREAD;
}

/* The slot that has the SIZE bytes of TEXT, or else is free for them.  */
static inline struct csv_level **
find_slot (const struct csv_levels *levels, const char *text, size_t size)
{
  uint64_t hash = hash_text (text, size);

  for (uint64_t i = (hash >> 32) + size;; i++)
    {
      struct csv_level **slot = &levels->slots[i & (levels->slot_count - 1)];
      if (!*slot
          || ((*slot)->hash == hash && (*slot)->size == size
              && (size <= 8 || memcmp ((*slot)->text, text, size) == 0)))
        return slot;
    }
}

int64_t
csv_find_level (const struct csv_levels *levels, struct csv_text text)
{
  struct csv_level *level
      = levels->last ? *find_slot (levels, text.start, text.end - text.start)
                     : NULL;
  return level ? level->code : -1;
}

/* Enter TEXT with CODE, or if that is -1 with the next.  */
static int64_t
enter (struct morph_run *run, struct csv_levels *levels, struct csv_text text,
       int64_t code)
{
  size_t size = (size_t)(text.end - text.start);
  size_t room = (sizeof (struct csv_level) + size + 7) / 8 * 8;

  if (3 * levels->filled++ >= levels->slot_count)
    {
      int64_t count = levels->last ? 4 * levels->slot_count : 8;
      void *slots = morph_run_allocate (run, count * sizeof (void *));
      if (!slots)
        return -1;
      levels->slots = memset (slots, 0, count * sizeof (void *));
      levels->slot_count = count;
      for (struct csv_level *old = levels->last; old; old = old->previous)
        *find_slot (levels, old->text, old->size) = old;
    }
  if (levels->room < room)
    {
      size_t more = 4 * room + 8 * levels->filled;
      char *memory = morph_run_allocate (run, more);
      if (!memory)
        return -1;
      levels->free = memory, levels->room = more;
    }

  struct csv_level *level = (struct csv_level *)levels->free;
  levels->free += room, levels->room -= room;
  *level = (struct csv_level){ levels->last, code < 0 ? levels->count++ : code,
                               hash_text (text.start, size), (uint32_t)size,
                               code < 0 };
  memcpy (level->text, text.start, size);
  *find_slot (levels, text.start, size) = levels->last = level;
  return level->code;
}

int64_t
csv_add_level (struct morph_run *run, struct csv_levels *levels,
               struct csv_text text)
{
  const char *at = text.start;
  size_t size;

  while (at < text.end && !(*at & 0x80))
    at++;
  if (at == text.end)
    return enter (run, levels, text, -1);

  char *bytes = (char *)u8_normalize (UNINORM_NFC, (const uint8_t *)text.start,
                                      text.end - text.start, NULL, &size);
  if (!bytes)
    return run_refuse_memory (run, text.end - text.start), -1;
  struct csv_text normal = { bytes, bytes + size };
  int64_t code = csv_find_level (levels, normal);
  if (code < 0)
    code = enter (run, levels, normal, -1);
  free (bytes);
  return code < 0 || csv_find_level (levels, text) >= 0
             ? code
             : enter (run, levels, text, code);
}
