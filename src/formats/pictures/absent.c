/* What stands for the pictures in a build without their libraries.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/pictures/pictures.h"

const bool have_pictures = false;

static enum morph_answer
refuse (struct morph_run *run)
{
  return morph_refuse (run, MORPH_ERROR_UNSUPPORTED,
                       "this build has no PNG or JPEG\nhint: install libpng "
                       "and libjpeg, and build again");
}

void
codec_close (struct codec *codec)
{
  (void)codec;
}

enum morph_answer
picture_read (struct morph_run *run, struct codec *codec,
              enum picture_format format, const struct source *source,
              struct picture *picture, picture_allocator *allocate)
{
  (void)codec, (void)format, (void)source, (void)picture, (void)allocate;
  return refuse (run);
}

enum morph_answer
picture_write (struct morph_run *run, struct codec *codec,
               enum picture_format format, int file,
               const struct picture *picture)
{
  (void)codec, (void)format, (void)file, (void)picture;
  return refuse (run);
}
