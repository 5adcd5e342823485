/* The memory of an OpenCL device.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/opencl/opencl.h"

void *
driver_allocate (const struct gpu_device *device, size_t size)
{
  const struct driver_device *own = device->about.own;

  /* Drivers put off finding the memory.  Asking for it now lets the executor
     free some and try again, where a kernel could only fail.  */
  cl_mem memory = clCreateBuffer (own->context, 0, size, NULL, NULL);
  if (memory
      && ON_QUEUE (device,
                   clEnqueueMigrateMemObjects (
                       own->queue, 1, &memory,
                       CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, NULL, NULL))
             != CL_SUCCESS)
    {
      clReleaseMemObject (memory);
      return NULL;
    }
  return memory;
}

void
driver_release (const struct gpu_device *device, void *memory)
{
  (void)device;
  clReleaseMemObject (memory);
}

void *
driver_upload (const struct gpu_device *device, const void *bytes, size_t size,
               struct morph_run *run)
{
  cl_int status;
  cl_mem memory
      = clCreateBuffer (device->about.own->context, CL_MEM_COPY_HOST_PTR, size,
                        (void *)bytes, &status);

  opencl_check (device, status, "start a kernel", run);
  return memory;
}

enum morph_answer
driver_copy (const struct gpu_device *device, void *memory, size_t offset,
             void *host, size_t size, bool to_device, struct morph_run *run)
{
  cl_command_queue queue = device->about.own->queue;

  return opencl_check (
      device,
      ON_QUEUE (device,
                to_device ? clEnqueueWriteBuffer (
                    queue, memory, CL_TRUE, offset, size, host, 0, NULL, NULL)
                          : clEnqueueReadBuffer (queue, memory, CL_TRUE, offset,
                                                 size, host, 0, NULL, NULL)),
      "copy an array", run);
}

enum morph_answer
driver_transfer (const struct gpu_device *device, void *to, size_t to_offset,
                 void *from, size_t from_offset, size_t size,
                 struct morph_run *run)
{
  return opencl_check (
      device,
      ON_QUEUE (device, clEnqueueCopyBuffer (device->about.own->queue, from, to,
                                             from_offset, to_offset, size, 0,
                                             NULL, NULL)),
      "copy an array", run);
}
