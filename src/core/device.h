/* Devices, and their memory.  Released blocks are kept for the next request of
   their size class.  All procedures are thread-safe.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CORE_DEVICE_H
#define MORPH_CORE_DEVICE_H

#include "core/run.h"

#include <pthread.h>

enum
{
  DEVICE_SIZE_CLASSES = 64 * 8
};

struct device_block
{
  struct device *device;
  void *memory; /* The kernel set's handle.  */
  size_t size;  /* As it was asked for.  */
  size_t room;  /* As it was allocated.  */
  /* These two are its holder's.  */
  struct device_block *next;
  void *link;
};

/* A device lasts as long as the process.  */
struct device
{
  const struct morph_kernel_set *set;
  int index;
  bool is_host; /* Its handles are addresses, from the pool.  */
  size_t capacity;
  /* Unless null, releases the blocks that nothing can reach.  */
  void (*reclaim) (void);

  pthread_mutex_t lock;
  size_t live, pooled, peak; /* Bytes, as in struct pool_stats.  */
  size_t reclaimed_at;       /* What was live after the last reclaiming.  */
  double reclaimed_when;
  int doublings; /* Of the budget.  */
  struct device_block *kept[DEVICE_SIZE_CLASSES];
};

/* Return the device INDEX of SET, which is open; or null.  */
struct device *device_create (const struct morph_kernel_set *set, int index);

/* Return a block of SIZE bytes, not cleared, or null.  */
struct device_block *device_allocate (struct device *device, size_t size);

void device_release (struct device_block *block);

static inline enum morph_answer
device_wait (const struct device *device, struct morph_run *run)
{
  return device->set->wait (device->index, run);
}

/* A byte of a device's memory.  */
struct device_address
{
  const struct device *device;
  void *memory;
  size_t offset;
};

/* Copy SIZE bytes between any two devices, or within one.  */
enum morph_answer device_copy (struct device_address to,
                               struct device_address from, size_t size,
                               struct morph_run *run);

#endif
