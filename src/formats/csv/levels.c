/* A hash table that numbers texts in the order of their appearance.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/csv/csv.h"

#include <stdlib.h>
#include <uninorm.h>

#define SPREAD UINT64_C (0x9e3779b97f4a7c15)

/* The slot that has TEXT, or else is free for it.  Texts of one size, up to 8,
   have different hashes.  */
static inline struct csv_level **
find_slot (const struct csv_levels *levels, struct csv_text text,
           uint64_t *hash)
{
  size_t size = (size_t)text_size (text);
  const char *at = text.start;

  for (*hash = 0; text.end - at > 8; at += 8)
    *hash = (*hash ^ *hash >> 32 ^ load_word (at)) * SPREAD;
  *hash ^= *hash >> 32 ^ load_word (at) << (-size % 8 * 8);
  *hash = (*hash ^ *hash >> 32) * SPREAD;
  for (uint64_t i = (*hash >> 32) + size;; i++)
    {
      struct csv_level **slot = &levels->slots[i & (levels->slot_count - 1)];
      if (!*slot
          || ((*slot)->hash == *hash && (*slot)->size == size
              && (size <= 8 || memcmp ((*slot)->text, text.start, size) == 0)))
        return slot;
    }
}

int64_t
csv_find_level (const struct csv_levels *levels, struct csv_text text)
{
  struct csv_level *level
      = levels->last ? *find_slot (levels, text, &(uint64_t){ 0 }) : NULL;
  return level ? level->code : -1;
}

/* Put LEVEL in its slot, unless its text has one, and return what is there.  */
static struct csv_level *
place_level (struct csv_levels *levels, struct csv_level *level)
{
  struct csv_text text = { level->text, level->text + level->size };
  struct csv_level **slot = find_slot (levels, text, &level->hash);

  return *slot = *slot ? *slot : level;
}

/* The code of the SIZE bytes of TEXT: if they are new, CODE, or for -1 the
   next.  */
static int64_t
intern (struct morph_run *run, struct csv_levels *levels, const void *text,
        size_t size, int64_t code)
{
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
        place_level (levels, old);
    }
  if (levels->room < room + CSV_MARGIN)
    levels->free = morph_run_allocate (run, levels->room
                                            = 4 * room + 8 * levels->filled);
  if (!levels->free)
    return -1;

  struct csv_level *level = (struct csv_level *)levels->free;
  *level = (struct csv_level){ levels->last, code < 0 ? levels->count : code,
                               .size = (uint32_t)size, .normal = code < 0 };
  memcpy (level->text, text, size);
  struct csv_level *found = place_level (levels, level);
  if (found == level)
    {
      levels->last = level, levels->count += code < 0;
      levels->free += room, levels->room -= room;
    }
  return found->code;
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
    return intern (run, levels, text.start, text_size (text), -1);

  uint8_t *normal = u8_normalize (UNINORM_NFC, (const uint8_t *)text.start,
                                  text_size (text), NULL, &size);
  if (!normal)
    return run_refuse_memory (run, text_size (text)), -1;
  int64_t code = intern (run, levels, normal, size, -1);
  free (normal);
  return code < 0 ? -1
                  : intern (run, levels, text.start, text_size (text), code);
}
