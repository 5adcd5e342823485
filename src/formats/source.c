/* Bytes to parse, from memory or from a file, and bytes to write.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/source.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum morph_answer
source_read (struct morph_run *run, const struct source *source, int64_t offset,
             void *buffer, int64_t size)
{
  if (offset < 0 || size < 0 || size > source->size - offset)
    return morph_refuse (run, MORPH_ERROR_FORMAT, "the file is truncated");
  if (source->file < 0)
    {
      if (size > 0)
        memcpy (buffer, source->memory + offset, (size_t)size);
      return MORPH_DONE;
    }

  for (int64_t done = 0; done < size;)
    {
      ssize_t count = pread (source->file, (char *)buffer + done,
                             (size_t)(size - done), offset + done);
      if (count > 0)
        done += count;
      else if (count == 0)
        return morph_refuse (run, MORPH_ERROR_IO,
                             "the file shrank while it was being read");
      else if (errno != EINTR)
        return morph_refuse (run, MORPH_ERROR_IO, "%s", strerror (errno));
    }
  return MORPH_DONE;
}

bool
write_behind (int file)
{
  /* The kernel reports a failed write once: here, or else in the fsync.  Other
     errors only mean that the file is not on a disk.  */
  return sync_file_range (file, 0, 0,
                          SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE)
             == 0
         || (errno != EIO && errno != ENOSPC && errno != EDQUOT);
}
