/* A batch of matrix products, divided among the threads.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_CONTRACT_CONTRACTION_H
#define MORPH_CPU_CONTRACT_CONTRACTION_H

#include "cpu/contract/decoding.h"
#include "cpu/kernel.h"

/* Who multiplies.  The numbers are shared with (morph primitives contract).  */
enum engine
{
  ENGINE_OWN,     /* Never OpenBLAS.  */
  ENGINE_FASTEST, /* OpenBLAS where it is expected to be no slower.  */
  ENGINE_OPENBLAS /* OpenBLAS wherever it can read the factors.  */
};

/* How the work is divided into tasks.  Outside BLAS this does not depend on the
   number of threads, so neither does any bit of a result.  */
struct tiling
{
  /* The most matrices, rows, columns and terms of one task.  */
  int64_t matrices, rows, columns, depth;
  int64_t row_tiles, column_tiles;
  /* The tasks that cover the result, and the slabs of terms.  */
  int64_t tiles, slabs;
  /* How many slabs are summed at once, apart from each other, to be added up in
     a wider type; or 0 if each in turn is added to the result.  */
  int64_t partials;
  size_t workspace; /* For each worker.  */
  /* A result that is streamed out is computed so many matrices and rows at a
     time, at offset STAGE in the workspace.  They are 0 if it does not pay.  */
  int64_t stage_matrices, stage_rows;
  size_t stage;
};

/* The results lie one after another.  No extent is 0, but perhaps K.  */
struct contraction
{
  struct method method;
  struct gemm product; /* Of one matrix, without its addresses.  */
  int rank;            /* Of the batch.  */
  int64_t shape[MORPH_MAX_RANK];
  int64_t a_strides[MORPH_MAX_RANK], b_strides[MORPH_MAX_RANK];
  /* Set by contraction_plan.  */
  int64_t matrices;
  struct tiling tiling;
};

/* Choose the library and the tasks for CONTRACTION.  */
void contraction_plan (struct contraction *contraction, enum engine engine);

/* A contraction of two vectors, with up to this many terms, needs no plan.  */
enum
{
  LONGEST_DOT = 16384
};

/* The function that does the contraction KERNEL if it is that short, or null
   if it is not of two vectors of the result's dtype.  */
dot_function contraction_dot (const struct morph_kernel *kernel);

/* The memory of one run.  C starts at position FIRST of the output on which
   EPILOGUE, unless null, is run.  */
struct contraction_data
{
  const void *a, *b;
  /* Instead of those, if the method decodes.  */
  struct factor factors[2];
  void *c;
  bool is_cold; /* C is worth streaming.  */
  struct attached *epilogue;
  int64_t first;
};

/* The most workers that contraction_run uses.  */
static inline int
contraction_workers (const struct contraction *contraction,
                     const struct morph_run *run)
{
  const struct tiling *tiling = &contraction->tiling;
  return parallel_workers (run, tiling->tiles * max64 (tiling->partials, 1));
}

enum morph_answer contraction_run (const struct contraction *contraction,
                                   const struct contraction_data *data,
                                   struct morph_run *run);

#endif
