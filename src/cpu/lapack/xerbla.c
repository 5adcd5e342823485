/* Keeping LAPACK from printing or exiting, by replacing its error handler.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/lapack/xerbla.h"

#include <dlfcn.h>
#include <guile-morph/kernel-set.h>

static _Thread_local enum { UNTRAPPED, TRAPPED, CALLED } state;

void
xerbla_trap_begin (void)
{
  state = TRAPPED;
}

bool
xerbla_trap_end (void)
{
  bool called = state == CALLED;
  state = UNTRAPPED;
  return called;
}

typedef void handler (const char *routine, const int *argument, size_t length);

MORPH_API handler xerbla_;

/* The application's own calls of LAPACK go to the handler that this hides.  */
void
xerbla_ (const char *routine, const int *argument, size_t length)
{
  if (state != UNTRAPPED)
    {
      state = CALLED;
      return;
    }
  handler *hidden = (handler *)dlsym (RTLD_NEXT, "xerbla_");
  if (hidden)
    hidden (routine, argument, length);
}
