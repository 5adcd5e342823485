/* The state of writing one program's source.  In it, instruction K's value is
   vK, its pointer pK and its offset oK; loop J's counter is iJ, and
   its extent nJ.  A batch's points are numbered by u.  Counters have the type
   `integer', or unsigned, `natural'. SPDX-License-Identifier: LGPL-3.0-or-later
 */

#ifndef MORPH_GENERATE_FUSED_WRITER_H
#define MORPH_GENERATE_FUSED_WRITER_H

#include "generate/fused/fused.h"

/* What is known of one instruction.  */
struct fact
{
  bool elemental; /* It varies along a row.  */
  int stage;      /* The passes over a row that must precede it.  */
  bool needed;    /* By the map, or the pass, that is being written.  */
  bool held;      /* Its values for the batch are in the array hK.  */
  int numbers;    /* Where its strides start among the numbers.  */
};

struct writer
{
  const struct target *target;
  const struct morph_kernel *kernel;
  const struct morph_instruction *instructions;
  int length;
  struct fact *facts;
  struct fused *fused;
  struct text body;
};

/* Whether a stride is written into the source, rather than passed.  */
static inline bool
is_literal_stride (int64_t stride)
{
  return stride == 0 || stride == 1;
}

/* The stride of instruction K's operand along loop number AXIS.  */
static inline int64_t
stride_of (const struct writer *w, int k, int axis)
{
  return w->kernel->layouts[w->instructions[k].detail]
      .strides[w->fused->geometry.loops[axis]];
}

/* Write instruction K's offset at the present counters.  */
void write_offset (struct writer *w, int k);

/* Write instruction K, unless it is a constant or a reduction.  It stores, or
   reports a fault, only if the expression LIVE is true.  */
void write_instruction (struct writer *w, int k, const char *live);

/* Declare the counters of the loops from FIRST below END, given the variable
   POSITION, their row-major position.  */
void write_counters (struct writer *w, int first, int end,
                     const char *position);

/* Writes the counters of the batch's point u, and then "if (...) {" for one
   that exists.  */
typedef void (*point_finder) (struct writer *w);

/* Open and close a loop over the points of a batch that exist.  */
void open_batch (struct writer *w, point_finder find);
void close_batch (struct writer *w);

/* Declare the array hK.  */
void declare_held (struct writer *w, int k);

/* Start the batch's loads that are needed, and mark them as held.  */
void hold_loads (struct writer *w, point_finder find);

/* Write the body of the kernel, for rows or for any other form.  */
void write_rows (struct writer *w);
void write_map (struct writer *w);

#endif
