/* The memory of a CUDA device.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/cuda/cuda.h"

#include <string.h>

enum
{
  FEW_BYTES = 4096
};

static CUdeviceptr
address (void *memory, size_t offset)
{
  return (uintptr_t)memory + offset;
}

void *
driver_allocate (const struct gpu_device *device, size_t size)
{
  CUdeviceptr memory = 0;

  if (IN_CONTEXT (device, cuMemAlloc (&memory, size)) != CUDA_SUCCESS)
    return NULL;
  return (void *)(uintptr_t)memory; /* NOLINT(performance-no-int-to-ptr) */
}

void
driver_release (const struct gpu_device *device, void *memory)
{
  /* Kernels that use it may have yet to end.  */
  driver_finish (device, NULL);
  IN_CONTEXT (device, cuMemFree (address (memory, 0)));
}

/* The driver reads HOST before it returns, unless that is page-locked.  */
static enum morph_answer
start_copy (const struct gpu_device *device, CUdeviceptr memory, void *host,
            size_t size, bool to_device, struct morph_run *run)
{
  CUstream stream = device->about.own->stream;

  return cuda_check (
      device,
      IN_CONTEXT (device, to_device
                              ? cuMemcpyHtoDAsync (memory, host, size, stream)
                              : cuMemcpyDtoHAsync (host, memory, size, stream)),
      "copy an array", run);
}

void *
driver_upload (const struct gpu_device *device, const void *bytes, size_t size,
               struct morph_run *run)
{
  void *memory = driver_allocate (device, size);

  if (!memory)
    gpu_lacks_memory (device, "start a kernel", run);
  else if (start_copy (device, address (memory, 0), (void *)bytes, size, true,
                       run)
           == MORPH_DONE)
    return memory;
  else
    driver_release (device, memory);
  return NULL;
}

enum morph_answer
driver_copy (const struct gpu_device *device, void *memory, size_t offset,
             void *host, size_t size, bool to_device, struct morph_run *run)
{
  char unlocked[FEW_BYTES];

  /* There is then no need to wait for the kernels before.  */
  if (to_device && size <= sizeof unlocked)
    return start_copy (device, address (memory, offset),
                       memcpy (unlocked, host, size), size, true, run);
  return start_copy (device, address (memory, offset), host, size, to_device,
                     run)
                 == MORPH_DONE
             ? driver_finish (device, run)
             : MORPH_REFUSED;
}

enum morph_answer
driver_transfer (const struct gpu_device *device, void *to, size_t to_offset,
                 void *from, size_t from_offset, size_t size,
                 struct morph_run *run)
{
  return cuda_check (
      device,
      IN_CONTEXT (device, cuMemcpyDtoDAsync (address (to, to_offset),
                                             address (from, from_offset), size,
                                             device->about.own->stream)),
      "copy an array", run);
}
