/* Passing a kernel its arguments, and queueing it.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/driver.h"
#include "gpu/kernel.h"
#include "gpu/programs.h"

#include <string.h>

void
gpu_pass (struct gpu_launch *launch, const void *value, size_t size)
{
  struct gpu_argument *argument = &launch->arguments[launch->count++];

  *argument = (struct gpu_argument){ .size = size };
  memcpy (argument->value.bytes, value, size);
}

void
gpu_pass_integer (struct gpu_launch *launch, int64_t value)
{
  gpu_pass (launch, &value, sizeof value);
}

void
gpu_pass_integers (struct gpu_launch *launch, const int64_t *values,
                   size_t count)
{
  for (size_t i = 0; i < count; i++)
    gpu_pass_integer (launch, values[i]);
}

void
gpu_pass_memory (struct gpu_launch *launch, void *memory)
{
  gpu_pass (launch, &memory, sizeof memory);
}

void
gpu_pass_binding (struct gpu_launch *launch, struct morph_binding binding)
{
  gpu_pass_memory (launch, binding.memory);
  gpu_pass_integer (launch, binding.offset);
}

void
gpu_pass_operand (struct gpu_launch *launch, int index)
{
  gpu_pass_binding (launch, launch->call->bindings[index]);
}

void
gpu_pass_table (struct gpu_launch *launch, const int64_t *integers, int count)
{
  launch->arguments[launch->count++]
      = (struct gpu_argument){ .size = (size_t)count * sizeof *integers,
                               .table = integers };
}

void
gpu_pass_faults (struct gpu_launch *launch, fault_reporter report)
{
  const struct gpu_call *call = launch->call;
  int32_t site = 0;
  void *log = faults_open (call->device->whole, call->run, call->kernel, report,
                           &site);

  launch->failed |= !log;
  gpu_pass_memory (launch, log);
  gpu_pass (launch, &site, sizeof site);
}

/* Return the device's copy of a table, or refuse and return null.  */
static void *
find_table (const struct gpu_call *call, const struct gpu_argument *argument)
{
  struct gpu_device *device = call->device;
  void *table = cache_find (&device->tables, argument->table, argument->size);

  if (table
      || !(table = driver_upload (device, argument->table, argument->size,
                                  call->run)))
    return table;

  void *dropped
      = cache_add (&device->tables, argument->table, argument->size, table);
  if (dropped)
    driver_release (device, dropped);
  if (dropped != table)
    return table;
  gpu_lacks_memory (device, "start a kernel", call->run);
  return NULL;
}

/* The device's lock is held.  */
static enum morph_answer
enqueue (const struct gpu_launch *launch, void *kernel, int64_t groups)
{
  const struct gpu_call *call = launch->call;
  void *values[GPU_MOST_ARGUMENTS], *tables[GPU_MOST_ARGUMENTS];
  size_t sizes[GPU_MOST_ARGUMENTS];

  for (int i = 0; i < launch->count; i++)
    {
      const struct gpu_argument *argument = &launch->arguments[i];
      if (argument->table && !(tables[i] = find_table (call, argument)))
        return MORPH_REFUSED;
      values[i] = argument->table ? &tables[i] : (void *)&argument->value;
      sizes[i] = argument->table ? sizeof *tables : argument->size;
    }
  return driver_launch (call->device, kernel, groups, launch->count, values,
                        sizes, call->run);
}

enum morph_answer
gpu_enqueue (const struct gpu_launch *launch, const char *name, int64_t groups)
{
  const struct gpu_call *call = launch->call;

  if (launch->failed || groups == 0)
    return launch->failed ? MORPH_REFUSED : MORPH_DONE;
  if (groups > INT32_MAX)
    return morph_refuse (call->run, MORPH_ERROR_DEVICE,
                         "a kernel needs more than 2^31 work-groups");

  pthread_mutex_lock (&call->device->lock);
  void *kernel = gpu_build (call, name);
  enum morph_answer answer
      = kernel ? enqueue (launch, kernel, groups) : MORPH_REFUSED;
  pthread_mutex_unlock (&call->device->lock);
  return answer;
}

enum morph_answer
gpu_enqueue_items (const struct gpu_launch *launch, const char *name,
                   int64_t count)
{
  return gpu_enqueue (
      launch, name,
      ceiling_quotient (count, launch->call->device->target.group));
}
