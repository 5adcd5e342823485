/* Preloaded, this counts the calls in which the host waits for an OpenCL
   device.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#define CL_TARGET_OPENCL_VERSION 120

#include <CL/cl.h>
#include <dlfcn.h>

static _Atomic int count;

int driver_waits (void);

int
driver_waits (void)
{
  return count;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

#define NEXT(name) ((__typeof__ (&(name)))dlsym (RTLD_NEXT, #name))

cl_int
clFinish (cl_command_queue queue)
{
  count++;
  return NEXT (clFinish) (queue);
}

cl_int
clEnqueueReadBuffer (cl_command_queue queue, cl_mem memory, cl_bool blocking,
                     size_t offset, size_t size, void *host, cl_uint waits,
                     const cl_event *wait_list, cl_event *event)
{
  count += blocking != 0;
  return NEXT (clEnqueueReadBuffer) (queue, memory, blocking, offset, size,
                                     host, waits, wait_list, event);
}

cl_int
clEnqueueWriteBuffer (cl_command_queue queue, cl_mem memory, cl_bool blocking,
                      size_t offset, size_t size, const void *host,
                      cl_uint waits, const cl_event *wait_list, cl_event *event)
{
  count += blocking != 0;
  return NEXT (clEnqueueWriteBuffer) (queue, memory, blocking, offset, size,
                                      host, waits, wait_list, event);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
