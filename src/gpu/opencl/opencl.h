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
  pthread_mutex_t queue_lock;
  unsigned flushes;
  cl_event marker; /* The latest in the queue, or null.  */
  bool clblast_fails[MORPH_DTYPE_COUNT];
};

/* The status of CALL, which uses DEVICE's queue.  OpenCL lets threads share
   one, but NVIDIA's driver crashes if several wait on it at once.  */
#define ON_QUEUE(device, call)                                                 \
  ({                                                                           \
    pthread_mutex_lock (&(device)->about.own->queue_lock);                     \
    cl_int status_ = (call);                                                   \
    pthread_mutex_unlock (&(device)->about.own->queue_lock);                   \
    status_;                                                                   \
  })

/* Refuse RUN unless STATUS is success.  DOING completes "cannot ...".  */
enum morph_answer opencl_check (const struct gpu_device *device, cl_int status,
                                const char *doing, struct morph_run *run);

#endif
