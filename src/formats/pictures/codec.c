/* What the readers and writers of pictures share.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/pictures/codec.h"

#include "core/dtype.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum
{
  /* Compressing this many bytes takes about 10 ms.  */
  POLL_SIZE = 1 << 17,
  WRITE_BEHIND_SIZE = 1 << 22
};

const bool have_pictures = true;

static const struct
{
  const char *name;
  void (*read) (struct picture_job *, struct picture *);
  void (*write) (struct picture_job *, const struct picture *);
} formats[] = {
  [PICTURE_PNG] = { "PNG", read_png, write_png },
  [PICTURE_JPEG] = { "JPEG", read_jpeg, write_jpeg },
};

void
job_abandon (struct picture_job *job)
{
  longjmp (job->failure, 1);
}

void
job_fail (struct picture_job *job, const char *reason)
{
  morph_refuse (job->run, job->source ? MORPH_ERROR_FORMAT : MORPH_ERROR_IO,
                "cannot %s the %s: %s", job->source ? "read" : "write",
                job->format_name, reason);
  job_abandon (job);
}

void *
job_state (struct picture_job *job, size_t size, void (*close) (void *))
{
  *job->codec = (struct codec){ calloc (1, size), close };
  if (!job->codec->state)
    {
      run_refuse_memory (job->run, size);
      job_abandon (job);
    }
  return job->codec->state;
}

void
codec_close (struct codec *codec)
{
  if (codec->state)
    codec->close (codec->state);
  free (codec->state);
  codec->state = NULL;
}

void
job_advance (struct picture_job *job, int64_t size)
{
  job->work += size;
  if (job->work >= POLL_SIZE)
    {
      job->work = 0;
      morph_run_poll (job->run);
    }
}

void
job_read (struct picture_job *job, void *bytes, size_t size)
{
  if (source_read (job->run, job->source, job->position, bytes, (int64_t)size)
      != MORPH_DONE)
    job_abandon (job);
  job->position += (int64_t)size;
  job_advance (job, (int64_t)size);
}

static _Noreturn void
fail_to_write (struct picture_job *job)
{
  morph_refuse (job->run, MORPH_ERROR_IO, "%s", strerror (errno));
  job_abandon (job);
}

void
job_write (struct picture_job *job, const void *bytes, size_t size)
{
  int64_t piece = job->position / WRITE_BEHIND_SIZE;

  for (size_t done = 0; done < size;)
    {
      ssize_t count
          = write (job->file, (const char *)bytes + done, size - done);
      if (count >= 0)
        done += (size_t)count;
      else if (errno == EINTR)
        morph_run_poll (job->run);
      else
        fail_to_write (job);
    }
  job->position += (int64_t)size;
  if (job->position / WRITE_BEHIND_SIZE > piece && !write_behind (job->file))
    fail_to_write (job);
}

void
job_check_size (struct picture_job *job, int64_t height, int64_t width,
                int64_t pixels_per_byte)
{
  if (height > PICTURE_SIDE_LIMIT || width > PICTURE_SIDE_LIMIT
      || height * width > PICTURE_PIXEL_LIMIT)
    morph_refuse (job->run, MORPH_ERROR_FORMAT,
                  "the picture has %" PRId64 " by %" PRId64
                  " pixels, and the limit is %d, or %d on a side",
                  height, width, PICTURE_PIXEL_LIMIT, PICTURE_SIDE_LIMIT);
  else if (height * width / pixels_per_byte > job->source->size)
    morph_refuse (job->run, MORPH_ERROR_FORMAT,
                  "the file is truncated: it is too short for %" PRId64
                  " by %" PRId64 " pixels",
                  height, width);
  else
    return;
  job_abandon (job);
}

void
job_allocate (struct picture_job *job, struct picture *picture)
{
  picture->pixels = job->allocate (job->run, picture);
  if (!picture->pixels)
    job_abandon (job);
}

int64_t
picture_row_size (const struct picture *picture)
{
  return dtype_bytes (picture->dtype, picture->width * picture->channels);
}

enum morph_answer
picture_read (struct morph_run *run, struct codec *codec,
              enum picture_format format, const struct source *source,
              struct picture *picture, picture_allocator *allocate)
{
  struct picture_job job = { .run = run,
                             .codec = codec,
                             .format_name = formats[format].name,
                             .source = source,
                             .allocate = allocate };

  if (setjmp (job.failure))
    return MORPH_REFUSED;
  formats[format].read (&job, picture);
  return MORPH_DONE;
}

enum morph_answer
picture_write (struct morph_run *run, struct codec *codec,
               enum picture_format format, int file,
               const struct picture *picture)
{
  struct picture_job job = { .run = run,
                             .codec = codec,
                             .format_name = formats[format].name,
                             .file = file };

  if (setjmp (job.failure))
    return MORPH_REFUSED;
  formats[format].write (&job, picture);
  return MORPH_DONE;
}
