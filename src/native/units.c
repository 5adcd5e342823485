/* Units of native code.  No thread waits for the compiler: whoever interprets a
   unit looks now and then whether it has ended.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "native/units.h"

#include "native/cache.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum
{
  /* The compiler takes 0.1 s or more.  It is started for a unit that has this
     much heat, once all units together have that much.  */
  HOT_NANOSECONDS = 40000000,
  BUSY_NANOSECONDS = 200000000,
  /* The heat from one look at the compiler to the next.  */
  LOOK_NANOSECONDS = 1000000,
  BUCKETS = 256
};

enum stage
{
  STAGE_COLD,
  STAGE_BUILDING,
  STAGE_BUILT, /* It has yet to be loaded.  */
  STAGE_READY,
  STAGE_FAILED
};

struct unit
{
  struct text source;
  struct unit *next;
  int references;
  _Atomic (enum stage) stage;
  _Atomic int64_t heat;
  void *library, *entry;
  char reason[REASON_SIZE];
};

static struct
{
  pthread_mutex_t lock;
  struct unit *buckets[BUCKETS];
  _Atomic int64_t heat;
  /* One compiler runs at a time.  Its unit may have been released.  */
  bool is_building;
  struct build build;
  struct unit *building;
} units = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void
lock (void)
{
  pthread_mutex_lock (&units.lock);
}

static void
unlock (void)
{
  pthread_mutex_unlock (&units.lock);
}

/* A forked child finds a build's files just as its parent does.  */
__attribute__ ((constructor)) static void
units_init (void)
{
  pthread_atfork (lock, unlock, unlock);
}

/* Load UNIT from the cache.  If it is not there, have it compiled with START,
   and otherwise let it go to the stage OTHERWISE.  */
static void
load (struct unit *unit, bool start, enum stage otherwise)
{
  struct cache_key key;

  if (!cache_key_init (&key, &unit->source, unit->reason))
    unit->stage = STAGE_FAILED;
  else if ((unit->library = cache_load (&key))
           && (unit->entry = dlsym (unit->library, "entry")))
    unit->stage = STAGE_READY;
  else if (start && cache_start (&units.build, &key, unit->reason))
    {
      units.is_building = true;
      units.building = unit;
      unit->stage = STAGE_BUILDING;
    }
  else
    unit->stage = otherwise;
  cache_key_release (&key);
}

/* The link to the unit of SOURCE, or else the null at the end of its bucket. */
static struct unit **
find (const struct text *source)
{
  struct unit **link = &units.buckets[text_hash (source) % BUCKETS];

  while (*link && strcmp ((*link)->source.data, source->data) != 0)
    link = &(*link)->next;
  return link;
}

struct unit *
unit_for (struct text *source)
{
  struct unit *unit = NULL;

  if (!source->failed)
    {
      lock ();
      struct unit **link = find (source);
      if (!*link && (*link = calloc (1, sizeof **link)))
        {
          (*link)->source = *source;
          *source = (struct text){ 0 };
          load (*link, false, STAGE_COLD);
        }
      if ((unit = *link))
        unit->references++;
      unlock ();
    }
  text_release (source);
  return unit;
}

void
unit_release (struct unit *unit)
{
  if (!unit)
    return;
  lock ();
  if (--unit->references == 0)
    {
      *find (&unit->source) = unit->next;
      if (units.building == unit)
        units.building = NULL;
      if (unit->library)
        dlclose (unit->library);
      text_release (&unit->source);
      free (unit);
    }
  unlock ();
}

/* Take UNIT, which is hot, as far as it can go without waiting.  */
static void
advance (struct unit *unit)
{
  char reason[REASON_SIZE];

  lock ();
  if (units.is_building && cache_has_ended (&units.build, reason))
    {
      if (units.building)
        {
          memcpy (units.building->reason, reason, sizeof reason);
          units.building->stage = STAGE_BUILT;
        }
      units.is_building = false;
      units.building = NULL;
    }
  if (unit->stage == STAGE_BUILT
      || (unit->stage == STAGE_COLD && !units.is_building))
    load (unit, unit->stage == STAGE_COLD, STAGE_FAILED);
  unlock ();
}

void *
unit_heat (struct unit *unit, int64_t nanoseconds, struct morph_run *run)
{
  if (unit->stage < STAGE_READY)
    {
      int64_t before = atomic_fetch_add (&unit->heat, nanoseconds);
      int64_t heat = before + nanoseconds;

      if (warm_by (&units.heat, nanoseconds) >= BUSY_NANOSECONDS
          && heat >= HOT_NANOSECONDS
          && heat / LOOK_NANOSECONDS > before / LOOK_NANOSECONDS)
        advance (unit);
    }
  for (int looks = 0; run->native == NATIVE_WAIT && unit->stage < STAGE_READY;
       looks++)
    {
      if (looks > 0)
        usleep (2000);
      morph_run_poll (run);
      advance (unit);
    }
  return unit->stage == STAGE_READY ? unit->entry : NULL;
}

bool
unit_has_failed (const struct unit *unit)
{
  return unit->stage == STAGE_FAILED;
}

const char *
unit_excuse (const struct unit *unit)
{
  switch (unit ? unit->stage : STAGE_COLD)
    {
    case STAGE_COLD:
      return "it is not hot yet";
    case STAGE_READY:
      return NULL;
    case STAGE_FAILED:
      return unit->reason;
    default:
      return "the compiler has been started";
    }
}
