/* Passing a kernel its arguments, and queueing it.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/opencl/kernel.h"
#include "gpu/opencl/programs.h"

#include <string.h>

void
opencl_pass (struct opencl_launch *launch, const void *value, size_t size)
{
  struct opencl_argument *argument = &launch->arguments[launch->count++];

  *argument = (struct opencl_argument){ .size = size };
  memcpy (argument->value.bytes, value, size);
}

void
opencl_pass_integer (struct opencl_launch *launch, int64_t value)
{
  opencl_pass (launch, &value, sizeof value);
}

void
opencl_pass_integers (struct opencl_launch *launch, const int64_t *values,
                      size_t count)
{
  for (size_t i = 0; i < count; i++)
    opencl_pass_integer (launch, values[i]);
}

void
opencl_pass_memory (struct opencl_launch *launch, void *memory)
{
  opencl_pass (launch, &memory, sizeof memory);
}

void
opencl_pass_binding (struct opencl_launch *launch, struct morph_binding binding)
{
  opencl_pass_memory (launch, binding.memory);
  opencl_pass_integer (launch, binding.offset);
}

void
opencl_pass_operand (struct opencl_launch *launch, int index)
{
  opencl_pass_binding (launch, launch->call->bindings[index]);
}

void
opencl_pass_table (struct opencl_launch *launch, const int64_t *integers,
                   int count)
{
  launch->arguments[launch->count++]
      = (struct opencl_argument){ .size = (size_t)count * sizeof *integers,
                                  .table = integers };
}

void
opencl_pass_faults (struct opencl_launch *launch, fault_reporter report)
{
  const struct opencl_call *call = launch->call;
  cl_int site = 0;
  cl_mem log = faults_open (call->device->whole, call->run, call->kernel,
                            report, &site);

  launch->failed |= !log;
  opencl_pass_memory (launch, log);
  opencl_pass (launch, &site, sizeof site);
}

static void
drop_table (void *table)
{
  clReleaseMemObject (table);
}

static cl_int
set_argument (struct opencl_device *device, cl_kernel kernel, int index,
              const struct opencl_argument *argument)
{
  if (!argument->table)
    return clSetKernelArg (kernel, index, argument->size, &argument->value);

  cl_mem table = cache_find (&device->tables, argument->table, argument->size);
  if (!table)
    {
      cl_int status;
      table = clCreateBuffer (device->context,
                              CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,
                              argument->size, (void *)argument->table, &status);
      if (!table)
        return status;
      if (!cache_add (&device->tables, argument->table, argument->size, table,
                      drop_table))
        return CL_OUT_OF_HOST_MEMORY;
    }
  return clSetKernelArg (kernel, index, sizeof (cl_mem), &table);
}

enum morph_answer
opencl_enqueue (const struct opencl_launch *launch, const char *name,
                int64_t groups)
{
  const struct opencl_call *call = launch->call;
  struct opencl_device *device = call->device;
  size_t group = (size_t)device->group, items = (size_t)groups * group;
  cl_int status = CL_SUCCESS;

  if (launch->failed || groups == 0)
    return launch->failed ? MORPH_REFUSED : MORPH_DONE;
  if (groups > INT32_MAX)
    return morph_refuse (call->run, MORPH_ERROR_DEVICE,
                         "a kernel needs more than 2^31 work-groups");

  pthread_mutex_lock (&device->lock);
  cl_kernel kernel = opencl_build (call, name);
  for (int i = 0; kernel && status == CL_SUCCESS && i < launch->count; i++)
    status = set_argument (device, kernel, i, &launch->arguments[i]);
  if (kernel && status == CL_SUCCESS)
    status = clEnqueueNDRangeKernel (device->queue, kernel, 1, NULL, &items,
                                     &group, 0, NULL, NULL);
  pthread_mutex_unlock (&device->lock);
  return kernel ? opencl_check (device, status, "start a kernel", call->run)
                : MORPH_REFUSED;
}

enum morph_answer
opencl_enqueue_items (const struct opencl_launch *launch, const char *name,
                      int64_t count)
{
  return opencl_enqueue (launch, name,
                         ceiling_quotient (count, launch->call->device->group));
}
