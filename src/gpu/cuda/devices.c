/* The CUDA devices, with their limits and their streams.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/cuda/cuda.h"

#include <guile-morph/dlpack.h>

enum
{
  PARAMETER_BYTES = 4096
};

const char driver_kind[] = "cuda";
const struct dialect *const driver_dialect = &cuda_dialect;
const int32_t driver_dlpack_type = MORPH_DL_CUDA;

static struct driver_device devices[GPU_MOST_DEVICES];

static const char *
reason_for (CUresult status)
{
  const char *reason = NULL;

  cuGetErrorString (status, &reason);
  return reason ? reason : "the driver gives no reason";
}

static int
attribute (CUdevice id, CUdevice_attribute name)
{
  int value = 0;

  cuDeviceGetAttribute (&value, name, id);
  return value;
}

static CUresult
add_device (int index)
{
  CUdevice id;
  size_t size;
  CUresult status = cuDeviceGet (&id, index);

  if (status != CUDA_SUCCESS
      || (status = cuDeviceTotalMem (&size, id)) != CUDA_SUCCESS)
    return status;

  struct gpu_description about
      = { .own = &devices[index],
          .has_f64 = true,
          .units = attribute (id, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
          .largest_group
          = attribute (id, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
          .local_size
          = attribute (id, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
          .argument_size = PARAMETER_BYTES,
          .memory_size = (int64_t)size,
          .block_size = (int64_t)size };
  about.own->id = id;
  about.own->architecture
      = 10 * attribute (id, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        + attribute (id, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  status = cuDeviceGetName (about.name, sizeof about.name, id);
  return status != CUDA_SUCCESS || gpu_add_device (&about)
             ? status
             : CUDA_ERROR_OUT_OF_MEMORY;
}

enum morph_answer
driver_open (struct morph_run *run)
{
  int count = 0, added = 0;
  CUresult status = cuInit (0);

  if (status == CUDA_SUCCESS)
    status = cuDeviceGetCount (&count);
  /* A device keeps CUDA's own number, which DLPack tells to others.  */
  while (added < min64 (count, GPU_MOST_DEVICES)
         && (status = add_device (added)) == CUDA_SUCCESS)
    added++;
  if (added > 0)
    return MORPH_DONE;
  return morph_refuse (
      run, MORPH_ERROR_DEVICE,
      "there is no CUDA device: %s\n"
      "hint: see that nvidia-smi lists one, and that CUDA_VISIBLE_DEVICES "
      "does not hide it",
      reason_for (status == CUDA_SUCCESS ? CUDA_ERROR_NO_DEVICE : status));
}

enum morph_answer
driver_start (const struct gpu_device *device, struct morph_run *run)
{
  struct driver_device *own = device->about.own;
  CUresult status = own->context
                        ? CUDA_SUCCESS
                        : cuDevicePrimaryCtxRetain (&own->context, own->id);

  if (status == CUDA_SUCCESS)
    status = IN_CONTEXT (device,
                         cuStreamCreate (&own->stream, CU_STREAM_NON_BLOCKING));
  return cuda_check (device, status, "open a stream", run);
}

/* CUDA starts work as it is queued.  */
enum morph_answer
driver_flush (const struct gpu_device *device, struct morph_run *run)
{
  (void)device, (void)run;
  return MORPH_DONE;
}

enum morph_answer
driver_finish (const struct gpu_device *device, struct morph_run *run)
{
  return cuda_check (
      device,
      IN_CONTEXT (device, cuStreamSynchronize (device->about.own->stream)),
      "run a kernel", run);
}

enum morph_answer
cuda_check (const struct gpu_device *device, CUresult status, const char *doing,
            struct morph_run *run)
{
  if (status == CUDA_SUCCESS)
    return MORPH_DONE;
  return status == CUDA_ERROR_OUT_OF_MEMORY
             ? gpu_lacks_memory (device, doing, run)
             : gpu_fails (device, doing, reason_for (status), run);
}
