/* The cache of native code on disk, and the compiler that fills it.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_NATIVE_CACHE_H
#define MORPH_NATIVE_CACHE_H

#include "generate/text.h"

enum
{
  REASON_SIZE = 160,
  ENTRY_NAME_SIZE = 24
};

/* All that decides a piece of native code.  */
struct cache_key
{
  struct text compiler; /* Its file.  */
  /* A comment that tells the compiler, its flags and the library's version,
     and then the whole source.  */
  struct text text;
  char name[ENTRY_NAME_SIZE];
};

/* A run of the compiler, whose files in the cache begin with STEM.  */
struct build
{
  char stem[ENTRY_NAME_SIZE];
  double start;
};

/* Each of these that returns false writes why to REASON.  */

/* Fill KEY for SOURCE.  It must be released even after a failure.  */
bool cache_key_init (struct cache_key *key, const struct text *source,
                     char *reason);
void cache_key_release (struct cache_key *key);

/* Return the library of KEY, for dlsym, or null unless the cache has it whole.
 */
void *cache_load (const struct cache_key *key);

/* Start the compiler, which goes on even if this process ends.  */
bool cache_start (struct build *build, const struct cache_key *key,
                  char *reason);

/* Whether BUILD has ended.  If so, REASON is set for the case of a failure.  */
bool cache_has_ended (const struct build *build, char *reason);

#endif
