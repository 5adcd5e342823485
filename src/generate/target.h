/* What source is written for: a dialect, and the limits of a device.

   The generator and the files that it includes are written in a part of OpenCL
   C 1.2 that is also C++.  A dialect's prelude defines what its language lacks
   of that, and the words that generate/library/prelude.cl lists.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GENERATE_TARGET_H
#define MORPH_GENERATE_TARGET_H

#include "generate/text.h"

#include <stdint.h>

struct dialect
{
  const char *name;    /* For messages.  */
  const char *prelude; /* A file of generate/dialects.  */
};

extern const struct dialect opencl_dialect, cuda_dialect;

struct target
{
  const struct dialect *dialect;
  bool has_f64;
  /* It is a processor, whose compiler makes vectors of a map's work-items if
     they have one point each.  */
  bool is_processor;
  /* Every work-group has GROUP work-items, which is SIDE squared.  SIDE is a
     power of two, and at most 16.  */
  int group, side;
  /* About how many work-groups keep it busy.  */
  int64_t busy_groups;
  int64_t local_size; /* In bytes.  */
  int most_arguments; /* Of eight bytes each.  */
};

/* The files that a source may include, by their names under src, ending with a
   null name.  build-aux/embed-sources writes the table.  */
extern const struct source_file
{
  const char *name, *text;
} source_files[];

/* Add to WHOLE all that a compiler needs: the preludes, and then SOURCE, with
   the files that they include in their places.  */
void write_whole (struct text *whole, const struct target *target,
                  const struct text *source);

/* Likewise for native code, whose dialect is the host's C.  */
void write_for_host (struct text *whole, const struct text *source);

#endif
