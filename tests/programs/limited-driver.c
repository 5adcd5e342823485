/* Preloaded, this gives any OpenCL driver limits that some GPUs have: a largest
   block that is no round number, and kernels that need smaller work-groups than
   the device allows.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#define CL_TARGET_OPENCL_VERSION 120

#include <CL/cl.h>
#include <dlfcn.h>

enum
{
  LARGEST_BLOCK = 1000000,
  LARGEST_GROUP = 32
};

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

#define NEXT(name) ((__typeof__ (&(name)))dlsym (RTLD_NEXT, #name))

cl_int
clGetDeviceInfo (cl_device_id device, cl_device_info name, size_t size,
                 void *value, size_t *written)
{
  cl_int status = NEXT (clGetDeviceInfo) (device, name, size, value, written);

  if (status == CL_SUCCESS && value && name == CL_DEVICE_MAX_MEM_ALLOC_SIZE)
    *(cl_ulong *)value = LARGEST_BLOCK;
  return status;
}

cl_int
clGetKernelWorkGroupInfo (cl_kernel kernel, cl_device_id device,
                          cl_kernel_work_group_info name, size_t size,
                          void *value, size_t *written)
{
  cl_int status = NEXT (clGetKernelWorkGroupInfo) (kernel, device, name, size,
                                                   value, written);

  if (status == CL_SUCCESS && value && name == CL_KERNEL_WORK_GROUP_SIZE)
    *(size_t *)value = LARGEST_GROUP;
  return status;
}

cl_int
clEnqueueNDRangeKernel (cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                        const size_t *offset, const size_t *items,
                        const size_t *group, cl_uint waits,
                        const cl_event *wait_list, cl_event *event)
{
  if (group && group[0] > LARGEST_GROUP)
    return CL_INVALID_WORK_GROUP_SIZE;
  return NEXT (clEnqueueNDRangeKernel) (queue, kernel, rank, offset, items,
                                        group, waits, wait_list, event);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
