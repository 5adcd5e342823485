/* The source of a loop's native code.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GUILE_CONTROL_SOURCE_H
#define MORPH_GUILE_CONTROL_SOURCE_H

#include "generate/host/nest.h"
#include "guile/control/execution.h"

enum
{
  /* Further ones are left to the interpreter.  */
  MOST_BLOCKS = 64,
  MOST_VARIANTS = 64
};

/* The code has the plans that its blocks have so far, which it knows by their
   place among VARIANTS.  The loop's own plans keep them alive.  */
struct loop_source
{
  struct host_source source;
  int room_count, variant_count;
  struct written_variant
  {
    SCM nested, variant;
    int value_count;
  } variants[MOST_VARIANTS];
};

/* Write the loop STEP into LOOP, which is cleared, as the loop_entry `entry'.
 */
void write_loop (struct loop_source *loop, const struct plan_step *step);

#endif
