/* All that a kernel set asks of its maker's libraries.  Each of gpu/opencl and
   gpu/cuda defines this, and is linked with the rest of gpu into a set.

   A device has one queue, whose commands take effect in order.  Any thread may
   call these.  Those that take a RUN refuse it when they fail.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GPU_DRIVER_H
#define MORPH_GPU_DRIVER_H

#include "gpu/product.h"

extern const char driver_kind[];
extern const struct dialect *const driver_dialect;
extern const int32_t driver_dlpack_type;

/* Call gpu_add_device for each device, or refuse if there is none.  */
enum morph_answer driver_open (struct morph_run *run);

/* Make DEVICE's queue, before any of what follows.  RUN may be null.  */
enum morph_answer driver_start (const struct gpu_device *device,
                                struct morph_run *run);

/* Memory, as in struct morph_kernel_set.  A handle is also what a kernel gets
   for a pointer to global memory.  */
void *driver_allocate (const struct gpu_device *device, size_t size);
void driver_release (const struct gpu_device *device, void *memory);
enum morph_answer driver_copy (const struct gpu_device *device, void *memory,
                               size_t offset, void *host, size_t size,
                               bool to_device, struct morph_run *run);
enum morph_answer driver_transfer (const struct gpu_device *device, void *to,
                                   size_t to_offset, void *from,
                                   size_t from_offset, size_t size,
                                   struct morph_run *run);

/* Return new memory with a few BYTES in it, or null, without waiting.  */
void *driver_upload (const struct gpu_device *device, const void *bytes,
                     size_t size, struct morph_run *run);

/* Return the program built from TEXT, or null.  Set *TOO_LARGE if one of its
   kernels needs smaller work-groups than DEVICE's.  */
void *driver_build (const struct gpu_device *device, const char *text,
                    bool *too_large, struct morph_run *run);
void driver_unload (const struct gpu_device *device, void *program);

/* Return PROGRAM's kernel NAME, which lasts as long as PROGRAM; or null.  */
void *driver_find (const struct gpu_device *device, void *program,
                   const char *name, struct morph_run *run);

/* Queue GROUPS work-groups of KERNEL, with COUNT arguments.  The caller holds
   DEVICE's lock.  */
enum morph_answer driver_launch (const struct gpu_device *device, void *kernel,
                                 int64_t groups, int count, void **values,
                                 const size_t *sizes, struct morph_run *run);

/* Queue PRODUCT of A and B into C with the maker's BLAS, or decline.  Its batch
   has one axis at most.  */
enum morph_answer driver_multiply (const struct gpu_device *device,
                                   const struct product *product,
                                   const struct factor *a,
                                   const struct factor *b,
                                   const struct factor *c);

/* Let what is queued begin, without letting the queue grow for ever; and wait
   until it has ended.  */
enum morph_answer driver_flush (const struct gpu_device *device,
                                struct morph_run *run);
enum morph_answer driver_finish (const struct gpu_device *device,
                                 struct morph_run *run);

#endif
