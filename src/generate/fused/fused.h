/* Fused programs as generated source.

   The source depends on the instructions, on how the work is divided, and on
   which strides are 0 or 1.  Extents, other strides, offsets and scalars are
   arguments, so one build serves many shapes.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GENERATE_FUSED_FUSED_H
#define MORPH_GENERATE_FUSED_FUSED_H

#include "core/dtype.h"
#include "core/layout.h"
#include "generate/types.h"

/* How points are given to work-items.  Neighbours go along the last loop.  */
enum fused_form
{
  FORM_FLAT,   /* In row-major order.  */
  FORM_LINES,  /* Likewise, but a group stays within the last loop.  */
  FORM_TILES,  /* A group has a square of the last two loops, and transposes
                  in local memory what lies along the first of them.  */
  FORM_SERIAL, /* The points of one serial iteration at a time.  */
  FORM_ROWS    /* Some work-items share a segment of a row.  */
};

/* The program's loops, sorted and merged, without those of extent 1.  The OUTER
   ones come first, and then the inner: those that are reduced or serial.  */
struct geometry
{
  enum fused_form form;
  int outer, rank;
  int64_t extents[MORPH_MAX_LOOPS];
  /* For each, the program's loop whose strides it has.  */
  int loops[MORPH_MAX_LOOPS];
  /* The products of the outer extents, and of the inner.  */
  int64_t rows, length;
  bool narrow;    /* Counters and offsets fit in 32 bits.  */
  int64_t groups; /* For each segment or serial iteration.  */
  /* The points whose loads a work-item starts before it uses any.  With only
     one, a GPU has too few loads under way to keep its memory busy.  */
  int batch;

  /* For rows.  LANES work-items share one, and are neighbours unless it lies
     ACROSS memory.  Long rows are cut into SEGMENTS, whose states are merged by
     later launches.  A RESIDENT row is one batch for each lane, which keeps
     its values from pass to pass.  */
  int lanes;
  bool across, resident;
  int64_t segments, segment_length;
};

void geometry_plan (struct geometry *geometry, const struct target *target,
                    const struct morph_kernel *kernel);

/* Whether one source serves both A and B, if the strides allow.  */
bool geometry_is_like (const struct geometry *a, const struct geometry *b);

/* Whether OPERAND gains by being transposed in a tile.  */
bool geometry_crosses (const struct geometry *geometry,
                       const struct morph_layout *operand);

/* What a run passes to the kernel `fused': its OPERANDS' pointers; their
   offsets, the SCALARS and the NUMBERS; and then what gpu/fused.c adds.

   A CROWDED program has too many for the device.  All but the pointers then
   come in a table, and all operands after the first POINTERS, which are only
   loaded, are copied to one block.  */
struct fused
{
  struct geometry geometry;
  /* PASSES reduce a row; it ENDS_IN_PASS if one more stores elements.  */
  int passes, reductions;
  bool ends_in_pass;
  bool can_fail, crowded;
  int operand_count, pointers, scalar_count, number_count;
  /* The instruction that names each operand or scalar.  */
  int64_t *operands, *scalars, *numbers;
  /* For each operand and loop, its stride if that is -1, 0 or 1; else 2.  */
  int64_t *steps;
  int64_t room[];
};

enum
{
  /* The size of any_state, in generate/library/reducers.cl.  */
  STATE_SIZE = 48
};

/* What a fault's second value says; the first is the instruction.  */
enum fused_fault
{
  FAULT_DIVISION,
  FAULT_POWER
};

/* Write the SOURCE of KERNEL's program, or decline it.  *STATE is set to its
   struct fused, from malloc.  */
enum morph_answer fused_write (const struct target *target,
                               const struct morph_kernel *kernel,
                               struct text *source, void **state);

/* Return the like of MODEL for KERNEL's present sizes, in RUN's memory; or null
   if MODEL's source does not serve those.  */
const struct fused *fused_resize (const struct fused *model,
                                  const struct target *target,
                                  const struct morph_kernel *kernel,
                                  struct morph_run *run);

#endif
