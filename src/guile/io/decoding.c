/* Writing a source to a port, decompressed or as UTF-8.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/layout.h"
#include "guile/io/files.h"

#include <iconv.h>
#include <zlib.h>

enum
{
  PIECE_SIZE = 32 << 10,
  OUTPUT_SIZE = 4 * PIECE_SIZE
};

/* Turn what it can of the *SIZE bytes at INPUT into at most *ROOM at OUTPUT,
   and lessen both.  Return whether the input may end there.  */
typedef bool (*decoder) (void *state, char *input, size_t *size, char *output,
                         size_t *room);

/* Return #f, or the offset at which the source OBJECT cannot be decoded.  This
   ends the dynwind context that guards RUN.  */
static SCM
decode (struct morph_run *run, SCM object, SCM port, decoder step, void *state)
{
  struct source source = scm_to_source (object);
  char *input = morph_run_allocate (run, PIECE_SIZE + OUTPUT_SIZE);
  int64_t offset = 0;
  bool whole = false;

  for (bool moved = input; moved; morph_run_poll (run))
    {
      size_t size = min64 (PIECE_SIZE, source.size - offset), left = size;
      size_t room = OUTPUT_SIZE;
      if (source_read (run, &source, offset, input, size) != MORPH_DONE)
        break;
      whole = step (state, input, &left, input + PIECE_SIZE, &room);
      scm_c_write (port, input + PIECE_SIZE, OUTPUT_SIZE - room);
      offset += size - left;
      moved = left < size || room < OUTPUT_SIZE;
    }
  check_file_run (run, source_name (object));
  run_release (run);
  scm_dynwind_end ();
  return whole && offset == source.size ? SCM_BOOL_F : scm_from_int64 (offset);
}

/* Several members may follow one another.  */
static bool
inflate_step (void *state, char *input, size_t *size, char *output,
              size_t *room)
{
  z_stream *stream = state;

  stream->next_in = (Bytef *)input, stream->avail_in = (uInt)*size;
  stream->next_out = (Bytef *)output, stream->avail_out = (uInt)*room;
  if (inflate (stream, Z_NO_FLUSH) == Z_STREAM_END)
    inflateReset (stream);
  *size = stream->avail_in, *room = stream->avail_out;
  return stream->total_in == 0;
}

static void
end_inflating (void *stream)
{
  inflateEnd (stream);
}

PRIMITIVE ("%gunzip", 2, gunzip, (SCM source, SCM port))
{
  struct morph_run run;
  z_stream stream = { 0 };

  if (inflateInit2 (&stream, 16 + MAX_WBITS) != Z_OK)
    raise_error (MORPH_ERROR_MEMORY, "there is no room to decompress");
  run_init (&run, 1, poll_guile);
  guard_run (&run);
  scm_dynwind_unwind_handler (end_inflating, &stream, SCM_F_WIND_EXPLICITLY);
  return decode (&run, source, port, inflate_step, &stream);
}

/* Without input, iconv writes a letter that was waiting for its accent.  */
static bool
iconv_step (void *state, char *input, size_t *size, char *output, size_t *room)
{
  return iconv (state, *size ? &input : NULL, size, &output, room) != SIZE_MAX;
}

static void
end_iconv (void *state)
{
  iconv_close (state);
}

PRIMITIVE ("%recode", 3, recode, (SCM source, SCM port, SCM encoding))
{
  struct morph_run run;

  run_init (&run, 1, poll_guile);
  guard_run (&run);
  char *name = scm_to_utf8_string (encoding);
  scm_dynwind_free (name);
  iconv_t state = iconv_open ("UTF-8", name);
  if ((intptr_t)state == -1)
    raise_error (MORPH_ERROR_VALUE, "#:encoding \"%.40s\" is unknown", name);
  scm_dynwind_unwind_handler (end_iconv, state, SCM_F_WIND_EXPLICITLY);
  return decode (&run, source, port, iconv_step, state);
}
