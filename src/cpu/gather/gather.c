/* The kernel "gather".  Its inputs are the table and the index arrays, and its
   output is the slices.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/gather/moves.h"
#include "cpu/gather/routes.h"
#include "cpu/packed/packed.h"
#include "cpu/tiles/tiles.h"

enum
{
  CACHE_LINE = 64,
  TASK_BYTES = 1 << 19,
  MOST_LINE_BYTES = 1 << 16,
  /* Short rows are collected this many at a time, which make whole cache lines,
     or in as many such groups as fill STAGE_BYTES.  */
  ROW_GROUP = 64,
  STAGE_BYTES = 1024,
  PACKED_PIECE = 8192
};

struct gather_job
{
  const char *table;
  char *slices;
  int64_t size; /* Of an element.  */
  move_function copy;
  bool far;
  /* Unless 0, each run of this many routes reads all over one line of the
     table, of LINE_BYTES, which is better fetched whole.  */
  int64_t routes_a_line, line_bytes;
  /* Whether rows are short, contiguous and consecutive in the slices; and
     whether those are written past the cache.  */
  bool collected, streamed;
  /* The call, if its dtype is packed and so has no addresses; or null.  */
  const struct cpu_call *packed;
  int64_t routes_a_task, pieces, piece;
  struct routes routes;
};

/* Zero the piece that MOVE describes in each of CHUNK's skipped rows.  */
static void
clear_skipped (const struct gather_job *job, struct move move,
               const struct chunk *chunk)
{
  static const int64_t zeros[ROUTE_CHUNK];

  move.from = move.from_offsets = zeros;
  move.from_step = 0;
  move.to_offsets = chunk->skipped;
  move.count = chunk->skipped_count;
  job->copy (&move);
}

/* Copy LENGTH elements from number COLUMN of each of CHUNK's packed rows, and
   zero those of the skipped ones.  */
static void
move_packed (const struct gather_job *job, const struct chunk *chunk,
             int64_t column, int64_t length)
{
  const struct packers *packers = SELECT_VARIANT (packers);
  const struct morph_kernel *kernel = job->packed->kernel;
  const struct morph_binding *table = &job->packed->bindings[0];
  const struct morph_binding *slices = table + kernel->input_count;
  int bits = dtype_bits (kernel->layouts[0].dtype);
  struct packed_tile from
      = { table->memory, bits, 0, 0, job->routes.table_step };
  struct packed_tile to
      = { slices->memory, bits, 0, 0, job->routes.slices_step };
  uint8_t codes[PACKED_PIECE];

  for (int64_t i = 0; i < chunk->count; i++)
    {
      from.offset = table->offset + chunk->table[i] + column * from.column;
      to.offset = slices->offset + chunk->slices[i] + column * to.column;
      packers->unpack (codes, &from, 1, length);
      packers->pack (&to, codes, 1, 1, length);
    }
  codes[0] = 0;
  for (int64_t i = 0; i < chunk->skipped_count; i++)
    {
      to.offset = slices->offset + chunk->skipped[i] + column * to.column;
      packers->pack (&to, codes, 0, 1, length);
    }
}

/* Do MOVE, whose rows are to be collected.  */
static void
collect_rows (const struct gather_job *job, struct move move)
{
  const struct move_table *vector = SELECT_VARIANT (moves);
  _Alignas(64) char stage[ROW_GROUP * SHORT_ROW_BYTES];
  char *to = job->slices + move.to_offsets[0] * job->size;
  int64_t bytes = move.length * job->size, left = move.count;
  /* Rows that are far away are fetched ahead only within one move.  */
  int64_t room = job->far ? (int64_t)sizeof stage : STAGE_BYTES;
  int64_t step = max64 (room / bytes & -ROW_GROUP, ROW_GROUP);

  if (!job->streamed)
    {
      move.to = to;
      vector->collect (&move, job->size);
      return;
    }
  for (move.to = stage; left > 0; left -= step, to += step * bytes)
    {
      move.count = min64 (step, left);
      vector->collect (&move, job->size);
      tile_stream (to, stage, (size_t)(move.count * bytes));
      move.from_offsets += move.count;
    }
}

/* Fetch the lines of the table that begin in the chunk of routes at FIRST.  */
static void
fetch_lines (const struct gather_job *job, int64_t first)
{
  const struct walk *walk = &job->routes.table;
  int64_t end = min64 (first + ROUTE_CHUNK, job->routes.count);

  for (first = round_up (first, job->routes_a_line); first < end;
       first += job->routes_a_line)
    {
      const char *line
          = job->table
            + position_offset (first, walk->rank, walk->shape, walk->strides)
                  * job->size;
      for (int64_t i = 0; i < job->line_bytes; i += CACHE_LINE)
        __builtin_prefetch (line + i, 0, 2);
    }
}

static void
gather_task (void *data, int64_t index, int worker)
{
  const struct gather_job *job = data;
  const struct routes *routes = &job->routes;
  int64_t first = index / job->pieces * job->routes_a_task;
  int64_t end = min64 (first + job->routes_a_task, routes->count);
  int64_t column = index % job->pieces * job->piece;
  struct chunk chunk;
  struct move move = {
    .to = job->slices + column * routes->slices_step * job->size,
    .from = job->table + column * routes->table_step * job->size,
    .to_offsets = chunk.slices,
    .from_offsets = chunk.table,
    .to_step = routes->slices_step,
    .from_step = routes->table_step,
    .length = min64 (job->piece, routes->length - column),
    .from_is_far = job->far,
  };

  (void)worker;
  for (; first < end
         && routes_resolve (routes, first, min64 (ROUTE_CHUNK, end - first),
                            &chunk);
       first += ROUTE_CHUNK)
    {
      move.count = chunk.count;
      if (job->routes_a_line > 0)
        fetch_lines (job, first + ROUTE_CHUNK);
      if (job->packed)
        move_packed (job, &chunk, column, move.length);
      else if (job->collected && chunk.skipped_count == 0)
        collect_rows (job, move);
      else if (job->streamed && !job->collected)
        SELECT_VARIANT (moves)->stream (&move, job->size);
      else
        job->copy (&move);
      if (chunk.skipped_count > 0 && !job->packed)
        clear_skipped (job, move, &chunk);
    }
  if (job->streamed)
    tile_stream_fence ();
}

/* Choose how JOB fetches from TABLE.  */
static void
choose_fetches (struct gather_job *job, const struct morph_layout *table)
{
  const struct routes *routes = &job->routes;
  const struct index_array *index = routes->indices;
  int last = routes->table.rank - 1;
  int64_t run = routes->table.shape[last];

  job->far
      = extents_product (table->shape, table->rank) * job->size >= FAR_BYTES;
  job->routes_a_line = 0;
  if (!job->far || job->packed || routes->index_count != 1 || last == 0
      || routes->table.strides[last] != 0 || index->stride != routes->length
      || routes->table_step != 1)
    return;
  job->line_bytes = index->extent * index->stride * job->size;
  if (job->line_bytes <= min64 (run * CACHE_LINE, MOST_LINE_BYTES))
    {
      job->far = false;
      job->routes_a_line = run >= ROW_GROUP ? run : 0;
    }
}

/* Choose how JOB writes SLICES.  */
static void
choose_stores (struct gather_job *job, const struct morph_layout *slices)
{
  const struct routes *routes = &job->routes;
  int64_t bytes = routes->length * job->size;
  bool has_rows
      = !job->packed && routes->table_step == 1 && routes->slices_step == 1;

  job->collected = has_rows && bytes < SHORT_ROW_BYTES
                   && routes->slices.rank == 1
                   && routes->slices.strides[0] == routes->length;
  job->streamed = (job->collected || (has_rows && bytes >= SHORT_ROW_BYTES))
                  && is_worth_streaming (slices, routes->count * bytes);
}

static enum morph_answer
run_gather (const struct cpu_call *call)
{
  const struct morph_kernel *kernel = call->kernel;
  const struct morph_layout *table = &kernel->layouts[0];
  struct gather_job job;
  const struct routes *routes = &job.routes;

  if (routes_init (&job.routes, call, 1, table,
                   &kernel->layouts[kernel->input_count], false)
      != MORPH_DONE)
    return MORPH_REFUSED;
  job.table = cpu_operand (call, 0);
  job.slices = cpu_operand (call, kernel->input_count);
  job.size = (int64_t)dtype_size (table->dtype);
  job.copy = SELECT_VARIANT (moves)
                 ->of[dtype_is_narrow (table->dtype) ? MORPH_u8 : table->dtype]
                     [COMBINE_SET];
  job.packed = dtype_is_packed (table->dtype) ? call : NULL;
  job.piece = job.packed ? PACKED_PIECE : piece_length (job.size);
  choose_fetches (&job, table);
  choose_stores (&job, &kernel->layouts[kernel->input_count]);
  job.routes_a_task = routes_within (routes, job.size, TASK_BYTES);
  if (job.collected)
    job.routes_a_task = round_up (job.routes_a_task, ROW_GROUP);
  job.pieces = ceiling_quotient (routes->length, job.piece);
  return parallel_for (call->run,
                       ceiling_quotient (routes->count, job.routes_a_task)
                           * job.pieces,
                       gather_task, &job);
}

CPU_KERNEL (gather, .name = "gather", .run = run_gather, .takes_narrow = true)
