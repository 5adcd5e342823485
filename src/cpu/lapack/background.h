/* Background calls: long work that cannot be stopped runs on a thread of its
   own, so that its caller can poll, and be interrupted.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_LAPACK_BACKGROUND_H
#define MORPH_CPU_LAPACK_BACKGROUND_H

#include "core/run.h"

/* This stands at the start of memory from run_allocate_counted.  */
struct background_call
{
  /* It must touch no other memory of the run's.  */
  void (*work) (struct background_call *call);
  bool done;
};

/* Do CALL's work, and poll RUN until it is done.  If a poll does not return,
   the work goes on, holding a reference to its memory, and the process waits
   for it before exiting.  Return false if RUN is refused; or if a poll returned
   in a forked child, where the work is left half done.  */
bool background_call (struct background_call *call, struct morph_run *run);

#endif
