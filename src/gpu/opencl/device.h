/* The OpenCL devices of all platforms, with their limits and their queues.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GPU_OPENCL_DEVICE_H
#define MORPH_GPU_OPENCL_DEVICE_H

#define CL_TARGET_OPENCL_VERSION 120

#include "gpu/opencl/cache.h"

#include <CL/cl.h>
#include <guile-morph/kernel-set.h>
#include <pthread.h>
#include <stdatomic.h>

struct fault_log;

struct opencl_device
{
  cl_device_id id;
  char name[256];
  bool has_f64;
  bool rounds_quotients; /* It can round f32 quotients and roots correctly.  */
  /* Every work-group has GROUP work-items, which is SIDE squared.  SIDE is a
     power of two, and at most 16.  */
  int group, side;
  /* The same device with half the SIDE, or null; and the one with the greatest.
     They share its context, queue and logs.  */
  struct opencl_device *smaller, *whole;
  /* About how many work-groups keep it busy.  */
  int64_t busy_groups;
  /* In bytes.  */
  int64_t local_size, argument_size, memory_size, block_size;

  /* Made on first use.  Commands run in the order in which they are queued.  */
  cl_context context;
  _Atomic (cl_command_queue) queue;

  /* It guards what follows, and the arguments of the cached kernels.  */
  pthread_mutex_t lock;
  struct cache kernels, tables;
  struct fault_log *logs;
  bool clblast_fails[MORPH_DTYPE_COUNT];
};

/* Find the devices, and set *COUNT.  */
enum morph_answer opencl_open (int *count, struct morph_run *run);

/* Device number INDEX, of which only the name and limits may be used.  */
struct opencl_device *opencl_device (int index);

/* Device number INDEX with its queue; or null, after refusing RUN unless that
   is null.  */
struct opencl_device *opencl_start (int index, struct morph_run *run);

/* Whether this process is a fork of the one that opened the devices.  It lacks
   the driver's threads, so any call to the driver may hang.  */
bool opencl_is_forked (void);

/* Refuse RUN, with a memory or a device error, unless STATUS is success.  DOING
   completes "cannot ...".  */
enum morph_answer opencl_check (const struct opencl_device *device,
                                cl_int status, const char *doing,
                                struct morph_run *run);

#endif
