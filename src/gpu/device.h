/* The devices that the driver has found, and what is kept for each.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GPU_DEVICE_H
#define MORPH_GPU_DEVICE_H

#include "generate/target.h"
#include "gpu/cache.h"

#include <guile-morph/kernel-set.h>
#include <pthread.h>
#include <stdatomic.h>

enum
{
  GPU_MOST_DEVICES = 64,
  GPU_MOST_ARGUMENTS = 128
};

/* What a driver tells of a device.  Sizes are in bytes.  */
struct gpu_description
{
  struct driver_device *own; /* The driver's record, which lasts for good.  */
  char name[256];
  bool has_f64, is_processor;
  int64_t units, largest_group;
  int64_t local_size, argument_size, memory_size, block_size;
};

struct gpu_device
{
  struct gpu_description about;
  struct target target;
  /* The same device with half the SIDE, or null; and the one with the greatest,
     which has the logs of all.  */
  struct gpu_device *smaller, *whole;
  atomic_bool started;

  /* It guards what follows, and the cached programs' arguments.  */
  pthread_mutex_t lock;
  struct cache programs, tables;
  struct fault_log *logs;
};

/* Find the devices, and set *COUNT.  */
enum morph_answer gpu_open (int *count, struct morph_run *run);

/* For driver_open: add a device, unless there is no room for it.  */
bool gpu_add_device (const struct gpu_description *about);

/* Device number INDEX, of which only the name and limits may be used.  */
struct gpu_device *gpu_device (int index);

/* Device number INDEX with its queue; or null, after refusing RUN unless that
   is null.  */
struct gpu_device *gpu_start (int index, struct morph_run *run);

/* Whether this process is a fork of the one that opened the devices.  It lacks
   the driver's threads, so any call to the driver may hang.  */
bool gpu_is_forked (void);

/* Refuse RUN, unless it is null, for want of memory or for some other REASON.
   DOING completes "cannot ...".  */
enum morph_answer gpu_lacks_memory (const struct gpu_device *device,
                                    const char *doing, struct morph_run *run);
enum morph_answer gpu_fails (const struct gpu_device *device, const char *doing,
                             const char *reason, struct morph_run *run);

/* Refuse RUN with the first error in a compiler's LOG, which may be null.  */
enum morph_answer gpu_refuse_build (const struct gpu_device *device,
                                    const char *log, struct morph_run *run);

#endif
