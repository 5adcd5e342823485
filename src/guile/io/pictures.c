/* Primitives for PNG and JPEG files.  A FORMAT is the symbol png or jpeg.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/pictures/pictures.h"
#include "guile/io/files.h"

PRIMITIVE ("%have-pictures?", 0, has_pictures, (void))
{
  return scm_from_bool (have_pictures);
}

static enum picture_format
scm_to_picture_format (SCM format)
{
  return scm_is_eq (format, scm_from_utf8_symbol ("png")) ? PICTURE_PNG
                                                          : PICTURE_JPEG;
}

static void
close_codec (void *codec)
{
  codec_close (codec);
}

/* Begin RUN, and a dynwind context at whose end CODEC is closed.  */
static void
begin_codec (struct morph_run *run, struct codec *codec)
{
  run_init (run, 1, poll_guile);
  scm_dynwind_begin (0);
  scm_dynwind_unwind_handler (close_codec, codec, SCM_F_WIND_EXPLICITLY);
}

struct stored_picture
{
  struct picture picture;
  SCM storage;
};

static uint8_t *
allocate_storage (struct morph_run *run, struct picture *picture)
{
  SCM storage = storage_make (picture->dtype, picture->height * picture->width
                                                  * picture->channels);

  (void)run;
  ((struct stored_picture *)picture)->storage = storage;
  return (uint8_t *)SCM_BYTEVECTOR_CONTENTS (storage);
}

/* The list (DTYPE SHAPE ORIENTATION STORAGE) of the picture in OBJECT.  */
PRIMITIVE ("%read-picture", 2, read_picture, (SCM object, SCM format))
{
  struct source source = scm_to_source (object);
  struct stored_picture stored = { .storage = SCM_BOOL_F };
  struct picture *picture = &stored.picture;
  struct codec codec = { 0 };
  struct morph_run run;

  begin_codec (&run, &codec);
  picture_read (&run, &codec, scm_to_picture_format (format), &source, picture,
                allocate_storage);
  scm_dynwind_end ();
  check_file_run (&run, source_name (object));

  int64_t shape[] = { picture->height, picture->width, picture->channels };
  return scm_list_4 (scm_from_dtype (picture->dtype),
                     scm_from_extents (shape, 3),
                     scm_from_int (picture->orientation), stored.storage);
}

/* Write a picture into the descriptor FILE, of the file called NAME.  SHAPE is
   a list of three, and the pixels begin at the byte START of STORAGE.  */
PRIMITIVE ("%write-picture", 7, write_picture,
           (SCM name, SCM file, SCM format, SCM dtype, SCM shape, SCM storage,
            SCM start))
{
  struct picture picture = {
    .height = scm_to_int64 (scm_car (shape)),
    .width = scm_to_int64 (scm_cadr (shape)),
    .channels = scm_to_int (scm_caddr (shape)),
    .dtype = scm_to_dtype (dtype),
    .pixels
    = (uint8_t *)SCM_BYTEVECTOR_CONTENTS (storage) + scm_to_int64 (start),
  };
  struct codec codec = { 0 };
  struct morph_run run;

  begin_codec (&run, &codec);
  picture_write (&run, &codec, scm_to_picture_format (format),
                 scm_to_int (file), &picture);
  scm_dynwind_end ();
  scm_remember_upto_here_1 (storage);
  check_file_run (&run, name);
  return SCM_UNSPECIFIED;
}
