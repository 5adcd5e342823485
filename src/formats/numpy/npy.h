/* NumPy's .npy format, versions 1 to 3.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_FORMATS_NUMPY_NPY_H
#define MORPH_FORMATS_NUMPY_NPY_H

#include "formats/source.h"

#define NPY_MAGIC "\223NUMPY"

enum
{
  NPY_MAGIC_SIZE = 6,
  /* The magic, the version, and room for the longest length.  */
  NPY_PREFIX_SIZE = 12,
  NPY_HEADER_LIMIT = 1 << 20
};

struct npy_header
{
  int64_t size; /* In bytes, with the prefix.  The elements follow.  */
  /* Null, or what the array holds in place of numbers: then the fields below
     mean nothing.  */
  const char *foreign;
  enum morph_dtype dtype;
  bool swapped; /* The byte order is not the machine's.  */
  bool fortran;
  int rank;
  int64_t shape[MORPH_MAX_RANK];
  int64_t count;
};

/* Set HEADER's size from the PREFIX of an array of TOTAL bytes.  */
enum morph_answer npy_parse_prefix (struct morph_run *run, const char *prefix,
                                    int64_t total, struct npy_header *header);

/* Fill in the rest of HEADER from its BYTES, and check that the elements take
   just the rest of TOTAL.  */
enum morph_answer npy_parse_header (struct morph_run *run, const char *bytes,
                                    int64_t total, struct npy_header *header);

/* Do both for the first array of SOURCE, after which only another may come.  */
enum morph_answer npy_read_header (struct morph_run *run,
                                   const struct source *source,
                                   struct npy_header *header);

#endif
