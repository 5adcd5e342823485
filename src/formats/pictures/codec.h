/* What the readers and writers of pictures share.  Both libraries report an
   error by a jump, so these functions do too: each refuses the job's run, and
   jumps back into picture_read or picture_write.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_FORMATS_PICTURES_CODEC_H
#define MORPH_FORMATS_PICTURES_CODEC_H

#include "formats/pictures/pictures.h"

#include <setjmp.h>

struct picture_job
{
  struct morph_run *run;
  struct codec *codec;
  const char *format_name;
  const struct source *source; /* Null in writing.  */
  picture_allocator *allocate;
  int file;
  int64_t position;
  int64_t work; /* Bytes since the last poll.  */
  jmp_buf failure;
};

/* Jump, when the run has been refused.  */
_Noreturn void job_abandon (struct picture_job *job);

/* Fail for a library's REASON, which in reading is the file's fault.  */
_Noreturn void job_fail (struct picture_job *job, const char *reason);

/* SIZE bytes of zeros, which codec_close passes to CLOSE and then frees.  */
void *job_state (struct picture_job *job, size_t size, void (*close) (void *));

/* Count SIZE bytes of work, and poll if that is due.  */
void job_advance (struct picture_job *job, int64_t size);

/* Read or write the file's next SIZE BYTES.  */
void job_read (struct picture_job *job, void *bytes, size_t size);
void job_write (struct picture_job *job, const void *bytes, size_t size);

/* Check a header's size against the limits, and against the file, in which a
   byte stands for at most PIXELS_PER_BYTE.  */
void job_check_size (struct picture_job *job, int64_t height, int64_t width,
                     int64_t pixels_per_byte);

/* Set the pixels of PICTURE, whose shape has been checked.  */
void job_allocate (struct picture_job *job, struct picture *picture);

int64_t picture_row_size (const struct picture *picture);

/* The orientation in the SIZE BYTES of Exif data, or else 1.  */
int exif_orientation (const uint8_t *bytes, size_t size);

void read_png (struct picture_job *job, struct picture *picture);
void write_png (struct picture_job *job, const struct picture *picture);
void read_jpeg (struct picture_job *job, struct picture *picture);
void write_jpeg (struct picture_job *job, const struct picture *picture);

#endif
