/* A block of queries at work, in the forward kernel or the backward one.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_ATTENTION_WORKER_H
#define MORPH_CPU_ATTENTION_WORKER_H

#include "cpu/attention/block.h"

/* The parts of a worker's workspace.  */
enum part
{
  PART_QUERIES,
  PART_SCORES,
  PART_STATE,
  PART_KEYS,
  PART_VALUES,
  PART_MASK,
  PART_UNCONVERTED, /* Any of the others, in the dtype of its operand.  */
  PART_COUNT
};

/* A block at work.  */
struct worker
{
  const struct cpu_call *call;
  const struct attention_plan *plan;
  char *parts[PART_COUNT];
  struct attention_block block;
  /* The row-major position of its first member among the result's matrices. */
  int64_t batch;
  int64_t members, first_query, queries;
};

/* Set WORKER to block number INDEX of CALL, whose state is an attention_plan,
   and whose first output has a matrix for each position in the batch.  */
void attention_start_worker (struct worker *worker, const struct cpu_call *call,
                             char *workspace, int64_t index);

/* The address of a ROW of the worker's first matrix in operand INDEX.  */
void *attention_row (const struct worker *worker, int index, int64_t row);

/* Fill TO, which has the block's rows and WIDTH columns, with the worker's rows
   of operand INDEX, converted, and then with zeros.  */
void attention_stage_rows (const struct worker *worker, struct strided to,
                           int index, int64_t width);

/* How many keys the worker's query number QUERY sees; it may be negative.  */
int64_t attention_keys_seen (const struct worker *worker, int64_t query);

typedef void (*tile_visitor) (const struct attention_block *block,
                              const struct attention_tile *tile);

/* Call VISIT on BLOCK and each tile of the keys from FIRST below END, but for
   those that a causal attention hides from all the worker's queries.  */
void attention_visit_keys (const struct worker *worker, int64_t first,
                           int64_t end, tile_visitor visit,
                           const struct attention_block *block);

#endif
