/* The kernel "scatter".  Its inputs are the base, the slices and the index
   arrays; its output, the table, starts as the base, which a prologue may
   compute.  A donated base is the table itself.

   However the work is divided, an element of the table gets its updates one
   after another, in index order, so no bit depends on the number of threads.
   Only sums of integers, which any order gives alike, are taken apart.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/gather/moves.h"
#include "cpu/gather/routes.h"
#include "cpu/tiles/tiles.h"
#include "cpu/undo-log.h"

#include <string.h>

enum
{
  TASK_BYTES = 1 << 19,
  /* The most work that one task may be left with, in bytes moved.  */
  WAVE_BYTES = 1 << 24,
  SORTED_WAVE_BYTES = 1 << 27,
  SORTED_WAVE_ROUTES = 1 << 17,
  /* A tile of the table stays in the cache while its updates arrive.  */
  TILE_BYTES = 1 << 18,
  TILES_A_THREAD = 8,
  /* Shorter rows move in less time than it takes to sort them.  */
  SORTED_ROW_BYTES = 128,
  ROUTES_A_SORTING_TASK = 8 * ROUTE_CHUNK,
  /* A worker's own table is cleared and merged, which this many updates for
     each of its elements repay.  */
  TALLY_UPDATES = 4,
  TALLY_BYTES = 1 << 20
};

struct scatter_job
{
  const char *base, *slices;
  char *table;
  char *errors; /* Like the table, for COMBINE_SUM; or null.  */
  int64_t size; /* Of an element.  */
  int64_t table_length, tile_length, tiles;
  struct walk base_walk;
  struct attached *prologue;
  move_function combine;
  struct routes routes;
};

/* Give COUNT elements of the table, from FIRST, their values in the base.  */
static void
copy_base (const struct scatter_job *job, int64_t first, int64_t count)
{
  const struct walk *walk = &job->base_walk;
  int last = walk->rank - 1;
  int64_t width = walk->shape[last];
  tile_copy_function copy = tile_copy_for ((size_t)job->size);

  while (count > 0)
    {
      int64_t columns = min64 (width - first % width, count);
      int64_t height = last > 0 ? walk->shape[last - 1] : 1;
      int64_t rows = columns < width ? 1
                                     : min64 (height - first / width % height,
                                              count / width);
      int64_t offset
          = position_offset (first, walk->rank, walk->shape, walk->strides);

      copy (job->table + first * job->size, width, 1,
            job->base + offset * job->size,
            last > 0 ? walk->strides[last - 1] : 0, walk->strides[last], rows,
            columns);
      first += rows * columns;
      count -= rows * columns;
    }
}

static void
start_tile (void *data, int64_t tile, int worker)
{
  const struct scatter_job *job = data;
  int64_t first = tile * job->tile_length;
  int64_t count = min64 (job->tile_length, job->table_length - first);

  if (job->errors)
    memset (job->errors + first * job->size, 0, (size_t)(count * job->size));
  if (job->prologue)
    attached_run (job->prologue, worker, first, count);
  else if (job->base != job->table)
    copy_base (job, first, count);
}

/* The move, as yet of no rows, of the piece of a row that starts at COLUMN.  */
static struct move
piece_move (const struct scatter_job *job, int64_t column)
{
  const struct routes *routes = &job->routes;
  int64_t start = column * routes->table_step * job->size;

  return (struct move){
    .to = job->table + start,
    .errors = job->errors ? job->errors + start : NULL,
    .from = job->slices + column * routes->slices_step * job->size,
    .to_step = routes->table_step,
    .from_step = routes->slices_step,
    .length = min64 (piece_length (job->size), routes->length - column),
  };
}

/* Do MOVE for the routes from FIRST below END, unless the run is refused.  */
static void
combine_routes (const struct scatter_job *job, struct move move, int64_t first,
                int64_t end)
{
  struct chunk chunk;

  move.to_offsets = chunk.table;
  move.from_offsets = chunk.slices;
  for (; first < end
         && routes_resolve (&job->routes, first,
                            min64 (ROUTE_CHUNK, end - first), &chunk);
       first += ROUTE_CHUNK)
    {
      move.count = chunk.count;
      job->combine (&move);
    }
}

/* Scattering in the given order.  Runs of routes, and pieces of rows, are
   independent tasks; a long run is done in several waves.  */

struct wave
{
  const struct scatter_job *job;
  int64_t pieces, runs_a_task;
  int64_t first, end; /* The part of each run that this wave does.  */
};

static void
in_order_task (void *data, int64_t index, int worker)
{
  const struct wave *wave = data;
  const struct scatter_job *job = wave->job;
  const struct routes *routes = &job->routes;
  int64_t run = index / wave->pieces * wave->runs_a_task;
  int64_t end
      = min64 ((run + wave->runs_a_task - 1) * routes->run_length + wave->end,
               routes->count);
  struct move move
      = piece_move (job, index % wave->pieces * piece_length (job->size));

  (void)worker;
  move.to_is_far = job->table_length * job->size >= FAR_BYTES;
  combine_routes (job, move, run * routes->run_length + wave->first, end);
}

static enum morph_answer
scatter_in_order (const struct scatter_job *job)
{
  const struct routes *routes = &job->routes;
  struct wave wave = {
    .job = job,
    .pieces = ceiling_quotient (routes->length, piece_length (job->size)),
  };
  /* One piece of a sliding row may overlap another piece of the next.  */
  int64_t step = routes->sliding && wave.pieces > 1
                     ? 1
                     : routes_within (routes, job->size, WAVE_BYTES);

  wave.runs_a_task
      = step < routes->run_length
            ? 1
            : ceiling_quotient (routes_within (routes, job->size, TASK_BYTES),
                                routes->run_length);
  int64_t tasks
      = ceiling_quotient (routes->count / routes->run_length, wave.runs_a_task)
        * wave.pieces;

  for (; wave.first < routes->run_length; wave.first += step)
    {
      if (wave.first > 0)
        morph_run_poll (routes->run);
      wave.end = min64 (wave.first + step, routes->run_length);
      if (parallel_for (routes->run, tasks, in_order_task, &wave) != MORPH_DONE)
        return MORPH_REFUSED;
    }
  return MORPH_DONE;
}

/* Tallying.  Each worker adds integers into a small table of its own.  */

struct tally
{
  const struct scatter_job *job;
  int64_t routes_a_task;
  char *tables;
  int64_t pitch; /* The bytes between them.  */
};

static void
tally_task (void *data, int64_t index, int worker)
{
  const struct tally *tally = data;
  const struct routes *routes = &tally->job->routes;
  int64_t end = min64 ((index + 1) * tally->routes_a_task, routes->count);
  struct move move = piece_move (tally->job, 0);

  move.to = tally->tables + worker * tally->pitch;
  combine_routes (tally->job, move, index * tally->routes_a_task, end);
}

static enum morph_answer
scatter_by_tally (const struct scatter_job *job)
{
  const struct routes *routes = &job->routes;
  struct tally tally
      = { .job = job,
          .routes_a_task = routes_within (routes, job->size, TASK_BYTES),
          .pitch = round_up (job->table_length * job->size, 4096) };
  int64_t tasks = ceiling_quotient (routes->count, tally.routes_a_task);
  int workers = parallel_workers (routes->run, tasks);
  const int64_t origin = 0;

  tally.tables = morph_run_allocate (routes->run, workers * tally.pitch);
  if (!tally.tables)
    return MORPH_REFUSED;
  memset (tally.tables, 0, workers * tally.pitch);
  if (parallel_for (routes->run, tasks, tally_task, &tally) != MORPH_DONE)
    return MORPH_REFUSED;
  for (int i = 0; i < workers; i++)
    job->combine (&(struct move){ .to = job->table,
                                  .from = tally.tables + i * tally.pitch,
                                  .to_offsets = &origin,
                                  .from_offsets = &origin,
                                  .to_step = 1,
                                  .from_step = 1,
                                  .count = 1,
                                  .length = job->table_length });
  return MORPH_DONE;
}

/* Whether JOB adds integers to a small table, in one long run.  */
static bool
suits_tally (const struct scatter_job *job, const struct morph_kernel *kernel)
{
  const struct routes *routes = &job->routes;
  enum dtype_kind kind = dtype_table[kernel->layouts[0].dtype].kind;
  int threads = routes->run->threads;

  return (kind == KIND_SIGNED || kind == KIND_UNSIGNED)
         && kernel->integers[INTEGER_COMBINE] == COMBINE_ADD && threads > 1
         && routes->run_length
                > 2 * routes_within (routes, job->size, TASK_BYTES)
         && routes->length <= piece_length (job->size)
         && job->table_length * job->size <= TALLY_BYTES
         && job->table_length * threads * TALLY_UPDATES <= routes->count;
}

/* Scattering by tile.  A wave of routes is sorted, stably, by the tile of the
   table that each goes to, and then each tile is a task.  */

struct sorting
{
  struct scatter_job *job;
  int64_t first, count; /* The routes of this wave.  */
  /* Each route's offsets and tile, which is TILES if it is skipped.  */
  int64_t *table, *slices, *tile;
  /* The offsets again, sorted, and where those of each tile end.  */
  int64_t *sorted_table, *sorted_slices, *ends;
};

static void
find_tiles_task (void *data, int64_t index, int worker)
{
  const struct sorting *sorting = data;
  const struct scatter_job *job = sorting->job;
  int64_t end = min64 ((index + 1) * ROUTES_A_SORTING_TASK, sorting->count);
  struct chunk chunk;

  (void)worker;
  for (int64_t at = index * ROUTES_A_SORTING_TASK; at < end; at += ROUTE_CHUNK)
    {
      int64_t count = min64 (ROUTE_CHUNK, end - at);

      if (!routes_resolve (&job->routes, sorting->first + at, count, &chunk))
        return;
      for (int64_t i = 0; i < chunk.count; i++)
        {
          sorting->table[at + i] = chunk.table[i];
          sorting->slices[at + i] = chunk.slices[i];
          sorting->tile[at + i] = chunk.table[i] / job->tile_length;
        }
      for (int64_t i = chunk.count; i < count; i++)
        sorting->tile[at + i] = job->tiles;
    }
}

static void
sort_by_tile (const struct sorting *sorting)
{
  int64_t tiles = sorting->job->tiles;
  int64_t *ends = sorting->ends;

  memset (ends, 0, (size_t)(tiles + 2) * sizeof *ends);
  for (int64_t i = 0; i < sorting->count; i++)
    ends[sorting->tile[i] + 1]++;
  for (int64_t tile = 1; tile < tiles; tile++)
    ends[tile] += ends[tile - 1];
  for (int64_t i = 0; i < sorting->count; i++)
    if (sorting->tile[i] < tiles)
      {
        int64_t place = ends[sorting->tile[i]]++;

        sorting->sorted_table[place] = sorting->table[i];
        sorting->sorted_slices[place] = sorting->slices[i];
      }
}

static void
tile_task (void *data, int64_t tile, int worker)
{
  const struct sorting *sorting = data;
  int64_t start = tile > 0 ? sorting->ends[tile - 1] : 0;
  struct move move = piece_move (sorting->job, 0);

  if (sorting->first == 0)
    start_tile (sorting->job, tile, worker);
  move.to_offsets = sorting->sorted_table + start;
  move.from_offsets = sorting->sorted_slices + start;
  move.count = sorting->ends[tile] - start;
  move.to_is_far = sorting->first > 0;
  move.from_is_far = true;
  sorting->job->combine (&move);
}

static enum morph_answer
scatter_by_tile (struct scatter_job *job)
{
  const struct routes *routes = &job->routes;
  int64_t step = min64 (min64 (routes->count, SORTED_WAVE_ROUTES),
                        routes_within (routes, job->size, SORTED_WAVE_BYTES));
  int64_t *memory = morph_run_allocate (
      routes->run, (size_t)(5 * step + job->tiles + 2) * sizeof *memory);

  if (!memory)
    return MORPH_REFUSED;
  struct sorting sorting = { .job = job,
                             .table = memory,
                             .slices = memory + step,
                             .tile = memory + 2 * step,
                             .sorted_table = memory + 3 * step,
                             .sorted_slices = memory + 4 * step,
                             .ends = memory + 5 * step };

  for (; sorting.first < routes->count; sorting.first += step)
    {
      if (sorting.first > 0)
        morph_run_poll (routes->run);
      sorting.count = min64 (step, routes->count - sorting.first);
      if (parallel_for (routes->run,
                        ceiling_quotient (sorting.count, ROUTES_A_SORTING_TASK),
                        find_tiles_task, &sorting)
          != MORPH_DONE)
        return MORPH_REFUSED;
      sort_by_tile (&sorting);
      if (parallel_for (routes->run, job->tiles, tile_task, &sorting)
          != MORPH_DONE)
        return MORPH_REFUSED;
    }
  return MORPH_DONE;
}

/* Whether sorting pays, and no row can cross from one tile into the next.  The
   table is contiguous, so a row that neither slides nor steps, and whose length
   divides the strides, begins at a multiple of that length.  */
static bool
suits_tiles (const struct scatter_job *job)
{
  const struct routes *routes = &job->routes;
  int64_t row_bytes = routes->length * job->size;
  bool aligned = !routes->sliding && routes->table_step == 1;

  for (int i = 0; i < routes->table.rank; i++)
    aligned &= routes->table.strides[i] % routes->length == 0;
  for (int i = 0; i < routes->index_count; i++)
    aligned &= routes->indices[i].stride % routes->length == 0;
  return aligned && row_bytes >= SORTED_ROW_BYTES
         && routes->length <= piece_length (job->size)
         && routes->count * row_bytes >= TASK_BYTES;
}

/* Save the rows of a donated table that are about to change.  */
static bool
save_rows (const struct scatter_job *job, const struct cpu_call *call)
{
  const struct routes *routes = &job->routes;
  struct chunk chunk;

  if (undo_log_expect (call, call->kernel->input_count, routes->count,
                       routes->length, routes->table_step))
    for (int64_t first = 0;
         first < routes->count
         && routes_resolve (routes, first,
                            min64 (ROUTE_CHUNK, routes->count - first), &chunk);
         first += ROUTE_CHUNK)
      for (int64_t i = 0; i < chunk.count; i++)
        undo_log_save (job->table + chunk.table[i] * job->size, routes->length,
                       routes->table_step, job->size);
  return !run_failed (call->run);
}

static enum morph_answer
run_scatter (const struct cpu_call *call)
{
  const struct morph_kernel *kernel = call->kernel;
  const struct morph_layout *base = &kernel->layouts[0];
  const struct morph_layout *table = &kernel->layouts[kernel->input_count];
  struct scatter_job job;

  if (routes_init (&job.routes, call, 2, table, &kernel->layouts[1], true)
      != MORPH_DONE)
    return MORPH_REFUSED;
  job.base = cpu_operand (call, 0);
  job.slices = cpu_operand (call, 1);
  job.table = cpu_operand (call, kernel->input_count);
  job.size = (int64_t)dtype_size (table->dtype);
  job.table_length = extents_product (table->shape, table->rank);
  job.combine = SELECT_VARIANT (moves)
                    ->of[table->dtype][kernel->integers[INTEGER_COMBINE]];
  job.errors = NULL;
  if (kernel->integers[INTEGER_COMBINE] == COMBINE_SUM)
    {
      job.errors = morph_run_allocate (call->run,
                                       (size_t)(job.table_length * job.size));
      if (!job.errors)
        return MORPH_REFUSED;
    }
  walk_init (&job.base_walk);
  for (int axis = 0; axis < base->rank; axis++)
    walk_add_loop (&job.base_walk, base->shape[axis], base->strides[axis]);

  if (job.base == job.table && !save_rows (&job, call))
    return MORPH_REFUSED;

  bool by_tile = suits_tiles (&job);
  job.tile_length = TILE_BYTES / job.size;
  if (by_tile)
    job.tile_length = round_up (
        min64 (job.tile_length,
               ceiling_quotient (job.table_length,
                                 (int64_t)call->run->threads * TILES_A_THREAD)),
        job.routes.length);
  job.tiles = ceiling_quotient (job.table_length, job.tile_length);
  job.prologue = NULL;
  if (call->program)
    {
      job.prologue
          = attached_begin (call, parallel_workers (call->run, job.tiles));
      if (!job.prologue)
        return MORPH_REFUSED;
    }

  if (by_tile)
    return scatter_by_tile (&job);
  if ((job.prologue || job.errors || job.base != job.table)
      && parallel_for (call->run, job.tiles, start_tile, &job) != MORPH_DONE)
    return MORPH_REFUSED;
  return suits_tally (&job, kernel) ? scatter_by_tally (&job)
                                    : scatter_in_order (&job);
}

CPU_KERNEL (scatter, .name = "scatter", .run = run_scatter)
