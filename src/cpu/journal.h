/* The journal of a run that overwrites donated storage: what that held, so that
   a failure can put it back.  It belongs to the thread that runs the plan.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_JOURNAL_H
#define MORPH_CPU_JOURNAL_H

#include "cpu/kernel.h"

struct journal_storage
{
  void *memory;
  bool saved;   /* All of it is in the journal.  */
  bool spoiled; /* It was overwritten whole, without being saved.  */
};

struct journal
{
  int count;
  struct journal_storage *storages;
  char *entries;
  size_t used, room;
  struct journal *outer;
};

/* Make JOURNAL, of which COUNT and STORAGES are set, this thread's.  */
void journal_begin (struct journal *journal);

/* End JOURNAL, and with UNDO restore its storages, but for spoiled ones.  */
void journal_end (struct journal *journal, bool undo);

/* Get ready for ROWS rows of LENGTH elements, STEP apart, to be written in
   operand number INDEX of CALL.  Returns whether each must be given to
   journal_save.  The run is refused if there is no memory.  */
bool journal_expect (const struct cpu_call *call, int index, int64_t rows,
                     int64_t length, int64_t step);

/* Save a row that was expected, whose elements have SIZE bytes.  */
void journal_save (char *row, int64_t length, int64_t step, int64_t size);

/* Save what the fused program of CALL will overwrite.  Returns false if there
   is no need to run it, since it copies elements onto themselves.  */
bool journal_program (const struct cpu_call *call);

#endif
