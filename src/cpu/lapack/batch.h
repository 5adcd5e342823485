/* A batch of problems, and moving one between the kernel's operands and the
   memory in which a routine works.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_LAPACK_BATCH_H
#define MORPH_CPU_LAPACK_BATCH_H

#include "cpu/kernel.h"
#include "cpu/lapack/routine.h"
#include "cpu/tiles/tiles.h"

/* One problem's part of an operand.  A vector is a column.  */
struct matrix
{
  int64_t rows, columns, row_stride, column_stride;
  int64_t element_size;
  tile_copy_function copy;
};

/* What depends only on the kernel.  */
struct batch
{
  const struct routine *routine;
  struct problem model; /* Without memory.  */
  int rank;             /* The leading axes, which all operands share.  */
  int64_t count;
  bool lenient; /* A problem that fails gives NaN, and no error.  */
  struct matrix matrices[2 + MAX_RESULTS]; /* For each operand.  */
  int64_t room;                            /* The bytes for one problem.  */
  double effort; /* For one problem: about 20 ps a unit.  */
};

/* Fill BATCH for KERNEL, or return false if it is too large for LAPACK.  */
bool batch_describe (struct batch *batch, const struct routine *routine,
                     const struct morph_kernel *kernel);

/* Return a problem whose arrays lie in the batch's room at MEMORY.  */
struct problem batch_problem (const struct batch *batch,
                              const struct morph_kernel *kernel, char *memory);

/* Copy the inputs of problem number INDEX into P, and check them; or copy its
   results out.  Only the run's own thread may say POLLS, outside any task.  */
enum outcome batch_load (const struct cpu_call *call, int64_t index,
                         const struct problem *p, bool polls);
void batch_store (const struct cpu_call *call, int64_t index,
                  const struct problem *p, bool polls);

/* Return OUTCOME; but if the batch is lenient, make the results of a P that has
   failed NaN, and return SOLVED.  */
enum outcome batch_excuse (const struct cpu_call *call, const struct problem *p,
                           enum outcome outcome);

#endif
