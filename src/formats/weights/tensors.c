/* The tensors that the header of a file of weights describes.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/weights/tensors.h"

#include "core/layout.h"
#include "formats/checks.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum morph_answer
tensor_refuse (struct morph_run *run, const struct tensor *tensor,
               const char *format, ...)
{
  char reason[RUN_REASON_SIZE];
  va_list arguments;

  va_start (arguments, format);
  (void)vsnprintf (reason, sizeof reason, format, arguments);
  va_end (arguments);
  return morph_refuse (run, MORPH_ERROR_FORMAT, "the tensor \"%.*s\" %s",
                       QUOTE_TEXT (tensor->name), reason);
}

enum morph_answer
tensor_measure (struct morph_run *run, struct tensor *tensor)
{
  const struct tensor_type *type = tensor->type;
  int64_t count = checked_count (tensor->shape, tensor->rank);

  if (count < 0)
    return tensor_refuse (run, tensor,
                          "has a shape above the limit of 2^56 elements");
  if (count % type->block_elements != 0)
    return tensor_refuse (
        run, tensor, "has %" PRId64 " elements of %s, which end inside a byte",
        count, type->name);
  tensor->size = count / type->block_elements * type->block_bytes;
  return MORPH_DONE;
}

static int
compare_starts (const void *left, const void *right)
{
  const struct tensor *a = *(const struct tensor *const *)left;
  const struct tensor *b = *(const struct tensor *const *)right;
  return (a->start > b->start) - (a->start < b->start);
}

static enum morph_answer
refuse_gap (struct morph_run *run, int64_t from, int64_t to)
{
  return morph_refuse (run, MORPH_ERROR_FORMAT,
                       "the %" PRId64 " bytes at offset %" PRId64
                       " of the data belong to no tensor",
                       to - from, from);
}

enum morph_answer
catalog_check (struct morph_run *run, const struct catalog *catalog,
               int64_t file_size, bool dense)
{
  int64_t room = max64 (file_size - catalog->data_start, 0), count = 0;
  const struct tensor **sorted
      = morph_run_allocate (run, (size_t)catalog->count * sizeof (void *));

  if (!sorted)
    return MORPH_REFUSED;
  for (int64_t i = 0; i < catalog->count; i++)
    {
      const struct tensor *tensor = &catalog->tensors[i];
      if (tensor->start < 0 || tensor->size > room - tensor->start)
        return tensor_refuse (run, tensor,
                              "passes the end of the file, which may be "
                              "truncated: it takes %" PRId64
                              " bytes at offset %" PRIu64 " of %" PRId64,
                              tensor->size, (uint64_t)tensor->start, room);
      if (tensor->size > 0)
        sorted[count++] = tensor;
    }
  qsort (sorted, (size_t)count, sizeof (void *), compare_starts);
  for (int64_t i = 1; i < count; i++)
    if (sorted[i]->start < sorted[i - 1]->start + sorted[i - 1]->size)
      return tensor_refuse (run, sorted[i], "overlaps \"%.*s\"",
                            QUOTE_TEXT (sorted[i - 1]->name));
  if (!dense)
    return MORPH_DONE;

  int64_t end = 0;
  for (int64_t i = 0; i < count; end += sorted[i++]->size)
    if (sorted[i]->start > end)
      return refuse_gap (run, end, sorted[i]->start);
  return end < room ? refuse_gap (run, end, room) : MORPH_DONE;
}
