/* The undo log of a run that overwrites donated storage: what that held, so
   that a failure can put it back.  It belongs to the thread that runs the plan.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_UNDO_LOG_H
#define MORPH_CPU_UNDO_LOG_H

#include "cpu/kernel.h"

struct undo_log_storage
{
  void *memory;
  int number;   /* The caller's, to know it by.  */
  bool saved;   /* All of it is in the undo log.  */
  bool spoiled; /* It was overwritten whole, without being saved.  */
};

struct undo_log
{
  int count;
  struct undo_log_storage *storages;
  char *entries;
  size_t used, room;
  struct undo_log *outer;
};

/* Make UNDO_LOG, of which COUNT and STORAGES are set, this thread's.  This
   reorders STORAGES.  */
void undo_log_begin (struct undo_log *undo_log);

/* End UNDO_LOG, and with UNDO restore its storages, but for spoiled ones.  */
void undo_log_end (struct undo_log *undo_log, bool undo);

/* Whether MEMORY is a storage of this thread's undo log.  */
bool undo_log_covers (void *memory);

/* Get ready for ROWS rows of LENGTH elements, STEP apart, to be written in
   operand number INDEX of CALL.  Returns whether each must be given to
   undo_log_save.  The run is refused if there is no memory.  */
bool undo_log_expect (const struct cpu_call *call, int index, int64_t rows,
                      int64_t length, int64_t step);

/* Save a row that was expected, whose elements have SIZE bytes.  */
void undo_log_save (char *row, int64_t length, int64_t step, int64_t size);

/* Save what the fused program of CALL will overwrite.  Returns false if there
   is no need to run it, since it copies elements onto themselves.  */
bool undo_log_program (const struct cpu_call *call);

#endif
