/* Attention for one block of queries: where its operands lie, and how they are
   brought to the arithmetic.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_ATTENTION_BLOCK_H
#define MORPH_CPU_ATTENTION_BLOCK_H

#include "cpu/attention/softmax.h"
#include "cpu/kernel.h"

/* The kernel's inputs.  The mask is optional.  */
enum attention_input
{
  INPUT_QUERIES,
  INPUT_KEYS,
  INPUT_VALUES,
  INPUT_SCALE,
  INPUT_MASK
};

/* How a kernel's work is divided, which depends on its shapes alone.

   Matrices of queries that are neighbours along the last batch axis and have
   the same keys and values are the members of a group.  Short ones share a
   block, so that the keys are read once for all of them.  */
struct attention_plan
{
  const struct attention_steps *steps;
  const struct gemm_kernels *gemm;
  enum morph_dtype real; /* The dtype of the arithmetic.  */
  bool narrow;           /* Whether the operands are f16 or bf16.  */
  bool causal, masked, across;
  int64_t queries, keys, width, value_width, members;

  int64_t block_queries, block_members, tile_keys;
  int64_t query_blocks, member_blocks, blocks;
  /* A block's keys are divided into spans, which are merged afterwards.  */
  int64_t span_keys, spans;
  int64_t blocks_a_task;

  /* The most rows of a block, with padding, and the elements of its state.  */
  int64_t rows, state_size;
};

/* The bytes of workspace that a worker needs, a multiple of 64.  */
size_t attention_workspace_size (const struct attention_plan *plan);

/* Run block number INDEX over its span number SPAN.  Leave its state in STATE,
   or if that is null, write its part of the result.  */
void attention_run_span (const struct cpu_call *call, void *workspace,
                         int64_t index, int64_t span, void *state);

/* Write the result of block number INDEX, from the STATES of its spans.  */
void attention_merge_spans (const struct cpu_call *call, void *workspace,
                            int64_t index, void *states);

#endif
