/* Building OpenCL C, and starting its kernels.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/opencl/opencl.h"

#include <stdlib.h>
#include <string.h>

enum
{
  MOST_KERNELS = 16,
  NAME_SIZE = 64
};

/* The kernels of one source.  */
struct program
{
  cl_uint count;
  cl_kernel kernels[MOST_KERNELS];
  char names[MOST_KERNELS][NAME_SIZE];
};

void
driver_unload (const struct gpu_device *device, void *program)
{
  struct program *own = program;

  (void)device;
  for (cl_uint i = 0; i < own->count; i++)
    clReleaseKernel (own->kernels[i]);
  free (program);
}

static void
refuse_build (const struct gpu_device *device, cl_program program,
              struct morph_run *run)
{
  cl_device_id id = device->about.own->id;
  size_t size = 0;

  clGetProgramBuildInfo (program, id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  char *log = calloc (size + 1, 1);
  if (log)
    clGetProgramBuildInfo (program, id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
  gpu_refuse_build (device, log, run);
  free (log);
}

static cl_int
find_kernels (const struct gpu_device *device, struct program *program,
              cl_program built, bool *too_large)
{
  cl_int status = clCreateKernelsInProgram (built, MOST_KERNELS,
                                            program->kernels, &program->count);
  if (status != CL_SUCCESS)
    program->count = 0;
  for (cl_uint i = 0; status == CL_SUCCESS && i < program->count; i++)
    {
      size_t most = 0;
      status = clGetKernelInfo (program->kernels[i], CL_KERNEL_FUNCTION_NAME,
                                NAME_SIZE, program->names[i], NULL);
      if (status == CL_SUCCESS)
        status = clGetKernelWorkGroupInfo (
            program->kernels[i], device->about.own->id,
            CL_KERNEL_WORK_GROUP_SIZE, sizeof most, &most, NULL);
      *too_large |= most < (size_t)device->target.group;
    }
  return status;
}

void *
driver_build (const struct gpu_device *device, const char *text,
              bool *too_large, struct morph_run *run)
{
  const struct driver_device *own = device->about.own;
  const char *options = own->rounds_quotients
                            ? "-w -cl-fp32-correctly-rounded-divide-sqrt"
                            : "-w";
  struct program *program = calloc (1, sizeof *program);
  cl_int status = CL_OUT_OF_HOST_MEMORY;
  cl_program built = program ? clCreateProgramWithSource (own->context, 1,
                                                          &text, NULL, &status)
                             : NULL;

  if (built)
    {
      status = clBuildProgram (built, 1, &own->id, options, NULL, NULL);
      if (status == CL_SUCCESS)
        status = find_kernels (device, program, built, too_large);
      else if (status == CL_BUILD_PROGRAM_FAILURE)
        refuse_build (device, built, run);
      /* Its kernels keep it alive.  */
      clReleaseProgram (built);
    }
  if (opencl_check (device, status, "build a kernel", run) == MORPH_DONE)
    return program;
  if (program)
    driver_unload (device, program);
  return NULL;
}

void *
driver_find (const struct gpu_device *device, void *program, const char *name,
             struct morph_run *run)
{
  const struct program *own = program;

  for (cl_uint i = 0; i < own->count; i++)
    if (strcmp (own->names[i], name) == 0)
      return own->kernels[i];
  opencl_check (device, CL_INVALID_KERNEL_NAME, "find a kernel", run);
  return NULL;
}

enum morph_answer
driver_launch (const struct gpu_device *device, void *kernel, int64_t groups,
               int count, void **values, const size_t *sizes,
               struct morph_run *run)
{
  size_t group = (size_t)device->target.group, items = (size_t)groups * group;
  cl_int status = CL_SUCCESS;

  for (int i = 0; status == CL_SUCCESS && i < count; i++)
    status = clSetKernelArg (kernel, i, sizes[i], values[i]);
  if (status == CL_SUCCESS)
    status = ON_QUEUE (device, clEnqueueNDRangeKernel (device->about.own->queue,
                                                       kernel, 1, NULL, &items,
                                                       &group, 0, NULL, NULL));
  return opencl_check (device, status, "start a kernel", run);
}
