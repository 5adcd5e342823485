/* Bytes to parse, from memory or from a file, and bytes to write.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/source.h"

#include "core/dtype.h"
#include "core/layout.h"
#include "core/threads.h"

#include <byteswap.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum
{
  /* A huge page, so that two workers seldom fault on the same one.  */
  PIECE_SIZE = 2 << 20
};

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

char *
source_copy (struct morph_run *run, const struct source *source, int64_t offset,
             int64_t size)
{
  char *bytes = morph_run_allocate (run, (size_t)size);

  return bytes && source_read (run, source, offset, bytes, size) == MORPH_DONE
             ? bytes
             : NULL;
}

#define SWAP_EACH(bits)                                                        \
  for (int64_t i = 0; i < size; i += (bits) / 8)                               \
    {                                                                          \
      uint##bits##_t word;                                                     \
      memcpy (&word, elements + i, sizeof word);                               \
      word = bswap_##bits (word);                                              \
      memcpy (elements + i, &word, sizeof word);                               \
    }

void
decode_elements (enum morph_dtype dtype, bool swapped, char *elements,
                 int64_t size)
{
  const struct dtype_info *info = &dtype_table[dtype];
  size_t part = info->kind == KIND_COMPLEX ? info->size / 2 : info->size;

  if (dtype == MORPH_bool)
    for (int64_t i = 0; i < size; i++)
      elements[i] = (char)(elements[i] != 0);
  else if (swapped && part == 2)
    SWAP_EACH (16)
  else if (swapped && part == 4)
    SWAP_EACH (32)
  else if (swapped && part == 8)
    SWAP_EACH (64)
}

struct reading
{
  struct morph_run *run;
  const struct source *source;
  int64_t offset;
  enum morph_dtype dtype;
  bool swapped;
  char *elements;
  int64_t size;
};

static void
read_piece (void *data, int64_t index, int worker)
{
  const struct reading *reading = data;
  int64_t start = index * PIECE_SIZE;
  int64_t size = min64 (PIECE_SIZE, reading->size - start);
  char *piece = reading->elements + start;

  (void)worker;
  if (source_read (reading->run, reading->source, reading->offset + start,
                   piece, size)
      == MORPH_DONE)
    decode_elements (reading->dtype, reading->swapped, piece, size);
}

enum morph_answer
source_read_elements (struct morph_run *run, const struct source *source,
                      int64_t offset, enum morph_dtype dtype, bool swapped,
                      void *elements, int64_t size)
{
  struct reading reading
      = { run, source, offset, dtype, swapped, elements, size };

  return parallel_for (run, ceiling_quotient (size, PIECE_SIZE), read_piece,
                       &reading);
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
