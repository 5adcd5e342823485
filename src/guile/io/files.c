/* Sources, and the system calls for saving that Guile lacks.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "guile/io/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct source
scm_to_source (SCM source)
{
  SCM data = scm_c_vector_ref (source, 2);

  if (scm_is_bytevector (data))
    return (struct source){ (const char *)SCM_BYTEVECTOR_CONTENTS (data), -1,
                            (int64_t)SCM_BYTEVECTOR_LENGTH (data) };
  return (struct source){ NULL, scm_to_int (data),
                          scm_to_int64 (scm_c_vector_ref (source, 1)) };
}

SCM
source_name (SCM source)
{
  return scm_c_vector_ref (source, 0);
}

void
check_file_run (struct morph_run *run, SCM name)
{
  if (!run_failed (run))
    return;
  run_release (run);
  scm_call_4 (scm_c_public_ref ("morph core errors", "raise-morph-error"),
              scm_from_error_kind (run->error), scm_from_utf8_string ("~a: ~a"),
              name, scm_from_reason (run->reason));
}

/* New storage for the COUNT elements of the dtype NAME that lie in the source
   OBJECT from the byte START on.  */
PRIMITIVE ("%read-storage", 6, read_storage,
           (SCM object, SCM start, SCM name, SCM count, SCM swapped,
            SCM threads))
{
  struct source source = scm_to_source (object);
  enum morph_dtype dtype = scm_to_dtype (name);
  SCM storage = storage_make (dtype, scm_to_int64 (count));
  struct morph_run run;

  run_init (&run, scm_to_int (threads), poll_guile);
  source_read_elements (&run, &source, scm_to_int64 (start), dtype,
                        scm_is_true (swapped),
                        SCM_BYTEVECTOR_CONTENTS (storage),
                        (int64_t)SCM_BYTEVECTOR_LENGTH (storage));
  check_file_run (&run, source_name (object));
  return storage;
}

struct descriptor_path
{
  char text[32];
};

static struct descriptor_path
path_of (int file)
{
  struct descriptor_path path;
  (void)snprintf (path.text, sizeof path.text, "/proc/self/fd/%d", file);
  return path;
}

/* The descriptor of a new file in FOLDER that has no name, and so is gone if
   the process dies; or #f if the system could not make or later name one.  */
PRIMITIVE ("%open-nameless", 1, open_nameless, (SCM folder))
{
  char *path = scm_to_locale_string (folder);
  int file = open (path, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);

  free (path);
  if (file < 0)
    return SCM_BOOL_F;
  if (access (path_of (file).text, F_OK) == 0)
    return scm_from_int (file);
  close (file);
  return SCM_BOOL_F;
}

/* Give the nameless FILE a NAME that is not in use.  */
PRIMITIVE ("%name-file", 2, name_file, (SCM file, SCM name))
{
  struct descriptor_path from = path_of (scm_to_int (file));

  scm_dynwind_begin (0);
  char *to = scm_to_locale_string (name);
  scm_dynwind_free (to);
  if (linkat (AT_FDCWD, from.text, AT_FDCWD, to, AT_SYMLINK_FOLLOW) != 0)
    scm_syserror ("linkat");
  scm_dynwind_end ();
  return SCM_UNSPECIFIED;
}

PRIMITIVE ("%write-behind", 1, write_file_behind, (SCM file))
{
  if (!write_behind (scm_to_int (file)))
    scm_syserror ("sync_file_range");
  return SCM_UNSPECIFIED;
}
