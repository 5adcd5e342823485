/* Keeping LAPACK from printing or exiting.  Our arguments are checked, but an
   overflow inside one of its routines can make it complain of its own.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_LAPACK_COMPLAINTS_H
#define MORPH_LAPACK_COMPLAINTS_H

#include <stdbool.h>

/* Between these, complaints on this thread are silent.  The second returns
   whether there was one.  */
void complaints_begin (void);
bool complaints_end (void);

#endif
