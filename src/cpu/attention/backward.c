/* The kernel "attention-backward".

   Its inputs are the forward kernel's, then the result's cotangent, and the
   baselines of cpu/attention/gradients.h as a column.  Its outputs are dQ, dK
   and dV, in the dtype of the arithmetic.  dQ has the whole batch; the others
   have one shape of batch, and are summed along its axes of extent 1.

   The queries whose terms go to one matrix of dK are a family.  They are cut
   into bands, and the keys into spans.  A first sweep finds the maximum and the
   total of each query, and a second adds up the gradients.  That goes in rounds
   in which no two tasks have the same band or span, so each sum has one order
   whatever the number of threads.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/attention/gradients.h"
#include "cpu/attention/worker.h"
#include "cpu/elementwise/loops.h"

#include <stdlib.h>
#include <string.h>

enum
{
  KEYS_A_TILE = 96,
  TILES_A_SPAN = 4,
  BLOCKS_A_BAND = 4,
  /* Wide rows come in shorter tiles and bands, of about this many elements.  */
  PIECE_ELEMENTS = 1 << 16,
  /* Small pairs of a band and a span are done together, up to this many
     multiplications; each costs PAIR_OVERHEAD more.  */
  LEAST_WORK = 1 << 19,
  PAIR_OVERHEAD = 1 << 13
};

/* The operands that follow the forward kernel's, counted from the outputs.  */
enum
{
  COTANGENTS = -2,
  BASELINES,
  QUERY_SUMS,
  KEY_SUMS,
  VALUE_SUMS
};

struct backward_plan
{
  /* For the second sweep, and for the first, which reads no values.  */
  struct attention_plan full, keys_only;
  const struct gradient_steps *steps;
  int64_t families, family_matrices;
  int64_t band_blocks, matrix_bands, family_bands;
  int64_t pairs_a_task;
};

static void
choose_pieces (struct backward_plan *plan)
{
  struct attention_plan *full = &plan->full;
  int64_t widths = full->width + full->value_width;
  int64_t piece_rows = ceiling_quotient (PIECE_ELEMENTS, widths);

  full->query_blocks = ceiling_quotient (full->queries, BLOCK_ROWS);
  full->rows = round_up (ceiling_quotient (full->queries, full->query_blocks),
                         full->steps->lanes);
  full->block_queries = full->rows;
  full->state_size = full->rows * (full->value_width + 2);
  full->tile_keys = min64 (min64 (full->keys, KEYS_A_TILE), piece_rows);
  full->span_keys = min64 (full->keys, TILES_A_SPAN * full->tile_keys);
  full->spans = ceiling_quotient (full->keys, full->span_keys);

  plan->band_blocks = min64 (min64 (full->query_blocks, BLOCKS_A_BAND),
                             ceiling_quotient (piece_rows, BLOCK_ROWS));
  plan->matrix_bands = ceiling_quotient (full->query_blocks, plan->band_blocks);
  plan->family_bands = plan->family_matrices * plan->matrix_bands;
  plan->pairs_a_task = ceiling_quotient (
      LEAST_WORK, plan->band_blocks * full->rows * full->span_keys * widths
                      + PAIR_OVERHEAD);
  plan->keys_only = *full;
  plan->keys_only.value_width = 0;
}

static enum morph_answer
prepare_backward (const struct morph_kernel *kernel, void **state,
                  struct morph_run *run)
{
  const struct morph_layout *layouts = kernel->layouts + kernel->input_count;
  const struct morph_layout *cotangents = &layouts[COTANGENTS];
  const struct morph_layout *key_sums = &layouts[KEY_SUMS];
  int batch_rank = key_sums->rank - 2;
  bool f64 = key_sums->dtype == MORPH_f64;

  if (extents_product (cotangents->shape, cotangents->rank) == 0)
    return MORPH_DECLINED;
  struct backward_plan *plan = cpu_allocate_state (sizeof *plan, run);
  if (!plan)
    return MORPH_REFUSED;
  plan->full = (struct attention_plan){
    .steps
    = f64 ? SELECT_VARIANT (attention_f64) : SELECT_VARIANT (attention_f32),
    .gemm = gemm_kernels_for (key_sums->dtype),
    .real = key_sums->dtype,
    .narrow = cotangents->dtype != key_sums->dtype,
    .causal = kernel->integers[0] != 0,
    .masked = kernel->input_count + COTANGENTS > INPUT_MASK,
    .across = true,
    .queries = cotangents->shape[batch_rank],
    .keys = key_sums->shape[batch_rank],
    .width = key_sums->shape[batch_rank + 1],
    .value_width = cotangents->shape[batch_rank + 1],
    .members = 1,
    .block_members = 1,
    .member_blocks = 1,
  };
  plan->steps = f64 ? SELECT_VARIANT (attention_backward_f64)
                    : SELECT_VARIANT (attention_backward_f32);
  plan->families = extents_product (key_sums->shape, batch_rank);
  plan->family_matrices
      = extents_product (cotangents->shape, batch_rank) / plan->families;
  choose_pieces (plan);
  *state = plan;
  return MORPH_DONE;
}

/* A band and a span of one family.  */
struct pair
{
  int64_t family, band, span;
};

struct backward_job
{
  const struct backward_plan *plan;
  /* The call, with the attention_plan of this sweep for its state.  */
  struct cpu_call call;
  char *workspaces;
  size_t workspace_size;
  char *statistics; /* For each block, its maxima and then its totals.  */
  /* This round has FAMILY_PAIRS pairs of each family.  */
  bool differentiates;
  int64_t round, family_pairs;
};

/* The row-major position in the batch of a FAMILY's matrix number MEMBER.  */
static int64_t
matrix_number (const struct morph_kernel *kernel, int64_t family,
               int64_t member)
{
  const struct morph_layout *layouts = kernel->layouts + kernel->input_count;
  int64_t number = 0, step = 1;

  for (int axis = layouts[QUERY_SUMS].rank - 3; axis >= 0; axis--)
    {
      int64_t extent = layouts[QUERY_SUMS].shape[axis];
      int64_t *digits = layouts[KEY_SUMS].shape[axis] == 1 ? &member : &family;
      number += *digits % extent * step;
      *digits /= extent;
      step *= extent;
    }
  return number;
}

/* Return where a part of COUNT elements starts, and move *END past it.  */
static size_t
take_part (const struct attention_plan *plan, size_t *end, int64_t count)
{
  size_t start = *end;
  *end += round_up (count, LOOP_PADDING) * dtype_size (plan->real);
  return start;
}

/* Where the parts of a gradient_block lie, after the forward workspace.  */
struct gradient_parts
{
  size_t baselines, cotangents, slopes, query_rows, cotangent_rows, end;
};

static struct gradient_parts
gradient_parts (const struct attention_plan *plan)
{
  struct gradient_parts parts = { .end = attention_workspace_size (plan) };
  int64_t rows = plan->rows;

  parts.baselines = take_part (plan, &parts.end, rows);
  parts.cotangents = take_part (plan, &parts.end, rows * plan->value_width);
  parts.slopes = take_part (plan, &parts.end, rows * plan->tile_keys);
  parts.query_rows = take_part (plan, &parts.end, rows * plan->width);
  parts.cotangent_rows = take_part (plan, &parts.end, rows * plan->value_width);
  return parts;
}

/* Add the terms of WORKER's queries and of the span from key number FIRST.  */
static void
differentiate_block (const struct backward_job *job,
                     const struct worker *worker, char *workspace,
                     int64_t first)
{
  const struct attention_plan *plan = worker->plan;
  struct gradient_parts parts = gradient_parts (plan);
  int outputs = job->call.kernel->input_count;
  struct gradient_block block = {
    .forward = worker->block,
    .queries = worker->queries,
    .scale = cpu_operand (&job->call, INPUT_SCALE),
    .baselines = workspace + parts.baselines,
    .cotangents = { workspace + parts.cotangents, 1, worker->block.rows },
    .slopes = { workspace + parts.slopes, 1, worker->block.rows },
    .query_rows = workspace + parts.query_rows,
    .cotangent_rows = workspace + parts.cotangent_rows,
    .query_sums
    = attention_row (worker, outputs + QUERY_SUMS, worker->first_query),
    .key_sums = attention_row (worker, outputs + KEY_SUMS, 0),
    .value_sums = attention_row (worker, outputs + VALUE_SUMS, 0),
  };

  attention_stage_rows (worker, (struct strided){ block.baselines, 1, 1 },
                        outputs + BASELINES, 1);
  attention_stage_rows (worker, block.cotangents, outputs + COTANGENTS,
                        plan->value_width);
  attention_stage_rows (
      worker, (struct strided){ block.cotangent_rows, plan->value_width, 1 },
      outputs + COTANGENTS, plan->value_width);
  attention_stage_rows (worker,
                        (struct strided){ block.query_rows, plan->width, 1 },
                        INPUT_QUERIES, plan->width);
  attention_visit_keys (worker, first, first + plan->span_keys,
                        job->plan->steps->differentiate, &block.forward);
}

/* Zero COUNT rows of the worker's matrix in an OUTPUT, from number FIRST.  */
static void
clear_rows (const struct worker *worker, int output, int64_t first,
            int64_t count)
{
  int index = worker->call->kernel->input_count + output;
  const struct morph_layout *layout = &worker->call->kernel->layouts[index];
  size_t size
      = count * layout->shape[layout->rank - 1] * dtype_size (layout->dtype);

  if (size > 0)
    memset (attention_row (worker, index, first), 0, size);
}

/* Make ready what the first sweep is the first to reach in WORKER's block and
   the span from key number FIRST.  The block is the FIRST_OF_FAMILY or not.  */
static void
clear_sums (const struct worker *worker, int64_t first, bool first_of_family)
{
  int64_t keys = min64 (worker->plan->span_keys, worker->plan->keys - first);

  if (first == 0)
    clear_rows (worker, QUERY_SUMS, worker->first_query, worker->queries);
  if (first_of_family)
    {
      clear_rows (worker, KEY_SUMS, first, keys);
      clear_rows (worker, VALUE_SUMS, first, keys);
    }
}

/* Do this sweep's work for block number INDEX and a SPAN.  */
static void
run_block (const struct backward_job *job, char *workspace, int64_t index,
           int64_t span, bool first_of_family)
{
  const struct attention_plan *plan = job->call.state;
  size_t row_bytes = plan->rows * dtype_size (plan->real);
  char *statistics = job->statistics + 2 * index * row_bytes;
  int64_t first = span * plan->span_keys;
  bool starts = !job->differentiates && span == 0;
  struct worker worker;

  attention_start_worker (&worker, &job->call, workspace, index);
  if (!job->differentiates)
    clear_sums (&worker, first, first_of_family);
  if (!starts && attention_keys_seen (&worker, worker.queries - 1) <= first)
    return;

  struct attention_block blank = worker.block;
  worker.block.maxima = statistics;
  worker.block.totals = statistics + row_bytes;
  attention_stage_rows (&worker, worker.block.queries, INPUT_QUERIES,
                        plan->width);
  plan->steps->begin (starts ? &worker.block : &blank,
                      cpu_operand (&job->call, INPUT_SCALE));
  if (job->differentiates)
    differentiate_block (job, &worker, workspace, first);
  else
    attention_visit_keys (&worker, first, first + plan->span_keys,
                          plan->steps->absorb, &worker.block);
}

static void
run_pair (const struct backward_job *job, char *workspace, struct pair pair)
{
  const struct backward_plan *plan = job->plan;
  int64_t blocks = plan->full.query_blocks;
  int64_t matrix = matrix_number (job->call.kernel, pair.family,
                                  pair.band / plan->matrix_bands);
  int64_t first = pair.band % plan->matrix_bands * plan->band_blocks;

  for (int64_t i = first; i < min64 (first + plan->band_blocks, blocks); i++)
    run_block (job, workspace, matrix * blocks + i, pair.span,
               pair.band == 0 && i == 0);
}

/* Pair number INDEX of this round.  In the first sweep, each band takes the
   round's span.  In the second, bands or spans, whichever are more, rotate past
   the others.  */
static struct pair
find_pair (const struct backward_job *job, int64_t index)
{
  int64_t bands = job->plan->family_bands, spans = job->plan->full.spans;
  int64_t family = index / job->family_pairs, i = index % job->family_pairs;

  if (!job->differentiates)
    return (struct pair){ family, i, job->round };
  return bands <= spans ? (struct pair){ family, i, (i + job->round) % spans }
                        : (struct pair){ family, (i + job->round) % bands, i };
}

static void
pairs_task (void *data, int64_t index, int worker)
{
  const struct backward_job *job = data;
  int64_t first = index * job->plan->pairs_a_task;
  int64_t end = min64 (first + job->plan->pairs_a_task,
                       job->plan->families * job->family_pairs);

  for (int64_t i = first; i < end; i++)
    run_pair (job, job->workspaces + worker * job->workspace_size,
              find_pair (job, i));
}

static int64_t
count_tasks (const struct backward_plan *plan, int64_t family_pairs)
{
  return ceiling_quotient (plan->families * family_pairs, plan->pairs_a_task);
}

static bool
sweep (struct backward_job *job, bool differentiates, int64_t rounds,
       int64_t family_pairs)
{
  job->differentiates = differentiates;
  job->call.state = differentiates ? &job->plan->full : &job->plan->keys_only;
  job->family_pairs = family_pairs;
  for (job->round = 0; job->round < rounds; job->round++)
    {
      if (job->round > 0)
        morph_run_poll (job->call.run);
      if (parallel_for (job->call.run, count_tasks (job->plan, family_pairs),
                        pairs_task, job)
          != MORPH_DONE)
        return false;
    }
  return true;
}

static enum morph_answer
run_backward (const struct cpu_call *call)
{
  const struct backward_plan *plan = call->state;
  int64_t bands = plan->family_bands, spans = plan->full.spans;
  int64_t blocks
      = plan->families * plan->family_matrices * plan->full.query_blocks;
  int workers = parallel_workers (call->run, count_tasks (plan, bands));
  struct backward_job job = {
    .plan = plan,
    .call = *call,
    .workspace_size = gradient_parts (&plan->full).end,
  };

  job.workspaces = morph_run_allocate (call->run, workers * job.workspace_size);
  job.statistics = morph_run_allocate (
      call->run, 2 * blocks * plan->full.rows * dtype_size (plan->full.real));
  return job.workspaces && job.statistics && sweep (&job, false, spans, bands)
                 && sweep (&job, true, max64 (bands, spans),
                           min64 (bands, spans))
             ? MORPH_DONE
             : MORPH_REFUSED;
}

CPU_KERNEL (attention_backward, .name = "attention-backward",
            .prepare = prepare_backward, .run = run_backward)
