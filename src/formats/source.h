/* Bytes to parse, from memory or from a file, and bytes to write.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_FORMATS_SOURCE_H
#define MORPH_FORMATS_SOURCE_H

#include "core/run.h"

/* SIZE bytes at MEMORY or, if FILE is not -1, in that descriptor.  A file is
   read and not mapped, so that one which shrinks gives an error, not SIGBUS. */
struct source
{
  const char *memory;
  int file;
  int64_t size;
};

/* Copy SIZE bytes from OFFSET on to BUFFER.  Any thread may call this.  */
enum morph_answer source_read (struct morph_run *run,
                               const struct source *source, int64_t offset,
                               void *buffer, int64_t size);

/* A copy of SIZE bytes from OFFSET on in RUN's temporary memory, or null after
   a refusal.  */
char *source_copy (struct morph_run *run, const struct source *source,
                   int64_t offset, int64_t size);

/* Give the SIZE bytes of whole ELEMENTS, as read, their form in memory.
   SWAPPED says that their byte order is not the machine's.  */
void decode_elements (enum morph_dtype dtype, bool swapped, char *elements,
                      int64_t size);

/* Like source_read and then decode_elements, on all of RUN's threads.  */
enum morph_answer source_read_elements (struct morph_run *run,
                                        const struct source *source,
                                        int64_t offset, enum morph_dtype dtype,
                                        bool swapped, void *elements,
                                        int64_t size);

/* Wait for the part of FILE that is on its way to the disk, and send the rest
   after it.  A writer that calls this every few megabytes leaves little for the
   final fsync, which cannot be interrupted.  False, with errno set, if a write
   has failed.  */
bool write_behind (int file);

#endif
