/* GGML's file format, GGUF, in versions 2 and 3.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_FORMATS_WEIGHTS_GGUF_H
#define MORPH_FORMATS_WEIGHTS_GGUF_H

#include "formats/weights/tensors.h"

extern const struct tensor_type gguf_types[];

/* Receives the metadata in order: a key, and then its value.  An array of
   numbers comes whole; any other as its items between `open' and `close'.  A
   truth is a number of dtype bool.  The calls need not return.  */
struct gguf_visitor
{
  void (*key) (struct gguf_visitor *visitor, struct text key);
  /* TEXT need not be UTF-8, and BYTES need not be aligned.  */
  void (*string) (struct gguf_visitor *visitor, struct text text);
  void (*number) (struct gguf_visitor *visitor, enum morph_dtype dtype,
                  const char *bytes);
  void (*numbers) (struct gguf_visitor *visitor, enum morph_dtype dtype,
                   const char *bytes, int64_t count);
  void (*open) (struct gguf_visitor *visitor);
  void (*close) (struct gguf_visitor *visitor);
};

/* Fill in CATALOG from the header of SOURCE.  VISITOR may be null.  A tensor
   of an unknown type gets the last of gguf_types, and no bytes.  */
enum morph_answer gguf_parse (struct morph_run *run,
                              const struct source *source,
                              struct gguf_visitor *visitor,
                              struct catalog *catalog);

#endif
