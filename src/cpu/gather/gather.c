/* The kernel "gather".  Its inputs are the table and the index arrays, and its
   output is the slices.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/gather/moves.h"
#include "cpu/gather/routes.h"
#include "cpu/tiles.h"

enum
{
  TASK_BYTES = 1 << 19,
  /* A result goes past the cache if it, and its rows, have this many bytes. */
  STREAMED_BYTES = 1 << 24,
  STREAMED_ROW_BYTES = 256
};

struct gather_job
{
  const char *table;
  char *slices;
  int64_t size; /* Of an element.  */
  move_function copy;
  bool far, streamed;
  int64_t routes_a_task, pieces;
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

static void
gather_task (void *data, int64_t index, int worker)
{
  const struct gather_job *job = data;
  const struct routes *routes = &job->routes;
  int64_t first = index / job->pieces * job->routes_a_task;
  int64_t end = min64 (first + job->routes_a_task, routes->count);
  int64_t column = index % job->pieces * piece_length (job->size);
  struct chunk chunk;
  struct move move = {
    .to = job->slices + column * routes->slices_step * job->size,
    .from = job->table + column * routes->table_step * job->size,
    .to_offsets = chunk.slices,
    .from_offsets = chunk.table,
    .to_step = routes->slices_step,
    .from_step = routes->table_step,
    .length = min64 (piece_length (job->size), routes->length - column),
    .from_is_far = job->far,
  };

  (void)worker;
  for (; first < end
         && routes_resolve (routes, first, min64 (ROUTE_CHUNK, end - first),
                            &chunk);
       first += ROUTE_CHUNK)
    {
      move.count = chunk.count;
      if (job->streamed)
        SELECT_VARIANT (moves)->stream (&move, job->size);
      else
        job->copy (&move);
      if (chunk.skipped_count > 0)
        clear_skipped (job, move, &chunk);
    }
  if (job->streamed)
    tile_stream_fence ();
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
  job.copy = SELECT_VARIANT (moves)->of[table->dtype][COMBINE_SET];
  job.far = extents_product (table->shape, table->rank) * job.size >= FAR_BYTES;
  job.streamed = routes->table_step == 1
                 && routes->length * job.size >= STREAMED_ROW_BYTES
                 && routes->count * routes->length * job.size >= STREAMED_BYTES;
  job.routes_a_task = routes_within (routes, job.size, TASK_BYTES);
  job.pieces = ceiling_quotient (routes->length, piece_length (job.size));
  return parallel_for (call->run,
                       ceiling_quotient (routes->count, job.routes_a_task)
                           * job.pieces,
                       gather_task, &job);
}

CPU_KERNEL (gather, .name = "gather", .run = run_gather)
