/* Writing a fused program's sections as loops of C.

   The code follows the interpreter's actions, tile for tile, and calls its
   reducers, so it gives the same bits.  All formulas between two calls share
   one nest of loops, which the compiler vectorizes.

   It expects these variables: nA, the tile's extent along axis A; pK, the
   address of the tile's first element in operand K, or xK, its offset, for an
   index; constantI, the value of the constant instruction I; f, the functions;
   w, the workspace; and states, seen and column_tile, as in struct machine.  An
   action that fails does FAIL (instruction, reason). SPDX-License-Identifier:
   LGPL-3.0-or-later  */

#ifndef MORPH_GENERATE_HOST_NEST_H
#define MORPH_GENERATE_HOST_NEST_H

#include "cpu/fused/fused.h"
#include "exec/plan.h"
#include "generate/host/formulas.h"
#include "generate/text.h"

/* The source of one unit, and what its code must be given.  It starts cleared.
 */
struct host_source
{
  struct text head, body; /* The formulas, and what uses them.  */
  void **functions;
  int function_count;
  size_t workspace;
};

/* The place of FUNCTION among those of SOURCE, where it is added if need be. */
int source_function (struct host_source *source, void *function);

/* Join SOURCE's texts into WHOLE, and release them.  */
void source_finish (struct host_source *source, struct text *whole);

/* Write NUMBER, with the variable slotK for slot K.  */
void write_number (struct text *text, struct plan_number number);

/* What is known of one action.  */
struct role
{
  enum
  {
    ROLE_LEAF,  /* It is read again wherever it is needed.  */
    ROLE_ALIAS, /* It has the value of SAME.  */
    ROLE_FORMULA,
    ROLE_CALL,
    ROLE_SINK
  } kind;
  int same, section;
  const struct formula *formula;
  bool uniform; /* It has one value throughout.  */
  bool kept;    /* Its array has all tiles of the rows.  */
  /* The nest of its section that computes it, or the first after its call.  */
  int level;
  int64_t array;     /* Where its values are in the workspace, or -1.  */
  int64_t staged[3]; /* Likewise, copies of its arguments.  */
  int mark, depth;
};

/* The loops that a program is written for.  */
struct nest
{
  const struct morph_kernel *kernel;
  const struct fused *fused;
  bool has_tiles; /* They are those of FUSED's geometry.  */
  /* The axes from FIRST have loops, and those below PARALLEL run in order.  */
  int rank, first, parallel;
  int rows_first, rows_end;
  bool is_single[MORPH_MAX_LOOPS]; /* The tile's extent is always 1.  */
  /* For each layout, RANK of them.  */
  struct plan_number *strides;
  int64_t rows, points; /* The most in a tile.  */
  bool streams;         /* Stores may bypass the cache.  */
  /* Set by nest_schedule.  */
  struct role *roles;
  int formulas,
      passes; /* Those fill an array for one of the library's calls. */
  size_t workspace;
  int marks;
};

/* Set NEST's loops to those of FUSED's tiles.  False if memory runs out.  */
bool nest_of_tiles (struct nest *nest, const struct morph_kernel *kernel,
                    const struct fused *fused);

/* Decide where each action of NEST is done.  Returns null, or why it cannot be
   written.  */
const char *nest_schedule (struct nest *nest);

void nest_release (struct nest *nest);

static inline struct plan_number
nest_stride (const struct nest *nest, int operand, int axis)
{
  return nest->strides[operand * nest->rank + axis];
}

static inline bool
is_number (struct plan_number number, int64_t value)
{
  return number.slot < 0 && number.value == value;
}

/* The action that has the value of action I's argument K.  */
static inline int
nest_argument (const struct nest *nest, int i, int k)
{
  return nest->roles[nest->fused->actions[i].arguments[k]].same;
}

/* Whether the call or accumulation I reads its argument K in the operand.  */
bool reads_in_place (const struct nest *nest, int i, int k);

void write_section (struct host_source *source, struct nest *nest, int section);

/* Write the sections_function `entry' for the whole of NEST.  */
void write_sections (struct host_source *source, struct nest *nest);

#endif
