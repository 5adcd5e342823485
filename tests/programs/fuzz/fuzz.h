/* What the harnesses for libFuzzer share.  Each aborts if a parser breaks the
   contract in its header.  build-aux/fuzz builds and runs them.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_FUZZ_H
#define MORPH_FUZZ_H

#include "core/dtype.h"
#include "formats/numpy/npy.h"
#include "formats/weights/tensors.h"

#include <stdlib.h>
#include <string.h>

#undef NDEBUG
#include <assert.h>

int LLVMFuzzerTestOneInput (const char *bytes, size_t size);

/* Read each of the SIZE BYTES, so that the sanitizer checks them.  */
static inline void
touch (const char *bytes, size_t size)
{
  for (size_t i = 0; i < size; i++)
    (void)((const volatile char *)bytes)[i];
}

/* Check that RUN has a reason just if it was not DONE, and release it.  */
static inline void
finish_run (struct morph_run *run, bool done)
{
  assert (done != run_failed (run));
  assert (done || run->reason[0]);
  run_release (run);
}

static inline int64_t
count_elements (int rank, const int64_t *shape)
{
  int64_t count = 1;

  assert (rank >= 0 && rank <= MORPH_MAX_RANK);
  for (int axis = 0; axis < rank; axis++)
    {
      assert (shape[axis] >= 0);
      count *= shape[axis];
    }
  return count;
}

/* Memory of just the size that HEADER's elements need.  */
static inline char *
allocate_elements (const struct npy_header *header)
{
  assert (header->count == count_elements (header->rank, header->shape));
  return malloc ((size_t)dtype_bytes (header->dtype, header->count));
}

/* Check that CATALOG's tensors lie inside a file of SIZE bytes.  */
static inline void
check_catalog (const struct catalog *catalog, int64_t size)
{
  for (int64_t i = 0; i < catalog->count; i++)
    {
      const struct tensor *tensor = &catalog->tensors[i];
      int64_t count = count_elements (tensor->rank, tensor->shape);

      touch (tensor->name.bytes, tensor->name.size);
      assert (count % tensor->type->block_elements == 0);
      assert (count / tensor->type->block_elements * tensor->type->block_bytes
              == tensor->size);
      assert (catalog->data_start >= 0 && tensor->start >= 0);
      assert (tensor->size == 0
              || catalog->data_start + tensor->start + tensor->size <= size);
    }
}

#endif
