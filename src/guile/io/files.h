/* What the primitives of the file formats share.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GUILE_IO_FILES_H
#define MORPH_GUILE_IO_FILES_H

#include "formats/source.h"
#include "guile/extension.h"

/* Scheme's source is a vector of its name, its size, and a bytevector or a file
   descriptor.  Keep it alive while the result is in use.  */
struct source scm_to_source (SCM source);
SCM source_name (SCM source);

/* If RUN was refused, raise that as an error about the file called NAME.  */
void check_file_run (struct morph_run *run, SCM name);

#endif
