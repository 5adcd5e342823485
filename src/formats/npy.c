/* Reading a .npy file.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/npy.h"

#include "core/dtype.h"
#include "core/layout.h"
#include "core/threads.h"

#include <byteswap.h>
#include <string.h>

enum
{
  /* A huge page, so that two workers seldom fault on the same one.  */
  PIECE_SIZE = 2 << 20
};

#define SWAP_EACH(bits)                                                        \
  for (int64_t i = 0; i < size; i += (bits) / 8)                               \
    {                                                                          \
      uint##bits##_t word;                                                     \
      memcpy (&word, elements + i, sizeof word);                               \
      word = bswap_##bits (word);                                              \
      memcpy (elements + i, &word, sizeof word);                               \
    }

void
npy_decode (const struct npy_header *header, char *elements, int64_t size)
{
  const struct dtype_info *info = &dtype_table[header->dtype];
  size_t part = info->kind == KIND_COMPLEX ? info->size / 2 : info->size;

  if (header->dtype == MORPH_bool)
    for (int64_t i = 0; i < size; i++)
      elements[i] = (char)(elements[i] != 0);
  else if (header->swapped && part == 2)
    SWAP_EACH (16)
  else if (header->swapped && part == 4)
    SWAP_EACH (32)
  else if (header->swapped && part == 8)
    SWAP_EACH (64)
}

enum morph_answer
npy_read_header (struct morph_run *run, const struct source *source,
                 struct npy_header *header)
{
  char prefix[NPY_PREFIX_SIZE];

  if (source_read (run, source, 0, prefix, sizeof prefix) != MORPH_DONE
      || npy_parse_prefix (run, prefix, source->size, header) != MORPH_DONE)
    return MORPH_REFUSED;

  char *bytes = morph_run_allocate (run, (size_t)header->size);
  if (!bytes
      || source_read (run, source, sizeof prefix, bytes + sizeof prefix,
                      header->size - NPY_PREFIX_SIZE)
             != MORPH_DONE)
    return MORPH_REFUSED;
  memcpy (bytes, prefix, sizeof prefix);
  return npy_parse_header (run, bytes, source->size, header);
}

struct reading
{
  struct morph_run *run;
  const struct source *source;
  const struct npy_header *header;
  char *elements;
  int64_t size;
};

static void
read_piece (void *data, int64_t index, int worker)
{
  const struct reading *reading = data;
  int64_t start = index * PIECE_SIZE;
  int64_t size = min64 (PIECE_SIZE, reading->size - start);

  (void)worker;
  if (source_read (reading->run, reading->source, reading->header->size + start,
                   reading->elements + start, size)
      == MORPH_DONE)
    npy_decode (reading->header, reading->elements + start, size);
}

enum morph_answer
npy_read_elements (struct morph_run *run, const struct source *source,
                   const struct npy_header *header, void *elements)
{
  struct reading reading
      = { run, source, header, elements, source->size - header->size };

  return parallel_for (run, ceiling_quotient (reading.size, PIECE_SIZE),
                       read_piece, &reading);
}
