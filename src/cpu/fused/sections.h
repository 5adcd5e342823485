/* What the machine gives the native code of a fused program.  That includes
   this text too.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_FUSED_SECTIONS_H
#define MORPH_CPU_FUSED_SECTIONS_H

#include <stdint.h>

/* The fields are as in struct cpu_call and struct machine.  */
struct tile_frame
{
  const struct morph_binding *bindings;
  const struct morph_scalar *scalars;
  void *const *functions;
  const int64_t *index, *extent;
  char *workspace, *states;
  int64_t seen, column_tile;
  int instruction; /* Set to the one that fails.  */
};

/* Perform SECTION for one TILE.  Returns null, or why it has failed.  */
typedef const char *(*sections_function) (int section, struct tile_frame *tile);

#endif
