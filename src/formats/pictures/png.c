/* PNG files, through libpng.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/pictures/codec.h"

#include <png.h>

enum
{
  /* The most bytes that one byte of a deflate stream stands for.  */
  INFLATION_LIMIT = 1032
};

struct png_state
{
  png_structp png;
  png_infop info;
};

static void
on_error (png_structp png, png_const_charp reason)
{
  job_fail (png_get_error_ptr (png), reason);
}

/* Warnings are about what does not bear on the pixels.  */
static void
on_warning (png_structp png, png_const_charp reason)
{
  (void)png, (void)reason;
}

static png_infop
create_info (struct picture_job *job, png_structp png)
{
  png_infop info = png ? png_create_info_struct (png) : NULL;

  if (!info)
    {
      morph_refuse (job->run, MORPH_ERROR_MEMORY, "libpng has no memory");
      job_abandon (job);
    }
  return info;
}

static void
use_native_order (png_structp png)
{
  if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
    png_set_swap (png);
}

/* Reading.  */

static void
close_reader (void *data)
{
  struct png_state *state = data;

  png_destroy_read_struct (&state->png, &state->info, NULL);
}

static void
on_read (png_structp png, png_bytep bytes, size_t size)
{
  job_read (png_get_io_ptr (png), bytes, size);
}

static void
configure_reader (struct picture_job *job, png_structp png)
{
  png_set_read_fn (png, job, on_read);
  /* job_check_size has limits of its own, and a message that gives them.  */
  png_set_user_limits (png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  png_set_chunk_malloc_max (png, (png_alloc_size_t)job->source->size);
  /* Texts and profiles are skipped, and so never inflated.  */
  png_set_keep_unknown_chunks (png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
  png_set_keep_unknown_chunks (png, PNG_HANDLE_CHUNK_AS_DEFAULT,
                               (png_const_bytep) "eXIf", 1);
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
  png_set_crc_action (png, PNG_CRC_QUIET_USE, PNG_CRC_QUIET_USE);
#else
  /* By default a damaged chunk of transparency would be dropped.  */
  png_set_crc_action (png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
#endif
}

void
read_png (struct picture_job *job, struct picture *picture)
{
  struct png_state *state = job_state (job, sizeof *state, close_reader);
  png_structp png = state->png = png_create_read_struct (
      PNG_LIBPNG_VER_STRING, job, on_error, on_warning);
  png_infop info = state->info = create_info (job, png);

  configure_reader (job, png);
  png_read_info (png, info);
  picture->height = png_get_image_height (png, info);
  picture->width = png_get_image_width (png, info);
  job_check_size (
      job, picture->height, picture->width,
      INFLATION_LIMIT * 8
          / (png_get_bit_depth (png, info) * png_get_channels (png, info)));

  png_set_expand (png);
  use_native_order (png);
  int passes = png_set_interlace_handling (png);
  png_read_update_info (png, info);
  picture->channels = png_get_channels (png, info);
  picture->dtype = png_get_bit_depth (png, info) == 16 ? MORPH_u16 : MORPH_u8;
  job_allocate (job, picture);

  int64_t row_size = picture_row_size (picture);
  for (int pass = 0; pass < passes; pass++)
    for (int64_t row = 0; row < picture->height; row++)
      {
        png_read_row (png, picture->pixels + row * row_size, NULL);
        job_advance (job, row_size);
      }
  png_read_end (png, info);

  png_uint_32 size = 0;
  png_bytep exif = NULL;
  png_get_eXIf_1 (png, info, &size, &exif);
  picture->orientation = exif_orientation (exif, size);
}

/* Writing.  */

static void
close_writer (void *data)
{
  struct png_state *state = data;

  png_destroy_write_struct (&state->png, &state->info);
}

static void
on_write (png_structp png, png_bytep bytes, size_t size)
{
  job_write (png_get_io_ptr (png), bytes, size);
}

static void
on_flush (png_structp png)
{
  (void)png;
}

void
write_png (struct picture_job *job, const struct picture *picture)
{
  static const int color_types[]
      = { PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
          PNG_COLOR_TYPE_RGB_ALPHA };
  struct png_state *state = job_state (job, sizeof *state, close_writer);
  png_structp png = state->png = png_create_write_struct (
      PNG_LIBPNG_VER_STRING, job, on_error, on_warning);
  png_infop info = state->info = create_info (job, png);
  int64_t row_size = picture_row_size (picture);

  png_set_write_fn (png, job, on_write, on_flush);
  png_set_IHDR (png, info, (png_uint_32)picture->width,
                (png_uint_32)picture->height,
                picture->dtype == MORPH_u16 ? 16 : 8,
                color_types[picture->channels - 1], PNG_INTERLACE_NONE,
                PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_write_info (png, info);
  use_native_order (png);
  for (int64_t row = 0; row < picture->height; row++)
    {
      png_write_row (png, picture->pixels + row * row_size);
      job_advance (job, row_size);
    }
  png_write_end (png, NULL);
}
