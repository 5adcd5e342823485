/* Keeping LAPACK from printing or exiting, by replacing its error handler.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "lapack/complaints.h"

#include <dlfcn.h>
#include <guile-morph/kernel-set.h>

static _Thread_local enum { ELSEWHERE, LISTENING, COMPLAINED } state;

void
complaints_begin (void)
{
  state = LISTENING;
}

bool
complaints_end (void)
{
  bool complained = state == COMPLAINED;
  state = ELSEWHERE;
  return complained;
}

typedef void handler (const char *routine, const int *argument, size_t length);

MORPH_API handler xerbla_;

/* The application's own calls of LAPACK go to the handler that this hides.  */
void
xerbla_ (const char *routine, const int *argument, size_t length)
{
  if (state != ELSEWHERE)
    {
      state = COMPLAINED;
      return;
    }
  handler *hidden = (handler *)dlsym (RTLD_NEXT, "xerbla_");
  if (hidden)
    hidden (routine, argument, length);
}
