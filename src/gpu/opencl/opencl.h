/* What the files of the OpenCL driver share.  A block of memory is a cl_mem.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GPU_OPENCL_OPENCL_H
#define MORPH_GPU_OPENCL_OPENCL_H

#define CL_TARGET_OPENCL_VERSION 120

#include "gpu/driver.h"

#include <CL/cl.h>

struct driver_device
{
  cl_device_id id;
  bool rounds_quotients; /* It can round f32 quotients and roots correctly.  */
  cl_context context;
  cl_command_queue queue;
  atomic_uint flushes;
  _Atomic (cl_event) marker; /* The latest in the queue, or null.  */
  bool clblast_fails[MORPH_DTYPE_COUNT];
};

/* Refuse RUN unless STATUS is success.  DOING completes "cannot ...".  */
enum morph_answer opencl_check (const struct gpu_device *device, cl_int status,
                                const char *doing, struct morph_run *run);

#endif
