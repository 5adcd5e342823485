/* Fuzz the reader of .npy files.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "fuzz.h"

int
LLVMFuzzerTestOneInput (const char *bytes, size_t size)
{
  struct source source = { bytes, -1, (int64_t)size };
  struct npy_header header;
  struct morph_run run;

  run_init (&run, 1, NULL);
  bool done = npy_read_header (&run, &source, &header) == MORPH_DONE;
  if (done && !header.foreign)
    {
      char *elements = allocate_elements (&header);
      done = source_read_elements (&run, &source, header.size, header.dtype,
                                   header.swapped, elements,
                                   dtype_bytes (header.dtype, header.count))
             == MORPH_DONE;
      assert (done);
      free (elements);
    }
  finish_run (&run, done);
  return 0;
}
