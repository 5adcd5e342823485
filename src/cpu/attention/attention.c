/* The kernel "attention", which divides its work into tasks.

   Its inputs are those of enum attention_input.  All but the scale have the
   result's rank, and broadcast along their axes of extent 1.  Its one integer
   says whether it is causal.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/attention/block.h"

#include <stdlib.h>

enum
{
  /* A multiple of any vector's lanes, and of the rows of a panel product.  */
  TILE_KEYS = 96,
  /* Wide keys come in shorter tiles, of about this many elements.  */
  TILE_ELEMENTS = 1 << 16,
  /* Bounds on the keys and values of a span, in elements.  The greater keeps a
     task short enough to interrupt.  */
  LEAST_SPAN = 1 << 16,
  GREATEST_SPAN = 1 << 20,
  /* Spans are merged in f64, but each is summed in its own dtype: a tile at a
     time for many queries, and in shorter strips for a few.  */
  GREATEST_KEYS_ACROSS = 1 << 14,
  GREATEST_KEYS_ALONG = 1 << 11,
  /* What it costs to add up a vector's lanes, in operations on vectors.  */
  INNER_PRODUCT_COST = 8,
  /* Keys are split to make this many tasks, whatever the number of threads. */
  WANTED_TASKS = 32,
  /* Small blocks are done together, up to this many multiplications.  */
  TASK_WORK = 1 << 19,
  /* What a block costs apart from its arithmetic, in multiplications.  */
  BLOCK_WORK = 1 << 13,
  /* What it costs to fetch an element of a key or a value, likewise.  */
  ELEMENT_WORK = 8,
  /* The bytes of states that may wait to be merged.  */
  WAITING_BYTES = 1 << 20
};

static void
choose_blocks (struct attention_plan *plan, int64_t matrices)
{
  int lanes = plan->steps->lanes;

  plan->query_blocks = ceiling_quotient (plan->queries, BLOCK_ROWS);
  plan->block_queries = min64 (plan->queries, BLOCK_ROWS);
  /* Even blocks waste fewer lanes than full ones and a short last one.  */
  if (plan->query_blocks > 1)
    plan->block_queries = round_up (
        ceiling_quotient (plan->queries, plan->query_blocks), lanes);
  plan->block_members
      = plan->query_blocks > 1
            ? 1
            : min64 (plan->members, BLOCK_ROWS / plan->block_queries);
  plan->member_blocks = ceiling_quotient (plan->members, plan->block_members);
  plan->blocks
      = matrices / plan->members * plan->member_blocks * plan->query_blocks;

  int64_t rows = plan->block_members * plan->block_queries;
  int64_t widths = plan->width + plan->value_width;
  plan->across = rows * (widths / lanes + INNER_PRODUCT_COST) > widths;
  plan->rows = plan->across ? round_up (rows, lanes) : rows;
  plan->state_size = plan->rows * (plan->value_width + 2);
}

static void
choose_spans (struct attention_plan *plan)
{
  int64_t keys = max64 (plan->keys, 1);
  int64_t widths = plan->width + plan->value_width;

  plan->tile_keys = round_up (
      min64 (min64 (keys, TILE_KEYS), ceiling_quotient (TILE_ELEMENTS, widths)),
      plan->steps->lanes);

  int64_t span = keys / ceiling_quotient (WANTED_TASKS, plan->blocks);
  span = max64 (span, LEAST_SPAN / widths);
  span = min64 (span, GREATEST_SPAN / widths);
  span
      = min64 (span, plan->across ? GREATEST_KEYS_ACROSS : GREATEST_KEYS_ALONG);
  plan->span_keys = round_up (max64 (span, 1), plan->tile_keys);
  plan->spans = ceiling_quotient (keys, plan->span_keys);

  int64_t work
      = (plan->rows + ELEMENT_WORK) * widths * min64 (keys, plan->span_keys);
  plan->blocks_a_task = ceiling_quotient (TASK_WORK, work + BLOCK_WORK);
}

static enum morph_answer
prepare_attention (const struct morph_kernel *kernel, void **state,
                   struct morph_run *run)
{
  const struct morph_layout *keys = &kernel->layouts[INPUT_KEYS];
  const struct morph_layout *values = &kernel->layouts[INPUT_VALUES];
  const struct morph_layout *result = &kernel->layouts[kernel->input_count];
  int batch_rank = result->rank - 2;
  struct attention_plan *plan = cpu_allocate_state (sizeof *plan, run);

  if (!plan)
    return MORPH_REFUSED;
  bool grouped = batch_rank > 0 && keys->shape[batch_rank - 1] == 1
                 && values->shape[batch_rank - 1] == 1;
  *plan = (struct attention_plan){
    .steps = result->dtype == MORPH_f64 ? SELECT_VARIANT (attention_f64)
                                        : SELECT_VARIANT (attention_f32),
    .real = result->dtype == MORPH_f64 ? MORPH_f64 : MORPH_f32,
    .narrow = dtype_table[result->dtype].kind == KIND_HALF,
    .causal = kernel->integers[0] != 0,
    .masked = kernel->input_count > INPUT_MASK,
    .queries = result->shape[batch_rank],
    .keys = keys->shape[batch_rank],
    .width = keys->shape[batch_rank + 1],
    .value_width = result->shape[batch_rank + 1],
    .members = grouped ? result->shape[batch_rank - 1] : 1,
  };
  plan->gemm = gemm_kernels_for (plan->real);
  if (extents_product (result->shape, result->rank) > 0)
    {
      choose_blocks (plan, extents_product (result->shape, batch_rank));
      choose_spans (plan);
    }
  *state = plan;
  return MORPH_DONE;
}

struct attention_job
{
  const struct cpu_call *call;
  const struct attention_plan *plan;
  char *workspaces;
  size_t workspace_size;
  /* Where keys are split: the states of the spans, from block number FIRST. */
  char *states;
  size_t state_bytes;
  int64_t first;
};

static void
blocks_task (void *data, int64_t index, int worker)
{
  const struct attention_job *job = data;
  int64_t first = index * job->plan->blocks_a_task;
  int64_t end = min64 (first + job->plan->blocks_a_task, job->plan->blocks);

  for (int64_t block = first; block < end; block++)
    attention_run_span (job->call,
                        job->workspaces + worker * job->workspace_size, block,
                        0, NULL);
}

static void
span_task (void *data, int64_t index, int worker)
{
  const struct attention_job *job = data;

  attention_run_span (job->call, job->workspaces + worker * job->workspace_size,
                      job->first + index / job->plan->spans,
                      index % job->plan->spans,
                      job->states + index * job->state_bytes);
}

static void
merge_task (void *data, int64_t index, int worker)
{
  const struct attention_job *job = data;

  attention_merge_spans (
      job->call, job->workspaces + worker * job->workspace_size,
      job->first + index,
      job->states + index * job->plan->spans * job->state_bytes);
}

/* Run the blocks in waves, so that few states wait to be merged.  */
static enum morph_answer
run_in_spans (struct attention_job *job)
{
  const struct attention_plan *plan = job->plan;
  struct morph_run *run = job->call->run;
  size_t block_bytes;

  job->state_bytes = plan->state_size * dtype_size (plan->real);
  if (__builtin_mul_overflow (job->state_bytes, plan->spans, &block_bytes))
    return run_refuse_memory (run, SIZE_MAX);
  int64_t wave = max64 ((int64_t)(WAITING_BYTES / block_bytes),
                        ceiling_quotient (run->threads, plan->spans));
  wave = min64 (wave, plan->blocks);
  job->states = morph_run_allocate (run, wave * block_bytes);
  if (!job->states)
    return MORPH_REFUSED;

  for (job->first = 0; job->first < plan->blocks; job->first += wave)
    {
      int64_t count = min64 (wave, plan->blocks - job->first);
      if (parallel_for (run, count * plan->spans, span_task, job) != MORPH_DONE
          || parallel_for (run, count, merge_task, job) != MORPH_DONE)
        return MORPH_REFUSED;
    }
  return MORPH_DONE;
}

static enum morph_answer
run_attention (const struct cpu_call *call)
{
  const struct attention_plan *plan = call->state;
  int64_t tasks = ceiling_quotient (plan->blocks, plan->blocks_a_task);
  int workers
      = parallel_workers (call->run, plan->spans > 1 ? MAX_THREADS : tasks);
  struct attention_job job = {
    .call = call,
    .plan = plan,
    .workspace_size = attention_workspace_size (plan),
  };

  job.workspaces = morph_run_allocate (call->run, workers * job.workspace_size);
  if (!job.workspaces)
    return MORPH_REFUSED;
  return plan->spans > 1 ? run_in_spans (&job)
                         : parallel_for (call->run, tasks, blocks_task, &job);
}

CPU_KERNEL (attention, .name = "attention", .prepare = prepare_attention,
            .run = run_attention)
