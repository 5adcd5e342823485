/* Checking DLPack tensors and sidecars, which may come from anywhere.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_DLPACK_CHECKS_H
#define MORPH_DLPACK_CHECKS_H

#include "core/run.h"

#include <guile-morph/dlpack.h>

/* Our name for DTYPE, or null if we have no such dtype.  */
const char *dlpack_dtype_name (struct morph_dl_dtype dtype);

/* The dtype that we call NAME; it has 0 bits if there is none.  */
struct morph_dl_dtype dlpack_dtype (const char *name);

/* Whether each element of DTYPE is a byte with two lanes of a 4-bit dtype, as
   PyTorch has its fp4.  */
static inline bool
dlpack_is_pair (struct morph_dl_dtype dtype)
{
  return dtype.bits == 4 && dtype.lanes == 2;
}

/* Whether the CPU can read memory on DEVICE like any other.  */
bool dlpack_on_host (struct morph_dl_device device);

/* A checked layout, with explicit strides.  */
struct dlpack_layout
{
  int64_t strides[MORPH_MAX_RANK];
  int64_t count;     /* Of elements.  */
  int64_t low, high; /* Their offsets are in [LOW, HIGH).  */
  bool row_major;
};

/* The bytes that COUNT elements of BITS take, for COUNT up to 2^57.  */
static inline int64_t
dlpack_bytes (int64_t count, int bits)
{
  return count / 8 * bits + (count % 8 * bits + 7) / 8;
}

/* What the address of an element of DTYPE must be a multiple of.  */
static inline int
dlpack_alignment (struct morph_dl_dtype dtype)
{
  return (dtype.bits + 7) / (dtype.code == MORPH_DL_COMPLEX ? 16 : 8);
}

/* Refuse RUN with a format error, and give false.  */
#define MALFORMED(run, ...)                                                    \
  (morph_refuse (run, MORPH_ERROR_FORMAT, __VA_ARGS__), false)

/* These return false if they refuse RUN.  The reason speaks of WHAT.  */

bool dlpack_check_layout (struct morph_run *run, const char *what, int32_t ndim,
                          const int64_t *shape, const int64_t *strides,
                          struct dlpack_layout *layout);

bool dlpack_check_tensor (struct morph_run *run, const char *what,
                          const struct morph_dl_tensor *tensor,
                          struct dlpack_layout *layout);

/* Check BASE, and SIDECAR unless it is null.  */
bool sidecar_check (struct morph_run *run, const struct morph_dl_tensor *base,
                    const struct morph_sidecar *sidecar);

#endif
