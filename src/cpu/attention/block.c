/* Attention for one block of queries.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/attention/worker.h"

#include "cpu/elementwise/loops.h"
#include "cpu/tiles/tiles.h"

#include <string.h>

/* The same part of several matrices of an operand, MEMBER elements apart.  */
struct source
{
  enum morph_dtype dtype;
  struct strided first;
  int64_t member;
};

/* Set where each part starts, and return where the last one ends.  */
static size_t
divide_workspace (const struct attention_plan *plan, size_t *starts)
{
  int64_t counts[PART_COUNT] = {
    [PART_QUERIES] = plan->rows * plan->width,
    [PART_SCORES] = plan->rows * plan->tile_keys,
    [PART_STATE] = plan->state_size,
    [PART_KEYS] = plan->tile_keys * plan->width,
    [PART_VALUES] = plan->tile_keys * plan->value_width,
    [PART_MASK] = plan->masked ? plan->rows * plan->tile_keys : 0,
  };
  int64_t end = 0, largest = 0;

  for (int part = 0; part < PART_UNCONVERTED; part++)
    {
      int64_t count = round_up (counts[part], LOOP_PADDING);
      starts[part] = end;
      end += count * (int64_t)dtype_size (plan->real);
      largest = max64 (largest, count);
    }
  starts[PART_UNCONVERTED] = end;
  /* No operand is wider than an f64 mask.  */
  return end + (plan->masked || plan->narrow ? largest * sizeof (double) : 0);
}

size_t
attention_workspace_size (const struct attention_plan *plan)
{
  size_t starts[PART_COUNT];
  return divide_workspace (plan, starts);
}

/* A matrix at DATA with a block's ROWS.  */
static struct strided
block_matrix (const struct attention_plan *plan, void *data, int64_t rows,
              int64_t columns)
{
  return plan->across ? (struct strided){ data, 1, rows }
                      : (struct strided){ data, columns, 1 };
}

void
attention_start_worker (struct worker *worker, const struct cpu_call *call,
                        char *workspace, int64_t index)
{
  const struct attention_plan *plan = call->state;
  size_t starts[PART_COUNT];

  worker->call = call;
  worker->plan = plan;
  divide_workspace (plan, starts);
  for (int part = 0; part < PART_COUNT; part++)
    worker->parts[part] = workspace + starts[part];

  /* The last queries go first: they see the most keys of a causal attention,
     and threads end together if the short tasks come last.  */
  int64_t outer = index / plan->query_blocks;
  int64_t first_member = outer % plan->member_blocks * plan->block_members;
  worker->first_query = (plan->query_blocks - 1 - index % plan->query_blocks)
                        * plan->block_queries;
  worker->queries
      = min64 (plan->block_queries, plan->queries - worker->first_query);
  worker->members = min64 (plan->block_members, plan->members - first_member);
  worker->batch = outer / plan->member_blocks * plan->members + first_member;

  /* The last block may need fewer vectors.  */
  int64_t rows = plan->across ? round_up (worker->members * worker->queries,
                                          plan->steps->lanes)
                              : plan->rows;
  char *state = worker->parts[PART_STATE];
  size_t size = dtype_size (plan->real);
  worker->block = (struct attention_block){
    .gemm = plan->gemm,
    .across = plan->across,
    .rows = rows,
    .width = plan->width,
    .value_width = plan->value_width,
    .queries
    = block_matrix (plan, worker->parts[PART_QUERIES], rows, plan->width),
    .scores
    = block_matrix (plan, worker->parts[PART_SCORES], rows, plan->tile_keys),
    .sums = block_matrix (plan, state, rows, plan->value_width),
    .maxima = state + rows * plan->value_width * size,
    .totals = state + rows * (plan->value_width + 1) * size,
  };
}

static int64_t
broadcast_stride (const struct morph_layout *layout, int axis)
{
  return axis < 0 || layout->shape[axis] == 1 ? 0 : layout->strides[axis];
}

/* The worker's matrices of operand number INDEX.  */
static struct source
locate (const struct worker *worker, int index)
{
  const struct morph_kernel *kernel = worker->call->kernel;
  const struct morph_layout *layout = &kernel->layouts[index];
  const int64_t *batches = kernel->layouts[kernel->input_count].shape;
  int rank = layout->rank;
  int64_t offset = 0, position = worker->batch;

  for (int axis = rank - 3; position > 0; axis--)
    {
      offset += position % batches[axis] * broadcast_stride (layout, axis);
      position /= batches[axis];
    }
  char *data = cpu_operand (worker->call, index);
  return (struct source){
    layout->dtype,
    { data + offset * (int64_t)dtype_size (layout->dtype),
      broadcast_stride (layout, rank - 2),
      broadcast_stride (layout, rank - 1) },
    broadcast_stride (layout, rank - 3),
  };
}

/* What lies from row ROW and column COLUMN of SOURCE on.  */
static struct source
advance (struct source source, int64_t row, int64_t column)
{
  int64_t offset = row * source.first.row + column * source.first.column;
  source.first.data
      = (char *)source.first.data + offset * (int64_t)dtype_size (source.dtype);
  return source;
}

/* Fill the first COUNT elements of TO with the ROWS by COLUMNS elements of each
   of SOURCE's first MEMBERS, one below another and converted, and with zeros
   elsewhere.  */
static void
stage (const struct worker *worker, struct strided to, int64_t count,
       struct source source, int64_t members, int64_t rows, int64_t columns)
{
  enum morph_dtype real = worker->plan->real;
  struct strided from = source.first;
  int64_t size = (int64_t)dtype_size (source.dtype);
  bool converts = source.dtype != real;
  bool fills = members * rows * columns == count;
  char *copy = converts ? worker->parts[PART_UNCONVERTED] : to.data;

  if (converts && fills && members == 1 && count % LOOP_PADDING == 0
      && from.row == to.row && from.column == to.column)
    copy = from.data;
  else
    {
      if (!fills)
        memset (copy, 0, count * size);
      for (int64_t i = 0; i < members && columns > 0; i++)
        tile_copy_for (size) (copy + i * rows * to.row * size, to.row,
                              to.column,
                              (char *)from.data + i * source.member * size,
                              from.row, from.column, rows, columns);
    }
  if (converts && count > 0)
    loop_for_cast (real, source.dtype) (count, to.data, copy, NULL, NULL, 0);
}

void *
attention_row (const struct worker *worker, int index, int64_t row)
{
  return advance (locate (worker, index), row, 0).first.data;
}

void
attention_stage_rows (const struct worker *worker, struct strided to, int index,
                      int64_t width)
{
  stage (worker, to, worker->block.rows * width,
         advance (locate (worker, index), worker->first_query, 0),
         worker->members, worker->queries, width);
}

/* COUNT rows of keys or values from SOURCE: in place if the arithmetic can read
   them there, and otherwise in the workspace's PART.  */
static struct strided
tile_matrix (const struct worker *worker, struct source source, int64_t count,
             enum part part)
{
  const struct attention_plan *plan = worker->plan;
  int64_t width = part == PART_KEYS ? plan->width : plan->value_width;

  /* Many queries read a tile many times, and rows that lie far apart would
     evict one another from the cache.  */
  if (source.dtype == plan->real && source.first.column == 1
      && (!plan->across || source.first.row == width))
    return source.first;

  struct strided staged = { worker->parts[part], width, 1 };
  stage (worker, staged, count * width, source, 1, count, width);
  return staged;
}

static void
stage_mask (const struct worker *worker, struct source source,
            struct attention_tile *tile)
{
  const struct attention_plan *plan = worker->plan;
  struct strided staged = worker->block.scores;

  staged.data = worker->parts[PART_MASK];
  stage (worker, staged,
         worker->block.rows * (plan->across ? tile->count : plan->tile_keys),
         source, worker->members, worker->queries, tile->count);
  tile->mask = staged.data;
  tile->mask_is_bool = source.dtype == MORPH_bool;
}

int64_t
attention_keys_seen (const struct worker *worker, int64_t query)
{
  const struct attention_plan *plan = worker->plan;
  return plan->causal
             ? worker->first_query + query + 1 + plan->keys - plan->queries
             : plan->keys;
}

void
attention_visit_keys (const struct worker *worker, int64_t first, int64_t end,
                      tile_visitor visit, const struct attention_block *block)
{
  const struct attention_plan *plan = worker->plan;
  struct source keys = locate (worker, INPUT_KEYS);
  struct source values = locate (worker, INPUT_VALUES);
  struct source mask = plan->masked ? locate (worker, INPUT_MASK) : keys;
  int visible[BLOCK_ROWS];

  end = min64 (end, attention_keys_seen (worker, worker->queries - 1));
  for (; first < end; first += plan->tile_keys)
    {
      int64_t count = min64 (plan->tile_keys, end - first);
      struct attention_tile tile = {
        .first = first,
        .count = count,
        .keys
        = tile_matrix (worker, advance (keys, first, 0), count, PART_KEYS),
        .values
        = tile_matrix (worker, advance (values, first, 0), count, PART_VALUES),
      };
      if (plan->masked)
        stage_mask (worker, advance (mask, worker->first_query, first), &tile);
      if (attention_keys_seen (worker, 0) < first + count)
        {
          for (int row = 0; row < worker->block.rows; row++)
            {
              int64_t seen
                  = attention_keys_seen (worker, row % (int)worker->queries);
              visible[row] = (int)max64 (0, min64 (count, seen - first));
            }
          tile.visible = visible;
        }
      visit (block, &tile);
    }
}

/* Copy the block's sums to the result.  */
static void
store_result (const struct worker *worker)
{
  const struct attention_plan *plan = worker->plan;
  struct source result
      = advance (locate (worker, worker->call->kernel->input_count),
                 worker->first_query, 0);
  struct strided sums = worker->block.sums;
  int64_t size = (int64_t)dtype_size (result.dtype);

  if (result.dtype != plan->real)
    {
      sums.data = worker->parts[PART_UNCONVERTED];
      loop_for_cast (result.dtype, plan->real) (
          worker->block.rows * plan->value_width, sums.data,
          worker->block.sums.data, NULL, NULL, 0);
    }
  /* Members share a block only if it has all their rows, which then follow one
     another in the result.  */
  tile_copy_for (size) (result.first.data, plan->value_width, 1, sums.data,
                        sums.row, sums.column,
                        worker->members * worker->queries, plan->value_width);
}

void
attention_run_span (const struct cpu_call *call, void *workspace, int64_t index,
                    int64_t span, void *state)
{
  const struct attention_plan *plan = call->state;
  int64_t first = span * plan->span_keys;
  struct worker worker;

  attention_start_worker (&worker, call, workspace, index);
  attention_stage_rows (&worker, worker.block.queries, INPUT_QUERIES,
                        plan->width);
  plan->steps->begin (&worker.block, cpu_operand (call, INPUT_SCALE));
  attention_visit_keys (&worker, first, first + plan->span_keys,
                        plan->steps->absorb, &worker.block);

  if (state)
    memcpy (state, worker.parts[PART_STATE],
            plan->state_size * dtype_size (plan->real));
  else
    {
      plan->steps->finish (&worker.block);
      store_result (&worker);
    }
}

void
attention_merge_spans (const struct cpu_call *call, void *workspace,
                       int64_t index, void *states)
{
  const struct attention_plan *plan = call->state;
  struct worker worker;

  attention_start_worker (&worker, call, workspace, index);
  plan->steps->merge (&worker.block, states, plan->spans, plan->state_size);
  store_result (&worker);
}
