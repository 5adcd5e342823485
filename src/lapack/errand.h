/* Errands: long work that cannot be stopped, done so that it can be abandoned.

   An errand has a thread and memory of its own.  Its caller fills the memory,
   has work done on it, and reads it, polling all the while.  If a poll does not
   return, the work runs to its end, and soon afterwards the errand frees
   itself.  The process waits for such work before it exits.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_LAPACK_ERRAND_H
#define MORPH_LAPACK_ERRAND_H

#include "core/run.h"

/* The caller's claim on an errand, which needs no cleaning up.  */
struct errand
{
  struct morph_run *run;
  uint64_t ticket;
  void *memory;
  bool polls;
  /* A poll returned so late that the memory was gone, or in a forked child.  */
  bool lost;
};

/* Start an errand with SIZE bytes, or refuse RUN and return false.  Without
   POLLS, it is never interrupted and never lost.  */
bool errand_begin (struct errand *errand, struct morph_run *run, size_t size,
                   bool polls);

/* Let the user interrupt.  Return false if the errand is lost.  */
bool errand_poll (struct errand *errand);

/* Have WORK done, which must touch only the errand's memory, and wait for it.
   Return false if the errand is lost.  */
bool errand_do (struct errand *errand, void (*work) (void *memory));

void errand_end (struct errand *errand);

#endif
