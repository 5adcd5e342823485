/* The OpenCL devices of all platforms, with their limits and their queues.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/opencl/device.h"

#include "core/layout.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum
{
  MOST_PLATFORMS = 16,
  MOST_DEVICES = 64,
  GROUPS_A_UNIT = 8,
  /* What MORPH_OPENCL=baseline leaves of a device.  */
  BASELINE_GROUP = 64,
  BASELINE_LOCAL_SIZE = 16 << 10
};

static struct opencl_device *devices[MOST_DEVICES];
static int device_count;
static bool forked;

/* Signals.  As they start, PoCL and the LLVM in it replace the handlers of
   about 15, among them Ctrl-C's.  */

struct handlers
{
  bool known[NSIG];
  struct sigaction actions[NSIG];
};

static void
save_handlers (struct handlers *saved)
{
  for (int i = 1; i < NSIG; i++)
    saved->known[i] = sigaction (i, NULL, &saved->actions[i]) == 0;
}

static void
restore_handlers (const struct handlers *saved)
{
  struct sigaction now;

  for (int i = 1; i < NSIG; i++)
    if (saved->known[i] && sigaction (i, NULL, &now) == 0
        && now.sa_handler != saved->actions[i].sa_handler)
      sigaction (i, &saved->actions[i], NULL);
}

/* Finding devices.  */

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

static void
read_limits (struct opencl_device *device)
{
  cl_device_id id = device->id;
  const char *setting = getenv ("MORPH_OPENCL");
  int64_t group = largest_group (id);

  device->has_f64 = property (id, CL_DEVICE_DOUBLE_FP_CONFIG) != 0;
  device->rounds_quotients = property (id, CL_DEVICE_SINGLE_FP_CONFIG)
                             & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
  device->busy_groups
      = GROUPS_A_UNIT * max64 (property (id, CL_DEVICE_MAX_COMPUTE_UNITS), 1);
  device->local_size = property (id, CL_DEVICE_LOCAL_MEM_SIZE);
  device->argument_size = property (id, CL_DEVICE_MAX_PARAMETER_SIZE);
  device->memory_size = property (id, CL_DEVICE_GLOBAL_MEM_SIZE);
  device->block_size = property (id, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  if (setting && strcmp (setting, "baseline") == 0)
    {
      device->has_f64 = false;
      device->local_size = min64 (device->local_size, BASELINE_LOCAL_SIZE);
      group = min64 (group, BASELINE_GROUP);
    }
  for (device->side = 16; device->side > 1; device->side /= 2)
    if ((int64_t)device->side * device->side <= group)
      break;
  device->group = device->side * device->side;
}

/* Finish DEVICE, and give it copies with ever smaller work-groups, as far as
   there is memory.  */
static void
add_narrower (struct opencl_device *device)
{
  device->whole = device;
  for (struct opencl_device *each = device; each; each = each->smaller)
    {
      struct opencl_device *twin
          = each->side > 1 ? malloc (sizeof *twin) : NULL;
      if (twin)
        {
          *twin = *each;
          twin->side /= 2;
          twin->group /= 4;
        }
      each->smaller = twin;
      pthread_mutex_init (&each->lock, NULL);
    }
}

/* A device may claim several types.  */
static bool
is_known (cl_device_id id)
{
  for (int i = 0; i < device_count; i++)
    if (devices[i]->id == id)
      return true;
  return false;
}

/* Add those of PLATFORM's devices of TYPE that can build and run kernels.  */
static void
add_devices (cl_platform_id platform, cl_device_type type)
{
  cl_device_id ids[MOST_DEVICES];
  cl_uint count = 0;

  if (clGetDeviceIDs (platform, type, MOST_DEVICES, ids, &count) != CL_SUCCESS)
    return;
  for (int i = 0; i < min64 (count, MOST_DEVICES); i++)
    {
      struct opencl_device *device;
      if (device_count == MOST_DEVICES || is_known (ids[i])
          || !property (ids[i], CL_DEVICE_AVAILABLE)
          || !property (ids[i], CL_DEVICE_COMPILER_AVAILABLE)
          || !(device = calloc (1, sizeof *device)))
        continue;
      device->id = ids[i];
      if (clGetDeviceInfo (ids[i], CL_DEVICE_NAME, sizeof device->name,
                           device->name, NULL)
          != CL_SUCCESS)
        strcpy (device->name, "an OpenCL device");
      read_limits (device);
      add_narrower (device);
      devices[device_count++] = device;
    }
}

static void
note_fork (void)
{
  forked = true;
}

enum morph_answer
opencl_open (int *count, struct morph_run *run)
{
  /* So that device 0 is a GPU, where there is one.  */
  static const cl_device_type types[]
      = { CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_CPU };
  cl_platform_id platforms[MOST_PLATFORMS];
  cl_uint found = 0;
  struct handlers saved;

  save_handlers (&saved);
  if (clGetPlatformIDs (MOST_PLATFORMS, platforms, &found) != CL_SUCCESS)
    found = 0;
  for (size_t k = 0; k < sizeof types / sizeof *types; k++)
    for (int i = 0; i < min64 (found, MOST_PLATFORMS); i++)
      add_devices (platforms[i], types[k]);
  restore_handlers (&saved);

  *count = device_count;
  if (device_count == 0)
    return morph_refuse (run, MORPH_ERROR_DEVICE,
                         "there is no OpenCL %s\n"
                         "hint: install your GPU's OpenCL driver, or for the "
                         "processor, PoCL (on Debian: pocl-opencl-icd)",
                         found ? "device" : "platform");
  pthread_atfork (NULL, NULL, note_fork);
  return MORPH_DONE;
}

struct opencl_device *
opencl_device (int index)
{
  return devices[index];
}

bool
opencl_is_forked (void)
{
  return forked;
}

/* Using them.  */

static cl_int
make_queue (struct opencl_device *device)
{
  cl_int status = CL_SUCCESS;
  struct handlers saved;

  save_handlers (&saved);
  if (!device->context)
    device->context
        = clCreateContext (NULL, 1, &device->id, NULL, NULL, &status);
  cl_command_queue queue
      = device->context
            ? clCreateCommandQueue (device->context, device->id, 0, &status)
            : NULL;
  restore_handlers (&saved);
  for (struct opencl_device *twin = device->smaller; twin; twin = twin->smaller)
    {
      twin->context = device->context;
      twin->queue = queue;
    }
  device->queue = queue;
  return status;
}

struct opencl_device *
opencl_start (int index, struct morph_run *run)
{
  struct opencl_device *device = devices[index];

  if (forked)
    {
      if (run)
        morph_refuse (run, MORPH_ERROR_DEVICE,
                      "OpenCL cannot be used in a forked process\n"
                      "hint: fork before the first use of a device");
      return NULL;
    }
  if (!device->queue)
    {
      pthread_mutex_lock (&device->lock);
      cl_int status = device->queue ? CL_SUCCESS : make_queue (device);
      pthread_mutex_unlock (&device->lock);
      if (run)
        opencl_check (device, status, "open a queue", run);
    }
  return device->queue ? device : NULL;
}

enum morph_answer
opencl_check (const struct opencl_device *device, cl_int status,
              const char *doing, struct morph_run *run)
{
  switch (status)
    {
    case CL_SUCCESS:
      return MORPH_DONE;
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_OUT_OF_HOST_MEMORY:
    case CL_INVALID_BUFFER_SIZE:
      return morph_refuse (run, MORPH_ERROR_MEMORY,
                           "cannot %s on %s: there is not enough memory", doing,
                           device->name);
    default:
      return morph_refuse (run, MORPH_ERROR_DEVICE,
                           "cannot %s on %s: OpenCL error %d", doing,
                           device->name, status);
    }
}
