/* Fuzz the reader of .npz archives.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/numpy/npz.h"
#include "fuzz.h"

static bool
read_member (struct morph_run *run, struct npz *archive, int64_t index)
{
  const char *name = npz_name (archive, index);
  struct npy_header header;

  touch (name, strlen (name));
  if (npz_read_header (run, archive, index, &header) != MORPH_DONE)
    return false;
  run_release (run);
  if (header.foreign)
    return true;

  char *elements = allocate_elements (&header);
  bool done = npz_read_elements (run, archive, &header, elements) == MORPH_DONE;
  free (elements);
  return done;
}

int
LLVMFuzzerTestOneInput (const char *bytes, size_t size)
{
  struct source source = { bytes, -1, (int64_t)size };
  struct npz archive = { 0 };
  struct morph_run run;

  run_init (&run, 1, NULL);
  bool done = npz_open (&run, &source, &archive) == MORPH_DONE;
  for (int64_t index = 0; done && index < archive.count; index++)
    done = read_member (&run, &archive, index);
  npz_close (&archive);
  finish_run (&run, done);
  return 0;
}
