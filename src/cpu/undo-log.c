/* The undo log of a run that overwrites donated storage.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/undo-log.h"

#include <stdlib.h>
#include <string.h>

/* This follows an entry's bytes, so that entries can be read backwards.  */
struct trailer
{
  char *address;
  size_t size;
};

static _Thread_local struct undo_log *current;

static int
by_address (const void *a, const void *b)
{
  uintptr_t x = (uintptr_t)((const struct undo_log_storage *)a)->memory;
  uintptr_t y = (uintptr_t)((const struct undo_log_storage *)b)->memory;

  return (x > y) - (x < y);
}

void
undo_log_begin (struct undo_log *undo_log)
{
  qsort (undo_log->storages, (size_t)undo_log->count,
         sizeof *undo_log->storages, by_address);
  undo_log->outer = current;
  current = undo_log;
}

void
undo_log_end (struct undo_log *undo_log, bool undo)
{
  while (undo && undo_log->used > 0)
    {
      struct trailer trailer;
      undo_log->used -= sizeof trailer;
      memcpy (&trailer, undo_log->entries + undo_log->used, sizeof trailer);
      undo_log->used -= trailer.size;
      memcpy (trailer.address, undo_log->entries + undo_log->used,
              trailer.size);
    }
  free (undo_log->entries);
  current = undo_log->outer;
}

static struct undo_log_storage *
storage_at (void *memory)
{
  struct undo_log_storage key = { .memory = memory };

  return current ? bsearch (&key, current->storages, (size_t)current->count,
                            sizeof key, by_address)
                 : NULL;
}

bool
undo_log_covers (void *memory)
{
  return storage_at (memory) != NULL;
}

static bool
reserve (size_t size, struct morph_run *run)
{
  if (size <= current->room - current->used)
    return true;

  size_t room = current->used + size + current->room / 2;
  char *entries = realloc (current->entries, room);
  if (!entries)
    {
      run_refuse_memory (run, room);
      return false;
    }
  current->entries = entries;
  current->room = room;
  return true;
}

static void
append (char *address, size_t size)
{
  struct trailer trailer = { address, size };

  memcpy (current->entries + current->used, address, size);
  memcpy (current->entries + current->used + size, &trailer, sizeof trailer);
  current->used += size + sizeof trailer;
}

bool
undo_log_expect (const struct cpu_call *call, int index, int64_t rows,
                 int64_t length, int64_t step)
{
  const struct morph_binding *binding = &call->bindings[index];
  struct undo_log_storage *storage = storage_at (binding->memory);

  if (!storage || storage->saved || storage->spoiled)
    return false;

  size_t size = dtype_size (call->kernel->layouts[index].dtype);
  size_t each = (size_t)length * size
                + (step == 1 ? 1 : (size_t)length) * sizeof (struct trailer);
  if ((size_t)rows < (size_t)binding->size / each)
    return reserve ((size_t)rows * each, call->run);

  if (reserve ((size_t)binding->size + sizeof (struct trailer), call->run))
    {
      append (binding->memory, (size_t)binding->size);
      storage->saved = true;
    }
  return false;
}

void
undo_log_save (char *row, int64_t length, int64_t step, int64_t size)
{
  if (step == 1)
    append (row, (size_t)(length * size));
  else
    for (int64_t i = 0; i < length; i++)
      append (row + i * step * size, (size_t)size);
}

static void
save_window (const struct cpu_call *call, int index,
             struct undo_log_storage *storage)
{
  const struct morph_layout *layout = &call->kernel->layouts[index];
  int64_t size = (int64_t)dtype_size (layout->dtype);
  int outer = layout->rank > 0 ? layout->rank - 1 : 0;
  int64_t rows = extents_product (layout->shape, outer);
  int64_t length = layout->rank > 0 ? layout->shape[outer] : 1;
  int64_t step = layout->rank > 0 ? layout->strides[outer] : 1;

  /* Saving all would cost what donating spares.  The planner has seen to it
     that no value can make the rest of the run fail.  */
  if (rows * length * size == call->bindings[index].size)
    storage->spoiled = true;
  else if (undo_log_expect (call, index, rows, length, step))
    for (int64_t row = 0; row < rows; row++)
      {
        int64_t offset = outer > 0 ? position_offset (row, outer, layout->shape,
                                                      layout->strides)
                                   : 0;
        undo_log_save ((char *)cpu_operand (call, index) + offset * size,
                       length, step, size);
      }
}

static bool
copies_onto_itself (const struct cpu_call *call)
{
  const struct morph_program *program = call->kernel->program;
  const struct morph_instruction *code = program->instructions;

  /* The planner lets a load share a store's memory only at the same places.  */
  return program->length == 2 && code[0].code == MORPH_LOAD
         && storage_at (call->bindings[code[1].detail].memory)
         && cpu_operand (call, code[0].detail)
                == cpu_operand (call, code[1].detail);
}

bool
undo_log_program (const struct cpu_call *call)
{
  const struct morph_program *program = call->kernel->program;

  if (!current)
    return true;
  if (copies_onto_itself (call))
    return false;
  for (int i = 0; i < program->length; i++)
    if (program->instructions[i].code == MORPH_STORE)
      {
        int index = program->instructions[i].detail;
        struct undo_log_storage *storage
            = storage_at (call->bindings[index].memory);
        if (storage)
          save_window (call, index, storage);
      }
  return !run_failed (call->run);
}
