/* JPEG files, through libjpeg.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/pictures/codec.h"

#include "core/layout.h"

#include <stdio.h>
#include <string.h>

/* These need stdio.h first, and each other in this order.  */
#include <jpeglib.h>

#include <jerror.h>

enum
{
  BUFFER_SIZE = 1 << 16,
  /* A scan of a few bytes can make the decoder visit every block.  */
  SCAN_LIMIT = 500,
  /* Huffman codes take at least a bit for each block of 64 pixels, of a
     component that may have half the resolution along each side.  */
  MOST_PIXELS_PER_BYTE = 8 * 64 * 4,
  QUALITY = 95
};

struct jpeg_state
{
  union
  {
    struct jpeg_common_struct common;
    struct jpeg_decompress_struct reader;
    struct jpeg_compress_struct writer;
  };
  struct picture_job *job;
  struct jpeg_error_mgr errors;
  struct jpeg_progress_mgr progress;
  struct jpeg_source_mgr input;
  struct jpeg_destination_mgr output;
  JOCTET buffer[BUFFER_SIZE];
};

/* Each callback gets a pointer to the union that begins the state.  */
static struct jpeg_state *
state_of (void *library)
{
  return library;
}

static void
on_error (j_common_ptr common)
{
  struct picture_job *job = state_of (common)->job;
  char reason[JMSG_LENGTH_MAX];

  common->err->format_message (common, reason);
  if (common->err->msg_code == JERR_OUT_OF_MEMORY)
    morph_refuse (job->run, MORPH_ERROR_MEMORY, "libjpeg has no memory");
  job_fail (job, reason);
}

/* Whether the COUNT bytes that were skipped before a marker are padding, as
   cameras write it, and not the rest of a scan that damage has cut short.  */
static bool
skipped_padding (struct jpeg_state *state, int count)
{
  struct picture_job *job = state->job;
  uint8_t bytes[64];
  int64_t size = min64 (count, sizeof bytes);
  int64_t end = job->position - (int64_t)state->input.bytes_in_buffer;

  if (state->reader.input_scan_number == 0 || count <= 4)
    return true;
  if (source_read (job->run, job->source, end - size, bytes, size)
      != MORPH_DONE)
    job_abandon (job);
  for (int64_t i = 0; i < size; i++)
    if (bytes[i] != 0 && bytes[i] != 0xff)
      return false;
  return true;
}

/* The library only warns of damage, and makes up the pixels that it lacks.  */
static void
on_message (j_common_ptr common, int level)
{
  if (level >= 0)
    return;
  switch (common->err->msg_code)
    {
    /* Odd headers, on good pixels.  */
    case JWRN_ADOBE_XFORM:
    case JWRN_JFIF_MAJOR:
    case JWRN_NOT_SEQUENTIAL:
      return;
    case JWRN_EXTRANEOUS_DATA:
      if (skipped_padding (state_of (common), common->err->msg_parm.i[0]))
        return;
      break;
    default:
      break;
    }
  on_error (common);
}

static void
close_state (void *data)
{
  jpeg_destroy (&state_of (data)->common);
}

static struct jpeg_state *
create_state (struct picture_job *job)
{
  struct jpeg_state *state = job_state (job, sizeof *state, close_state);

  state->job = job;
  state->common.err = jpeg_std_error (&state->errors);
  state->errors.error_exit = on_error;
  state->errors.emit_message = on_message;
  return state;
}

/* Reading.  */

static void
on_start_or_end (j_decompress_ptr reader)
{
  (void)reader;
}

static boolean
on_empty_input (j_decompress_ptr reader)
{
  struct jpeg_state *state = state_of (reader);
  int64_t left = state->job->source->size - state->job->position;
  /* Asking for a byte past the end reports the truncation.  */
  size_t size = (size_t)max64 (1, min64 (left, BUFFER_SIZE));

  job_read (state->job, state->buffer, size);
  state->input.next_input_byte = state->buffer;
  state->input.bytes_in_buffer = size;
  return TRUE;
}

static void
on_skip (j_decompress_ptr reader, long count)
{
  struct jpeg_state *state = state_of (reader);
  int64_t held
      = min64 (max64 (count, 0), (int64_t)state->input.bytes_in_buffer);

  state->input.next_input_byte += held;
  state->input.bytes_in_buffer -= (size_t)held;
  state->job->position += max64 (count, 0) - held;
}

static void
on_progress (j_common_ptr common)
{
  struct jpeg_state *state = state_of (common);

  if (state->reader.input_scan_number > SCAN_LIMIT)
    {
      morph_refuse (state->job->run, MORPH_ERROR_FORMAT,
                    "the JPEG has more scans than the limit of %d", SCAN_LIMIT);
      job_abandon (state->job);
    }
  job_advance (state->job, state->reader.image_width);
}

static int
orientation_of (j_decompress_ptr reader)
{
  static const char prefix[6] = "Exif\0";

  for (jpeg_saved_marker_ptr marker = reader->marker_list; marker;
       marker = marker->next)
    if (marker->data_length >= sizeof prefix
        && memcmp (marker->data, prefix, sizeof prefix - 1) == 0)
      return exif_orientation (marker->data + sizeof prefix,
                               marker->data_length - sizeof prefix);
  return 1;
}

/* Adobe's files hold what each ink leaves of the light, and others the ink.  */
static void
inks_to_light (const uint8_t *inks, uint8_t *light, int64_t width, bool adobe)
{
  int flip = adobe ? 0 : 255;

  for (int64_t x = 0; x < width; x++)
    for (int channel = 0; channel < 3; channel++)
      light[3 * x + channel]
          = (uint8_t)(((inks[4 * x + channel] ^ flip) * (inks[4 * x + 3] ^ flip)
                       + 127)
                      / 255);
}

static void
read_header (struct jpeg_state *state)
{
  j_decompress_ptr reader = &state->reader;

  jpeg_create_decompress (reader);
  state->input
      = (struct jpeg_source_mgr){ .next_input_byte = state->buffer,
                                  .init_source = on_start_or_end,
                                  .fill_input_buffer = on_empty_input,
                                  .skip_input_data = on_skip,
                                  .resync_to_restart = jpeg_resync_to_restart,
                                  .term_source = on_start_or_end };
  state->progress.progress_monitor = on_progress;
  reader->src = &state->input;
  reader->progress = &state->progress;
  jpeg_save_markers (reader, JPEG_APP0 + 1, 0xffff);
  jpeg_read_header (reader, TRUE);
}

void
read_jpeg (struct picture_job *job, struct picture *picture)
{
  struct jpeg_state *state = create_state (job);
  j_decompress_ptr reader = &state->reader;

  read_header (state);
  if (reader->out_color_space == JCS_UNKNOWN)
    job_fail (job, "its components are not grey, colour or CMYK");
  *picture = (struct picture){
    .height = reader->image_height,
    .width = reader->image_width,
    .channels = reader->out_color_space == JCS_GRAYSCALE ? 1 : 3,
    .dtype = MORPH_u8,
    .orientation = orientation_of (reader),
  };
  job_check_size (job, picture->height, picture->width,
                  reader->arith_code ? PICTURE_PIXEL_LIMIT
                                     : MOST_PIXELS_PER_BYTE);
  job_allocate (job, picture);
  jpeg_start_decompress (reader);

  JSAMPARRAY inks
      = reader->out_color_space == JCS_CMYK ? reader->mem->alloc_sarray (
            &state->common, JPOOL_IMAGE, reader->output_width * 4, 1)
                                            : NULL;
  while (reader->output_scanline < reader->output_height)
    {
      JSAMPROW row = picture->pixels
                     + reader->output_scanline * picture_row_size (picture);
      jpeg_read_scanlines (reader, inks ? inks : &row, 1);
      if (inks)
        inks_to_light (*inks, row, picture->width, reader->saw_Adobe_marker);
    }
  jpeg_finish_decompress (reader);
}

/* Writing.  */

static void
on_start_output (j_compress_ptr writer)
{
  writer->dest->next_output_byte = state_of (writer)->buffer;
  writer->dest->free_in_buffer = BUFFER_SIZE;
}

static boolean
on_full_output (j_compress_ptr writer)
{
  job_write (state_of (writer)->job, state_of (writer)->buffer, BUFFER_SIZE);
  on_start_output (writer);
  return TRUE;
}

static void
on_end_output (j_compress_ptr writer)
{
  job_write (state_of (writer)->job, state_of (writer)->buffer,
             BUFFER_SIZE - writer->dest->free_in_buffer);
}

void
write_jpeg (struct picture_job *job, const struct picture *picture)
{
  struct jpeg_state *state = create_state (job);
  j_compress_ptr writer = &state->writer;
  int64_t row_size = picture_row_size (picture);

  jpeg_create_compress (writer);
  state->output.init_destination = on_start_output;
  state->output.empty_output_buffer = on_full_output;
  state->output.term_destination = on_end_output;
  writer->dest = &state->output;
  writer->image_height = (JDIMENSION)picture->height;
  writer->image_width = (JDIMENSION)picture->width;
  writer->input_components = picture->channels;
  writer->in_color_space = picture->channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults (writer);
  jpeg_set_quality (writer, QUALITY, TRUE);
  /* Keep the colours at full resolution: the pixels may be data.  */
  writer->comp_info[0].h_samp_factor = writer->comp_info[0].v_samp_factor = 1;
  jpeg_start_compress (writer, TRUE);
  while (writer->next_scanline < writer->image_height)
    {
      JSAMPROW row = picture->pixels + writer->next_scanline * row_size;
      jpeg_write_scanlines (writer, &row, 1);
      job_advance (job, row_size);
    }
  jpeg_finish_compress (writer);
}
