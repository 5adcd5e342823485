/* A libcuda.so.1 with one device, whose kernels load and do nothing.  With it,
   NVRTC compiles the CUDA set's sources on a machine that has no GPU.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* From cuda.h.  */
enum
{
  MAX_THREADS_PER_BLOCK = 1,
  MAX_SHARED_MEMORY_PER_BLOCK = 8,
  MULTIPROCESSOR_COUNT = 16,
  COMPUTE_CAPABILITY_MAJOR = 75,
  COMPUTE_CAPABILITY_MINOR = 76
};

static const int attributes[] = { [MAX_THREADS_PER_BLOCK] = 1024,
                                  [MAX_SHARED_MEMORY_PER_BLOCK] = 48 << 10,
                                  [MULTIPROCESSOR_COUNT] = 1,
                                  [COMPUTE_CAPABILITY_MAJOR] = 9,
                                  [COMPUTE_CAPABILITY_MINOR] = 0 };

/* Define a call that does EFFECT and succeeds.  Later parameters are left out,
   as the caller's conventions allow.  */
#define CALL(name, parameters, effect)                                         \
  int name parameters;                                                         \
  int name parameters                                                          \
  {                                                                            \
    effect;                                                                    \
    return 0;                                                                  \
  }
#define IDLE(name) CALL (name, (void), )
#define HANDLE(name) CALL (name, (void **handle), *handle = handle)
#define COPY(name)                                                             \
  CALL (name, (void *to, void *from, size_t size), memcpy (to, from, size))

IDLE (cuInit)
IDLE (cuGetErrorString)
IDLE (cuCtxPushCurrent_v2)
IDLE (cuCtxPopCurrent_v2)
IDLE (cuStreamSynchronize)
IDLE (cuModuleUnload)
IDLE (cuLaunchKernel)
HANDLE (cuDevicePrimaryCtxRetain)
HANDLE (cuStreamCreate)
HANDLE (cuModuleLoadData)
HANDLE (cuModuleGetFunction)
COPY (cuMemcpyHtoDAsync_v2)
COPY (cuMemcpyDtoHAsync_v2)
COPY (cuMemcpyDtoDAsync_v2)
CALL (cuDeviceGetCount, (int *count), *count = 1)
CALL (cuDeviceGet, (int *id), *id = 0)
CALL (cuDeviceTotalMem_v2, (size_t * size), *size = 1 << 30)
CALL (cuDeviceGetName, (char *name, int size), snprintf (name, size, "idle"))
CALL (cuDeviceGetAttribute, (int *value, int name), *value = attributes[name])
CALL (cuMemAlloc_v2, (void **memory, size_t size), *memory = calloc (size, 1))
CALL (cuMemFree_v2, (void *memory), free (memory))

/* NVRTC asks for the driver's cache of code.  */
CALL (cuGetExportTable, (void), return 1)
