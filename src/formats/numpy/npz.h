/* NumPy's .npz format: a zip archive of .npy files.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_FORMATS_NUMPY_NPZ_H
#define MORPH_FORMATS_NUMPY_NPZ_H

#include "formats/numpy/npy.h"

struct npz
{
  struct morph_run *run;
  const struct source *source;
  int64_t position; /* Where libzip will read next.  */
  struct zip *zip;
  int64_t count;
  /* The member being read, and how many of its bytes are to come.  */
  struct zip_file *member;
  int64_t left;
  bool stored;
  /* The CRC-32 that the member claims, and that of its header alone.  */
  uint32_t checksum, header_checksum;
};

/* Open ARCHIVE, which is all zeros, and check its sizes.  Call npz_close
   whatever happens: reading polls, and so may never return.  */
enum morph_answer npz_open (struct morph_run *run, const struct source *source,
                            struct npz *archive);
void npz_close (struct npz *archive);

/* The name of member INDEX in UTF-8, with any ".npy".  */
const char *npz_name (const struct npz *archive, int64_t index);

/* Begin reading member INDEX.  One that is no .npy file is foreign.  The
   elements of a stored member then begin at the archive's position.  */
enum morph_answer npz_read_header (struct morph_run *run, struct npz *archive,
                                   int64_t index, struct npy_header *header);

/* Finish reading that member, and check its checksum.  */
enum morph_answer npz_read_elements (struct morph_run *run, struct npz *archive,
                                     const struct npy_header *header,
                                     void *elements);

struct npz_member
{
  const char *name;
  void *header, *elements;
  size_t header_size, elements_size;
};

/* Write COUNT MEMBERS, uncompressed, into the empty FILE.  This never polls,
   since libzip must not be left halfway; it stops soon after another thread
   refuses RUN.  */
enum morph_answer npz_write (struct morph_run *run, int file,
                             const struct npz_member *members, size_t count);

#endif
