/* Reading and writing pictures, through libpng and libjpeg.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_FORMATS_PICTURES_H
#define MORPH_FORMATS_PICTURES_H

#include "formats/source.h"

enum picture_format
{
  PICTURE_PNG,
  PICTURE_JPEG
};

enum
{
  PICTURE_SIDE_LIMIT = 1000000,
  PICTURE_PIXEL_LIMIT = 1 << 28
};

/* False in a build without the libraries, which refuses all pictures.  */
extern const bool have_pictures;

/* Rows of pixels, each of grey or of red, green and blue, and then perhaps
   alpha.  */
struct picture
{
  int64_t height, width;
  int channels;
  enum morph_dtype dtype; /* u8 or u16.  */
  int orientation;        /* Exif's, from 1 to 8; 1 is as the rows lie.  */
  uint8_t *pixels;
};

/* What a library holds while it works.  Zero it first, and pass it to
   codec_close however the work ends: a poll may not return.  */
struct codec
{
  void *state;
  void (*close) (void *state);
};

void codec_close (struct codec *codec);

/* Return memory for the pixels of PICTURE, whose shape is set and within the
   limits.  It may escape, as a poll does, or refuse RUN and return null.  */
typedef uint8_t *picture_allocator (struct morph_run *run,
                                    struct picture *picture);

enum morph_answer picture_read (struct morph_run *run, struct codec *codec,
                                enum picture_format format,
                                const struct source *source,
                                struct picture *picture,
                                picture_allocator *allocate);

/* Write PICTURE, which FORMAT can hold, to the descriptor FILE.  */
enum morph_answer picture_write (struct morph_run *run, struct codec *codec,
                                 enum picture_format format, int file,
                                 const struct picture *picture);

#endif
