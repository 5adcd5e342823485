/* The OpenCL devices of all platforms, with their limits and their queues.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/opencl/opencl.h"

#include <guile-morph/dlpack.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum
{
  MOST_PLATFORMS = 16,
  FLUSHES_A_MARKER = 64,
  /* What MORPH_OPENCL=baseline leaves of a device.  */
  BASELINE_GROUP = 64,
  BASELINE_LOCAL_SIZE = 16 << 10
};

const char driver_kind[] = "opencl";
const struct dialect *const driver_dialect = &opencl_dialect;
const int32_t driver_dlpack_type = MORPH_DL_OPENCL;

static struct driver_device devices[GPU_MOST_DEVICES];
static int device_count;

/* A property that is an unsigned integer of any width, or 0 if ID lacks it.  */
static int64_t
property (cl_device_id id, cl_device_info name)
{
  union
  {
    cl_uint narrow;
    cl_ulong wide;
  } value = { .wide = 0 };
  size_t size = 0;

  if (clGetDeviceInfo (id, name, sizeof value, &value, &size) != CL_SUCCESS)
    return 0;
  return size == sizeof value.narrow ? value.narrow : (int64_t)value.wide;
}

static int64_t
largest_group (cl_device_id id)
{
  size_t extents[16] = { 1 };

  clGetDeviceInfo (id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof extents, extents,
                   NULL);
  return min64 ((int64_t)extents[0],
                property (id, CL_DEVICE_MAX_WORK_GROUP_SIZE));
}

static bool
add_device (cl_device_id id)
{
  const char *setting = getenv ("MORPH_OPENCL");
  struct gpu_description about
      = { .own = &devices[device_count],
          .has_f64 = property (id, CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
          .is_processor = property (id, CL_DEVICE_TYPE) == CL_DEVICE_TYPE_CPU,
          .units = property (id, CL_DEVICE_MAX_COMPUTE_UNITS),
          .largest_group = largest_group (id),
          .local_size = property (id, CL_DEVICE_LOCAL_MEM_SIZE),
          .argument_size = property (id, CL_DEVICE_MAX_PARAMETER_SIZE),
          .memory_size = property (id, CL_DEVICE_GLOBAL_MEM_SIZE),
          .block_size = property (id, CL_DEVICE_MAX_MEM_ALLOC_SIZE) };

  about.own->id = id;
  pthread_mutex_init (&about.own->queue_lock, NULL);
  about.own->rounds_quotients = property (id, CL_DEVICE_SINGLE_FP_CONFIG)
                                & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
  if (clGetDeviceInfo (id, CL_DEVICE_NAME, sizeof about.name, about.name, NULL)
      != CL_SUCCESS)
    strcpy (about.name, "an OpenCL device");
  if (setting && strcmp (setting, "baseline") == 0)
    {
      about.has_f64 = about.is_processor = false;
      about.local_size = min64 (about.local_size, BASELINE_LOCAL_SIZE);
      about.largest_group = min64 (about.largest_group, BASELINE_GROUP);
    }
  return gpu_add_device (&about);
}

/* A device may claim several types.  */
static bool
is_known (cl_device_id id)
{
  for (int i = 0; i < device_count; i++)
    if (devices[i].id == id)
      return true;
  return false;
}

/* Add those of PLATFORM's devices of TYPE that can build and run kernels.  */
static void
add_devices (cl_platform_id platform, cl_device_type type)
{
  cl_device_id ids[GPU_MOST_DEVICES];
  cl_uint count = 0;

  if (clGetDeviceIDs (platform, type, GPU_MOST_DEVICES, ids, &count)
      != CL_SUCCESS)
    return;
  for (int i = 0; i < min64 (count, GPU_MOST_DEVICES); i++)
    if (device_count < GPU_MOST_DEVICES && !is_known (ids[i])
        && property (ids[i], CL_DEVICE_AVAILABLE)
        && property (ids[i], CL_DEVICE_COMPILER_AVAILABLE))
      device_count += add_device (ids[i]);
}

enum morph_answer
driver_open (struct morph_run *run)
{
  /* So that device 0 is a GPU, where there is one.  */
  static const cl_device_type types[]
      = { CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_CPU };
  cl_platform_id platforms[MOST_PLATFORMS];
  cl_uint found = 0;

  if (clGetPlatformIDs (MOST_PLATFORMS, platforms, &found) != CL_SUCCESS)
    found = 0;
  for (size_t k = 0; k < sizeof types / sizeof *types; k++)
    for (int i = 0; i < min64 (found, MOST_PLATFORMS); i++)
      add_devices (platforms[i], types[k]);

  if (device_count == 0)
    return morph_refuse (run, MORPH_ERROR_DEVICE,
                         "there is no OpenCL %s\n"
                         "hint: install your GPU's OpenCL driver, or for the "
                         "processor, PoCL (on Debian: pocl-opencl-icd)",
                         found ? "device" : "platform");
  return MORPH_DONE;
}

enum morph_answer
driver_start (const struct gpu_device *device, struct morph_run *run)
{
  struct driver_device *own = device->about.own;
  cl_int status = CL_SUCCESS;

  if (!own->context)
    own->context = clCreateContext (NULL, 1, &own->id, NULL, NULL, &status);
  if (own->context)
    own->queue = clCreateCommandQueue (own->context, own->id, 0, &status);
  return opencl_check (device, status, "open a queue", run);
}

/* Now and then, queue a marker and wait for the one before.  A queue may have
   no limit, and a long loop would fill it with minutes of work that Ctrl-C
   cannot stop.  */
static cl_int
flush (struct driver_device *own)
{
  cl_event before = own->marker;
  cl_int status = clFlush (own->queue);

  if (status != CL_SUCCESS || ++own->flushes % FLUSHES_A_MARKER != 0)
    return status;
  status = clEnqueueMarkerWithWaitList (own->queue, 0, NULL, &own->marker);
  if (status == CL_SUCCESS && before)
    {
      status = clWaitForEvents (1, &before);
      clReleaseEvent (before);
    }
  return status;
}

enum morph_answer
driver_flush (const struct gpu_device *device, struct morph_run *run)
{
  return opencl_check (device, ON_QUEUE (device, flush (device->about.own)),
                       "start a kernel", run);
}

enum morph_answer
driver_finish (const struct gpu_device *device, struct morph_run *run)
{
  return opencl_check (device,
                       ON_QUEUE (device, clFinish (device->about.own->queue)),
                       "run a kernel", run);
}

enum morph_answer
opencl_check (const struct gpu_device *device, cl_int status, const char *doing,
              struct morph_run *run)
{
  char reason[32];

  switch (status)
    {
    case CL_SUCCESS:
      return MORPH_DONE;
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_OUT_OF_HOST_MEMORY:
    case CL_INVALID_BUFFER_SIZE:
      return gpu_lacks_memory (device, doing, run);
    default:
      (void)snprintf (reason, sizeof reason, "OpenCL error %d", status);
      return gpu_fails (device, doing, reason, run);
    }
}
