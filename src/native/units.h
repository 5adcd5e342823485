/* Units of native code.  All kernels and loops that have the same source share
   one, and the time for which they are interpreted is its heat.  A unit is
   looked for in the cache when it is made, and compiled once it is hot.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_NATIVE_UNITS_H
#define MORPH_NATIVE_UNITS_H

#include <stdatomic.h>

#include "core/run.h"
#include "generate/text.h"

enum
{
  /* The nanoseconds of interpreting that repay writing a source, and looking in
     the cache.  */
  WARM_NANOSECONDS = 2000000
};

struct unit;

/* Return a reference to the unit of SOURCE, which is released; or null if
   memory has run out.  */
struct unit *unit_for (struct text *source);

/* Nothing may be running its code any more.  */
void unit_release (struct unit *unit);

/* Add NANOSECONDS to *HEAT, and return the sum.  */
static inline int64_t
warm_by (_Atomic int64_t *heat, int64_t nanoseconds)
{
  return atomic_fetch_add (heat, nanoseconds) + nanoseconds;
}

/* Add NANOSECONDS to UNIT's heat, and return its function `entry' if that is
   ready.  If RUN waits for native code, this polls, and so may not return.  */
void *unit_heat (struct unit *unit, int64_t nanoseconds, struct morph_run *run);

/* Whether UNIT will never be ready.  */
bool unit_has_failed (const struct unit *unit);

/* Null if UNIT is ready, or else why it is not; UNIT may be null.  */
const char *unit_excuse (const struct unit *unit);

#endif
