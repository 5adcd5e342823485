/* Fuzz the readers of PNG and JPEG files.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/pictures/pictures.h"
#include "fuzz.h"

static uint8_t *
allocate (struct morph_run *run, struct picture *picture)
{
  assert (picture->height >= 1 && picture->height <= PICTURE_SIDE_LIMIT);
  assert (picture->width >= 1 && picture->width <= PICTURE_SIDE_LIMIT);
  assert (picture->height * picture->width <= PICTURE_PIXEL_LIMIT);
  assert (picture->channels >= 1 && picture->channels <= 4);

  size_t size = (size_t)dtype_bytes (
      picture->dtype, picture->height * picture->width * picture->channels);
  /* A larger picture takes longer, and reaches no more code.  */
  if (size > 1 << 20)
    {
      run_refuse_memory (run, size);
      return NULL;
    }
  return malloc (size);
}

int
LLVMFuzzerTestOneInput (const char *bytes, size_t size)
{
  struct source source = { bytes, -1, (int64_t)size };
  struct picture picture = { 0 };
  struct codec codec = { 0 };
  struct morph_run run;

  run_init (&run, 1, NULL);
  bool done
      = picture_read (&run, &codec,
                      size && *bytes == '\xff' ? PICTURE_JPEG : PICTURE_PNG,
                      &source, &picture, allocate)
        == MORPH_DONE;
  assert (!done || (picture.orientation >= 1 && picture.orientation <= 8));
  codec_close (&codec);
  free (picture.pixels);
  finish_run (&run, done);
  return 0;
}
