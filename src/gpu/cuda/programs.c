/* Building CUDA C++ with NVRTC, and starting its kernels.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/cuda/cuda.h"

#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>

enum
{
  MOST_ARCHITECTURES = 256
};

/* The latest architecture up to WANTED that NVRTC knows.  If there is none, it
   is left to say so.  */
static int
known_architecture (int wanted)
{
  int known[MOST_ARCHITECTURES], count = 0, best = wanted;

  if (nvrtcGetNumSupportedArchs (&count) == NVRTC_SUCCESS
      && count <= MOST_ARCHITECTURES
      && nvrtcGetSupportedArchs (known) == NVRTC_SUCCESS)
    for (int i = 0; i < count && known[i] <= wanted; i++)
      best = known[i];
  return best;
}

/* Return what GET writes of PROGRAM, in memory from malloc; or null.  */
static char *
fetch (nvrtcProgram program, nvrtcResult (*measure) (nvrtcProgram, size_t *),
       nvrtcResult (*get) (nvrtcProgram, char *))
{
  size_t size = 0;
  char *bytes
      = measure (program, &size) == NVRTC_SUCCESS ? calloc (size + 1, 1) : NULL;

  if (bytes && get (program, bytes) == NVRTC_SUCCESS)
    return bytes;
  free (bytes);
  return NULL;
}

/* Return machine code, or for a GPU that is newer than NVRTC, PTX for its
   driver to translate; or null.  */
static char *
compile (const struct gpu_device *device, nvrtcProgram program,
         struct morph_run *run)
{
  int wanted = device->about.own->architecture;
  int known = known_architecture (wanted);
  char architecture[32];
  const char *options[] = { architecture, "--std=c++17", "--fmad=false",
                            "-default-device", "-w" };

  (void)snprintf (architecture, sizeof architecture, "-arch=%s_%d",
                  known == wanted ? "sm" : "compute", known);
  if (nvrtcCompileProgram (program, sizeof options / sizeof *options, options)
      == NVRTC_SUCCESS)
    return known == wanted ? fetch (program, nvrtcGetCUBINSize, nvrtcGetCUBIN)
                           : fetch (program, nvrtcGetPTXSize, nvrtcGetPTX);

  char *log = fetch (program, nvrtcGetProgramLogSize, nvrtcGetProgramLog);
  gpu_refuse_build (device, log, run);
  free (log);
  return NULL;
}

void *
driver_build (const struct gpu_device *device, const char *text,
              bool *too_large, struct morph_run *run)
{
  nvrtcProgram program;
  CUmodule module = NULL;
  char *code = NULL;

  /* Launch bounds make the compiler fit each kernel to its work-groups.  */
  *too_large = false;
  if (nvrtcCreateProgram (&program, text, NULL, 0, NULL, NULL) == NVRTC_SUCCESS)
    {
      code = compile (device, program, run);
      nvrtcDestroyProgram (&program);
    }

  CUresult status = code ? IN_CONTEXT (device, cuModuleLoadData (&module, code))
                         : CUDA_ERROR_OUT_OF_MEMORY;
  free (code);
  return cuda_check (device, status, "build a kernel", run) == MORPH_DONE
             ? module
             : NULL;
}

void
driver_unload (const struct gpu_device *device, void *program)
{
  driver_finish (device, NULL);
  IN_CONTEXT (device, cuModuleUnload (program));
}

void *
driver_find (const struct gpu_device *device, void *program, const char *name,
             struct morph_run *run)
{
  CUfunction kernel = NULL;
  CUresult status
      = IN_CONTEXT (device, cuModuleGetFunction (&kernel, program, name));

  return cuda_check (device, status, "find a kernel", run) == MORPH_DONE
             ? kernel
             : NULL;
}

enum morph_answer
driver_launch (const struct gpu_device *device, void *kernel, int64_t groups,
               int count, void **values, const size_t *sizes,
               struct morph_run *run)
{
  (void)count, (void)sizes;
  return cuda_check (
      device,
      IN_CONTEXT (device,
                  cuLaunchKernel (kernel, (unsigned)groups, 1, 1,
                                  (unsigned)device->target.group, 1, 1, 0,
                                  device->about.own->stream, values, NULL)),
      "start a kernel", run);
}
