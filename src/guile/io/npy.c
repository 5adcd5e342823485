/* Primitives for .npy and .npz files.  An array is described by the list (START
   SWAPPED? DTYPE SHAPE FORTRAN? STORAGE), where STORAGE is #f if its elements
   are still to be taken from the byte START of the file; or by a string that
   says what the file holds in place of numbers.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/dtype.h"
#include "core/threads.h"
#include "formats/numpy/npz.h"
#include "guile/io/files.h"

#include <pthread.h>
#include <string.h>
#include <time.h>

static SCM
describe_array (const struct npy_header *header, int64_t start, SCM storage)
{
  if (header->foreign)
    return scm_from_utf8_string (header->foreign);
  return scm_cons2 (scm_from_int64 (start), scm_from_bool (header->swapped),
                    scm_list_4 (scm_from_dtype (header->dtype),
                                scm_from_extents (header->shape, header->rank),
                                scm_from_bool (header->fortran), storage));
}

PRIMITIVE ("%read-npy-header", 1, read_npy_header, (SCM object))
{
  struct source source = scm_to_source (object);
  struct npy_header header;
  struct morph_run run;

  run_init (&run, 1, poll_guile);
  npy_read_header (&run, &source, &header);
  check_file_run (&run, source_name (object));
  run_release (&run);
  return describe_array (&header, header.size, SCM_BOOL_F);
}

/* Give the elements in STORAGE, as read from a file, their form in memory.  */
PRIMITIVE ("%decode-npy!", 3, decode_npy, (SCM storage, SCM dtype, SCM swapped))
{
  decode_elements (scm_to_dtype (dtype), scm_is_true (swapped),
                   (char *)SCM_BYTEVECTOR_CONTENTS (storage),
                   (int64_t)scm_c_bytevector_length (storage));
  return SCM_UNSPECIFIED;
}

static void
close_archive (void *archive)
{
  npz_close (archive);
}

static SCM
read_member (struct morph_run *run, struct npz *archive, int64_t index,
             SCM name, bool maps)
{
  struct npy_header header;

  npz_read_header (run, archive, index, &header);
  check_file_run (run, name);
  run_release (run);
  if (header.foreign
      || (maps && archive->stored
          && archive->position % (int64_t)dtype_size (header.dtype) == 0))
    return describe_array (&header, archive->position, SCM_BOOL_F);

  SCM storage = storage_make (header.dtype, header.count);
  npz_read_elements (run, archive, &header, SCM_BYTEVECTOR_CONTENTS (storage));
  check_file_run (run, name);
  run_release (run);
  return describe_array (&header, 0, storage);
}

/* An alist of the archive's members, in order, with #f for each whose name the
   procedure WANTED rejects.  With MAP, those that could be mapped are not read.
 */
PRIMITIVE ("%read-npz", 4, read_npz,
           (SCM object, SCM wanted, SCM map, SCM threads))
{
  struct source source = scm_to_source (object);
  struct npz archive = { 0 };
  struct morph_run run;
  SCM members = SCM_EOL;

  run_init (&run, scm_to_int (threads), poll_guile);
  guard_run (&run);
  scm_dynwind_unwind_handler (close_archive, &archive, SCM_F_WIND_EXPLICITLY);
  npz_open (&run, &source, &archive);
  check_file_run (&run, source_name (object));
  for (int64_t index = 0; index < archive.count; index++)
    {
      SCM name = scm_from_reason (npz_name (&archive, index));
      SCM array = SCM_BOOL_F;
      if (scm_is_true (scm_call_1 (wanted, name)))
        array = read_member (
            &run, &archive, index,
            scm_string_append (scm_list_3 (source_name (object),
                                           scm_from_utf8_string (": "), name)),
            scm_is_true (map));
      members = scm_acons (name, array, members);
    }
  scm_dynwind_end ();
  scm_remember_upto_here_1 (object);
  return scm_reverse_x (members, SCM_EOL);
}

/* An archive is written on a thread of its own, which is told to stop if
   control leaves the primitive.  */
struct writer
{
  struct morph_run run;
  int file;
  struct npz_member *members;
  size_t count;
  pthread_t thread;
};

static void *
writer_main (void *data)
{
  struct writer *writer = data;

  npz_write (&writer->run, writer->file, writer->members, writer->count);
  return NULL;
}

static void
start_writer (struct writer *writer)
{
  int error = start_quiet_thread (&writer->thread, NULL, writer_main, writer);

  if (error)
    raise_error (MORPH_ERROR_MEMORY, "cannot start a thread: %s",
                 strerror (error));
}

static void
stop_writer (void *data)
{
  struct writer *writer = data;

  morph_refuse (&writer->run, MORPH_ERROR_IO, "interrupted");
  pthread_join (writer->thread, NULL);
}

static bool
writer_finishes (struct writer *writer)
{
  const long second = 1000000000;
  struct timespec deadline;

  clock_gettime (CLOCK_REALTIME, &deadline);
  deadline.tv_nsec += second / 100;
  deadline.tv_sec += deadline.tv_nsec / second;
  deadline.tv_nsec %= second;
  return pthread_timedjoin_np (writer->thread, NULL, &deadline) == 0;
}

/* Write MEMBERS into the descriptor FILE, of the file called NAME.  Each is the
   list (NAME HEADER STORAGE START SIZE), where the last two count bytes.  */
PRIMITIVE ("%write-npz", 3, write_npz, (SCM name, SCM file, SCM members))
{
  struct writer writer = { .file = scm_to_int (file) };
  struct morph_run waiting;

  scm_dynwind_begin (0);
  writer.members = scm_malloc ((size_t)(scm_ilength (members) + 1)
                               * sizeof *writer.members);
  scm_dynwind_free (writer.members);
  for (SCM rest = members; scm_is_pair (rest); rest = scm_cdr (rest))
    {
      SCM member = scm_car (rest), extent = scm_cdddr (member);
      char *text = scm_to_utf8_string (scm_car (member));
      scm_dynwind_free (text);
      writer.members[writer.count++] = (struct npz_member){
        .name = text,
        .header = SCM_BYTEVECTOR_CONTENTS (scm_cadr (member)),
        .header_size = scm_c_bytevector_length (scm_cadr (member)),
        .elements = SCM_BYTEVECTOR_CONTENTS (scm_caddr (member))
                    + scm_to_int64 (scm_car (extent)),
        .elements_size = (size_t)scm_to_int64 (scm_cadr (extent)),
      };
    }

  run_init (&writer.run, 1, NULL);
  run_init (&waiting, 1, poll_guile);
  start_writer (&writer);
  scm_dynwind_begin (0);
  scm_dynwind_unwind_handler (stop_writer, &writer, 0);
  while (!writer_finishes (&writer))
    morph_run_poll (&waiting);
  scm_dynwind_end ();
  scm_dynwind_end ();
  scm_remember_upto_here_1 (members);
  check_file_run (&writer.run, name);
  return SCM_UNSPECIFIED;
}
