/* Sharing a fused program's tiles among the threads.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/fused/fused.h"
#include "cpu/undo-log.h"

#include <string.h>

enum
{
  /* Less work than twice this is not worth a second thread.  */
  LEAST_TASK = 200000,
  /* Or twice this, while the others spin and need no waking, if a point costs
     enough to repay moving its operands to another core.  */
  LEAST_AWAKE_TASK = 60000,
  LEAST_AWAKE_COST = 48,
  GREATEST_TASK = 2000000,
  TASKS_WANTED = 16,
  /* A segment has this many elements of each row at least, so that merging
     segments costs little.  */
  LEAST_SEGMENT = 128,
  /* Room for the states of the segments that are worked on together.  */
  WAVE_BYTES = 512 << 10
};

/* Move to the tile with this NUMBER along AXES, and return its points.  */
static inline int64_t
seek (struct machine *machine, const struct axes *axes, int64_t number)
{
  const struct geometry *geometry = &machine->fused->geometry;
  int64_t points = 1;

  for (int axis = axes->end - 1; axis >= axes->first; axis--)
    {
      int64_t tile = geometry->tile[axis], place = number;
      if (axis > axes->first)
        {
          int64_t tiles = ceiling_quotient (geometry->shape[axis], tile);
          place = number % tiles;
          number /= tiles;
        }
      machine->index[axis] = place * tile;
      machine->extent[axis]
          = min64 (tile, geometry->shape[axis] - place * tile);
      points *= machine->extent[axis];
    }
  return points;
}

/* Move to a tile of rows, and do what comes before the first pass.  */
static inline void
begin_rows (struct machine *machine, int64_t number)
{
  machine->rows = seek (machine, &machine->fused->geometry.rows, number);
  machine_perform (machine, 1);
}

/* Make PASS over the current rows' tiles from FIRST below END.  */
static void
make_pass (struct machine *machine, int pass, int64_t first, int64_t end)
{
  machine->seen = 0;
  for (int64_t tile = first; tile < end; tile++)
    {
      machine->column_tile = tile;
      machine->columns
          = seek (machine, &machine->fused->geometry.columns, tile);
      machine_perform (machine, 2 * pass + 2);
      machine->seen += machine->columns;
    }
}

/* How many of COUNT units, of this much WORK each, make a task.  */
static int64_t
units_a_task (int64_t count, double work)
{
  double total = work * (double)count, wanted = total / TASKS_WANTED;

  if (total < 2 * LEAST_TASK)
    return count;
  wanted = wanted < LEAST_TASK      ? LEAST_TASK
           : wanted > GREATEST_TASK ? GREATEST_TASK
                                    : wanted;
  return max64 ((int64_t)(wanted / work), 1);
}

static double
tile_work (const struct fused *fused)
{
  return (double)fused->cost * (double)fused->geometry.rows.tile_size
         * (double)fused->geometry.columns.tile_size;
}

/* Tasks that each take whole rows.  */
struct row_tasks
{
  struct machine *machines;
  int64_t tiles_each;
  int64_t serial;
};

static void
row_task (void *data, int64_t index, int worker)
{
  const struct row_tasks *tasks = data;
  struct machine *machine = &tasks->machines[worker];
  const struct fused *fused = machine->fused;
  int64_t first = index * tasks->tiles_each;
  int64_t end = min64 (first + tasks->tiles_each, fused->geometry.rows.tiles);

  machine_start (machine);
  seek (machine, &fused->geometry.serial, tasks->serial);
  for (int64_t tile = first; tile < end; tile++)
    {
      begin_rows (machine, tile);
      for (int pass = 0; pass < fused->passes; pass++)
        {
          make_pass (machine, pass, 0, fused->geometry.columns.tiles);
          machine_perform (machine, 2 * pass + 3);
        }
    }
  if (fused->streams)
    tile_stream_fence ();
}

/* How many tiles of rows make a task.  A short job has one task a thread, so
   that a loop's turns find each part in the same core's cache: taking over a
   part from another core costs more than waiting for it.  */
static int64_t
tiles_a_task (const struct cpu_call *call)
{
  const struct geometry *geometry = &call->program->geometry;
  double work = tile_work (call->program) * (double)geometry->columns.tiles;
  int64_t tiles = geometry->rows.tiles;
  double total = work * (double)tiles;

  if (total < 2 * LEAST_TASK)
    return call->program->cost >= LEAST_AWAKE_COST
                   && total >= 2 * LEAST_AWAKE_TASK && parallel_is_awake ()
               ? ceiling_quotient (tiles, 2)
               : tiles;
  if (total <= (double)GREATEST_TASK * call->run->threads)
    return ceiling_quotient (
        tiles, parallel_workers (call->run, (int64_t)total / LEAST_TASK));
  return units_a_task (tiles, work);
}

static enum morph_answer
run_rows (const struct cpu_call *call)
{
  const struct geometry *geometry = &call->program->geometry;
  struct row_tasks tasks = { .tiles_each = tiles_a_task (call) };
  int64_t count
      = tasks.tiles_each == geometry->rows.tiles
            ? 1
            : ceiling_quotient (geometry->rows.tiles, tasks.tiles_each);

  tasks.machines = machines_make (call, parallel_workers (call->run, count));
  if (!tasks.machines)
    return MORPH_REFUSED;
  for (; tasks.serial < geometry->serial.size; tasks.serial++)
    {
      if (parallel_for_any_order (call->run, count, row_task, &tasks)
          != MORPH_DONE)
        return MORPH_REFUSED;
      if (tasks.serial % 256 == 255)
        morph_run_poll (call->run);
    }
  return MORPH_DONE;
}

/* Tasks that each make a pass over one segment of some long rows.  They run in
   waves, and their states are merged in order, whatever the number of threads.
 */
struct segment_tasks
{
  struct machine *machines;
  int64_t tiles_each;
  int64_t segments; /* Of a row.  */
  int64_t wave;     /* The most tasks in one.  */
  int pass;
  int64_t first;    /* The number of the wave's first task.  */
  char *states;     /* For each task of the wave.  */
  int64_t *lengths; /* Of the wave's segments.  */
  char *merged;     /* The states of the rows so far, in all passes.  */
  int64_t merged_length;
};

/* Move to the rows of the task with this NUMBER, and compute their values that
   are known after PASSES passes.  */
static void
resume_rows (const struct segment_tasks *tasks, struct machine *machine,
             int64_t number, int passes)
{
  machine_start (machine);
  machine->states = tasks->merged;
  begin_rows (machine, number / tasks->segments);
  for (int pass = 0; pass < passes; pass++)
    machine_perform (machine, 2 * pass + 3);
}

static void
segment_task (void *data, int64_t index, int worker)
{
  const struct segment_tasks *tasks = data;
  struct machine *machine = &tasks->machines[worker];
  const struct fused *fused = machine->fused;
  int64_t number = tasks->first + index;
  int64_t first = number % tasks->segments * tasks->tiles_each;

  resume_rows (tasks, machine, number, tasks->pass);
  machine->states = tasks->states + (size_t)index * fused->states_size;
  make_pass (machine, tasks->pass, first,
             min64 (first + tasks->tiles_each, fused->geometry.columns.tiles));
  tasks->lengths[index] = machine->seen;
  if (fused->streams)
    tile_stream_fence ();
}

/* Merge the state of the wave's task INDEX, and finish the rows if it was their
   last.  */
static void
merge_segment (struct segment_tasks *tasks, int64_t index)
{
  struct machine *machine = tasks->machines;
  const struct fused *fused = machine->fused;
  const char *state = tasks->states + (size_t)index * fused->states_size;
  const int *section = &fused->sections[2 * tasks->pass + 3];
  int64_t number = tasks->first + index;
  int64_t rows
      = seek (machine, &fused->geometry.rows, number / tasks->segments);

  if (number % tasks->segments == 0)
    tasks->merged_length = 0;
  for (int i = section[0]; i < section[1]; i++)
    {
      const struct action *action = &fused->actions[i];
      char *merged = tasks->merged + action->saved;

      if (action->code != ACTION_FINISH)
        continue;
      if (tasks->merged_length == 0)
        memcpy (merged, state + action->saved,
                state_size (fused, action->reducer));
      else
        action->reducer->merge (merged, state + action->saved, rows,
                                tasks->lengths[index], tasks->merged_length);
    }
  tasks->merged_length += tasks->lengths[index];

  if ((number + 1) % tasks->segments == 0 && tasks->pass == fused->passes - 1)
    resume_rows (tasks, machine, number, fused->passes);
}

/* Run the tasks from FIRST below END.  */
static bool
run_waves (struct morph_run *run, struct segment_tasks *tasks, int64_t first,
           int64_t end)
{
  for (tasks->first = first; tasks->first < end; tasks->first += tasks->wave)
    {
      int64_t size = min64 (tasks->wave, end - tasks->first);
      if (parallel_for_any_order (run, size, segment_task, tasks) != MORPH_DONE)
        return false;
      for (int64_t index = 0; index < size; index++)
        merge_segment (tasks, index);
    }
  return true;
}

static enum morph_answer
run_segments (const struct cpu_call *call, int64_t tiles_each)
{
  const struct fused *fused = call->program;
  struct segment_tasks tasks
      = { .tiles_each = tiles_each,
          .segments
          = ceiling_quotient (fused->geometry.columns.tiles, tiles_each) };
  int64_t count = tasks.segments * fused->geometry.rows.tiles;
  /* One tile of rows goes through all its passes before the next begins.  */
  int64_t together = fused->passes > 1 ? tasks.segments : count;
  int workers = parallel_workers (call->run, together);

  tasks.wave = min64 (
      together,
      workers * max64 (WAVE_BYTES / ((int64_t)fused->states_size + 64), 2));
  tasks.machines = machines_make (call, workers);
  tasks.states = morph_run_allocate (call->run, (size_t)(tasks.wave + 1)
                                                    * fused->states_size);
  tasks.lengths
      = morph_run_allocate (call->run, (size_t)tasks.wave * sizeof (int64_t));
  if (run_failed (call->run))
    return MORPH_REFUSED;
  tasks.merged = tasks.states + (size_t)tasks.wave * fused->states_size;

  for (int64_t first = 0; first < count; first += together)
    for (tasks.pass = 0; tasks.pass < fused->passes; tasks.pass++)
      if (!run_waves (call->run, &tasks, first, first + together))
        return MORPH_REFUSED;
  tile_stream_fence ();
  return run_failed (call->run) ? MORPH_REFUSED : MORPH_DONE;
}

/* A program that is one tile, as a loop's small steps are, needs no tasks.  */
static enum morph_answer
run_tile (const struct cpu_call *call)
{
  const struct fused *fused = call->program;
  const struct geometry *geometry = &fused->geometry;
  struct machine *machine = machines_make (call, 1);

  if (!machine)
    return MORPH_REFUSED;
  for (int axis = 0; axis < geometry->rank; axis++)
    machine->extent[axis] = geometry->shape[axis];
  machine->rows = geometry->rows.size;
  machine->column_tile = 0;
  for (int section = 0; section < 2 * fused->passes + 2; section++)
    {
      if (section == 2)
        machine->columns = geometry->columns.size;
      machine->seen = 0;
      if (fused->sections[section] < fused->sections[section + 1])
        machine_perform (machine, section);
    }
  if (fused->streams)
    tile_stream_fence ();
  return run_failed (call->run) ? MORPH_REFUSED : MORPH_DONE;
}

enum morph_answer
fused_run (const struct cpu_call *call)
{
  const struct fused *fused = call->program;
  const struct geometry *geometry = &fused->geometry;
  const struct axes *columns = &geometry->columns;

  if (!undo_log_program (call))
    return run_failed (call->run) ? MORPH_REFUSED : MORPH_DONE;
  if (is_one_tile (geometry))
    return run_tile (call);
  if ((fused->passes == 1 || geometry->swept) && columns->tiles > 1)
    {
      int64_t together = geometry->swept ? 1 : geometry->rows.tiles;
      int64_t tiles
          = max64 (units_a_task (columns->tiles * together, tile_work (fused)),
                   ceiling_quotient (LEAST_SEGMENT, columns->tile_size));
      if (2 * tiles <= columns->tiles)
        return run_segments (call, tiles);
    }
  return run_rows (call);
}

struct attached *
attached_begin (const struct cpu_call *call, int workers)
{
  return (struct attached *)machines_make (call, workers);
}

void
attached_run (struct attached *attached, int worker, int64_t first,
              int64_t count)
{
  struct machine *machine = (struct machine *)attached + worker;
  const struct geometry *geometry = &machine->fused->geometry;

  machine_start (machine);
  while (count > 0)
    {
      /* The largest part of a tile that starts at FIRST and is a box.  */
      int64_t rest = first, points = 1;
      bool whole = true;
      for (int axis = geometry->rank - 1; axis >= 0; axis--)
        {
          int64_t size = geometry->shape[axis];
          int64_t index = axis > 0 ? rest % size : rest;
          int64_t extent
              = whole ? min64 (min64 (geometry->tile[axis], size - index),
                               count / points)
                      : 1;
          rest = axis > 0 ? rest / size : 0;
          machine->index[axis] = index;
          machine->extent[axis] = extent;
          points *= extent;
          whole = whole && extent == size;
        }
      machine->rows = points;
      machine_perform (machine, 1);
      first += points;
      count -= points;
    }
}
