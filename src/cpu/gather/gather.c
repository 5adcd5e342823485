/* The kernel "gather".  Its inputs are the table and the index arrays, and its
   output is the slices.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/gather/moves.h"
#include "cpu/gather/routes.h"
#include "cpu/packed.h"
#include "cpu/tiles.h"

enum
{
  TASK_BYTES = 1 << 19,
  /* A result goes past the cache if it, and its rows, have this many bytes. */
  STREAMED_BYTES = 1 << 24,
  STREAMED_ROW_BYTES = 256,
  PACKED_PIECE = 8192
};

struct gather_job
{
  const char *table;
  char *slices;
  int64_t size; /* Of an element.  */
  move_function copy;
  bool far, streamed;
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
      if (job->packed)
        move_packed (job, &chunk, column, move.length);
      else if (job->streamed)
        SELECT_VARIANT (moves)->stream (&move, job->size);
      else
        job->copy (&move);
      if (chunk.skipped_count > 0 && !job->packed)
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
  job.copy = SELECT_VARIANT (moves)
                 ->of[dtype_is_narrow (table->dtype) ? MORPH_u8 : table->dtype]
                     [COMBINE_SET];
  job.packed = dtype_is_packed (table->dtype) ? call : NULL;
  job.piece = job.packed ? PACKED_PIECE : piece_length (job.size);
  job.far = extents_product (table->shape, table->rank) * job.size >= FAR_BYTES;
  job.streamed = routes->table_step == 1
                 && routes->length * job.size >= STREAMED_ROW_BYTES
                 && routes->count * routes->length * job.size >= STREAMED_BYTES;
  job.routes_a_task = routes_within (routes, job.size, TASK_BYTES);
  job.pieces = ceiling_quotient (routes->length, job.piece);
  return parallel_for (call->run,
                       ceiling_quotient (routes->count, job.routes_a_task)
                           * job.pieces,
                       gather_task, &job);
}

CPU_KERNEL (gather, .name = "gather", .run = run_gather, .takes_narrow = true)
