/* The tensors that the header of a file of weights describes.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_FORMATS_WEIGHTS_TENSORS_H
#define MORPH_FORMATS_WEIGHTS_TENSORS_H

#include "formats/source.h"

enum
{
  /* In bytes, as in the reference reader of safetensors.  */
  WEIGHTS_HEADER_LIMIT = 100000000
};

/* A format's table of these ends with a null NAME.  */
struct tensor_type
{
  const char *name; /* The format's own.  */
  int id;           /* The format's number, if it has them.  */
  /* The dtype or quantization scheme, or null if there is none for it.  */
  const char *encoding;
  int block_elements, block_bytes;
};

/* Bytes inside a header, with no terminator.  */
struct text
{
  const char *bytes;
  size_t size;
};

/* The arguments for "%.*s" that quote TEXT, or its beginning.  */
#define QUOTE_TEXT(text)                                                       \
  (int)((text).size < 120 ? (text).size : 120), (text).bytes

struct tensor
{
  struct text name;
  const struct tensor_type *type;
  int64_t type_id; /* As the file gives it, if the format has numbers.  */
  int rank;
  int64_t shape[MORPH_MAX_RANK]; /* Row-major.  */
  /* In bytes, with START counted from that of the catalog's data.  */
  int64_t start, size;
};

/* Its arrays are the temporary memory of the run that parsed it.  */
struct catalog
{
  struct tensor *tensors;
  int64_t count;
  int64_t data_start; /* In the file.  */
};

/* Refuse with a format error about TENSOR, whose name the reason follows.  */
enum morph_answer tensor_refuse (struct morph_run *run,
                                 const struct tensor *tensor,
                                 const char *format, ...)
    __attribute__ ((format (printf, 3, 4)));

/* Set TENSOR's size from its type and shape.  */
enum morph_answer tensor_measure (struct morph_run *run, struct tensor *tensor);

/* Check that the tensors lie apart inside a file of FILE_SIZE bytes and, if
   DENSE, that they leave none of its data out.  */
enum morph_answer catalog_check (struct morph_run *run,
                                 const struct catalog *catalog,
                                 int64_t file_size, bool dense);

#endif
