/* Writing a .npz archive, with libzip, into a file that is already open.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/numpy/npz.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <zip.h>

enum
{
  WRITE_BEHIND_SIZE = 4 << 20
};

struct sink
{
  struct morph_run *run;
  int file;
  int64_t position, size, unsent;
  zip_error_t error;
};

static zip_int64_t
write_bytes (struct sink *sink, const char *bytes, int64_t size)
{
  for (int64_t done = 0; done < size && !run_failed (sink->run);)
    {
      ssize_t count = pwrite (sink->file, bytes + done, (size_t)(size - done),
                              sink->position + done);
      if (count >= 0)
        done += count;
      else if (errno != EINTR)
        morph_refuse (sink->run, MORPH_ERROR_IO, "%s", strerror (errno));
    }
  sink->position += size;
  if (sink->size < sink->position)
    sink->size = sink->position;
  sink->unsent += size;
  if (sink->unsent >= WRITE_BEHIND_SIZE)
    {
      sink->unsent = 0;
      if (!write_behind (sink->file))
        morph_refuse (sink->run, MORPH_ERROR_IO, "%s", strerror (errno));
    }
  if (!run_failed (sink->run))
    return size;
  zip_error_set (&sink->error, ZIP_ER_WRITE, EIO);
  return -1;
}

/* To libzip, the sink is an empty archive that it may write anew.  */
static zip_int64_t
serve_sink (void *state, void *data, zip_uint64_t size,
            zip_source_cmd_t command)
{
  struct sink *sink = state;

  switch (command)
    {
    case ZIP_SOURCE_SUPPORTS:
      return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_STAT:
      zip_stat_init (data);
      ((zip_stat_t *)data)->valid = ZIP_STAT_SIZE;
      return sizeof (zip_stat_t);
    case ZIP_SOURCE_ERROR:
      return zip_error_to_data (&sink->error, data, size);
    case ZIP_SOURCE_WRITE:
      return write_bytes (sink, data, (int64_t)size);
    case ZIP_SOURCE_TELL_WRITE:
      return sink->position;
    case ZIP_SOURCE_SEEK_WRITE:
      sink->position = zip_source_seek_compute_offset (
          sink->position, sink->size, data, size, &sink->error);
      return sink->position < 0 ? -1 : 0;
    default:
      return 0;
    }
}

static bool
add_member (zip_t *zip, const struct npz_member *member)
{
  zip_buffer_fragment_t parts[]
      = { { member->header, member->header_size },
          { member->elements, member->elements_size } };
  zip_source_t *source = zip_source_buffer_fragment (
      zip, parts, member->elements_size ? 2 : 1, 0);
  zip_int64_t index
      = source ? zip_file_add (zip, member->name, source, ZIP_FL_ENC_UTF_8)
               : -1;

  if (index < 0)
    zip_source_free (source);
  return index >= 0
         && zip_set_file_compression (zip, index, ZIP_CM_STORE, 0) == 0;
}

static void
write_archive (struct sink *sink, const struct npz_member *members,
               size_t count)
{
  zip_source_t *source
      = zip_source_function_create (serve_sink, sink, &sink->error);
  zip_t *zip = source
                   ? zip_open_from_source (source, ZIP_TRUNCATE, &sink->error)
                   : NULL;
  size_t added = 0;

  if (!zip)
    {
      zip_source_free (source);
      morph_refuse (sink->run, MORPH_ERROR_IO, "%s",
                    zip_error_strerror (&sink->error));
      return;
    }
  while (added < count && add_member (zip, &members[added]))
    added++;
  if (added < count || zip_close (zip) != 0)
    {
      morph_refuse (sink->run, MORPH_ERROR_IO, "%s", zip_strerror (zip));
      zip_discard (zip);
    }
}

enum morph_answer
npz_write (struct morph_run *run, int file, const struct npz_member *members,
           size_t count)
{
  /* libzip writes nothing for an archive without members.  */
  static const char empty_archive[22] = "PK\5\6";
  struct sink sink = { .run = run, .file = file };

  zip_error_init (&sink.error);
  if (count == 0)
    write_bytes (&sink, empty_archive, sizeof empty_archive);
  else
    write_archive (&sink, members, count);
  zip_error_fini (&sink.error);
  return run_failed (run) ? MORPH_REFUSED : MORPH_DONE;
}
