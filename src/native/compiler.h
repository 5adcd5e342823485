/* The system's C compiler.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_NATIVE_COMPILER_H
#define MORPH_NATIVE_COMPILER_H

#include "generate/text.h"

/* Set PROGRAM to the compiler's file, and add to IDENTITY all about it that can
   change its output.  Returns false if there is none.  */
bool compiler_find (struct text *program, struct text *identity);

/* Have PROGRAM compile STEM.c in the open FOLDER, in a process that is no child
   of ours.  If that succeeds, the file NAME appears: the library, then the
   source, then the line that `cksum' prints for those two.  Otherwise STEM.log
   has the complaints.  Either way STEM.c goes last.  Returns 0 or an errno.  */
int compiler_start (const char *program, int folder, const char *stem,
                    const char *name);

#endif
