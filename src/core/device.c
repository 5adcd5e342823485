/* Devices, and their memory.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/device.h"

#include <stdlib.h>

enum
{
  LEAST_BLOCK = 256,
  /* Bytes given out before unreachable blocks are looked for.  A GPU fills
     these sooner than a collection ends, so they are doubled while collections
     take more than one part in TIME_PARTS of the time.  */
  FIRST_BUDGET = 256 << 20,
  TIME_PARTS = 32,
  /* A copy lets the user interrupt after each piece.  */
  PIECE = 32 << 20
};

struct device *
device_create (const struct morph_kernel_set *set, int index)
{
  struct device *device = calloc (1, sizeof *device);
  if (!device)
    return NULL;

  device->set = set;
  device->index = index;
  device->capacity = set->capacity ? set->capacity (index) : SIZE_MAX;
  if (device->capacity > SIZE_MAX / 8)
    device->capacity = SIZE_MAX / 8;
  pthread_mutex_init (&device->lock, NULL);
  return device;
}

/* Round *SIZE up to one of eight steps in its power of two, and number it.  */
static int
size_class (size_t *size)
{
  size_t last = (*size < LEAST_BLOCK ? LEAST_BLOCK : *size) - 1;
  int shift = 60 - __builtin_clzll (last);

  *size = ((last >> shift) + 1) << shift;
  return 8 * shift + (int)((last >> shift) & 7);
}

static size_t
budget (const struct device *device)
{
  size_t wanted = (size_t)FIRST_BUDGET << device->doublings;

  return device->capacity / 4 < wanted ? device->capacity / 4 : wanted;
}

/* The lock is held in the next four.  */

static void
give_back_all (struct device *device)
{
  for (int class = 0; class < DEVICE_SIZE_CLASSES; class ++)
    while (device->kept[class])
      {
        struct device_block *block = device->kept[class];
        device->kept[class] = block->next;
        device->set->release (device->index, block->memory);
        free (block);
      }
  device->pooled = 0;
}

static struct device_block *
reuse (struct device *device, int class, size_t room)
{
  struct device_block *block = device->kept[class];

  if (block)
    {
      device->kept[class] = block->next;
      device->pooled -= room;
    }
  return block;
}

/* Drivers often promise memory that they lack, so this minds the capacity.  */
static struct device_block *
fresh (struct device *device, size_t room)
{
  if (device->pooled > 2 * budget (device)
      || device->live + device->pooled + room > device->capacity)
    give_back_all (device);
  if (device->live + room > device->capacity)
    return NULL;

  struct device_block *block = malloc (sizeof *block);
  void *memory = block ? device->set->allocate (device->index, room) : NULL;
  if (!memory)
    {
      free (block);
      give_back_all (device);
      return NULL;
    }
  *block = (struct device_block){ .device = device,
                                  .memory = memory,
                                  .room = room };
  return block;
}

static void
reclaim (struct device *device)
{
  double start = seconds_now ();

  pthread_mutex_unlock (&device->lock);
  if (device->reclaim)
    device->reclaim ();
  pthread_mutex_lock (&device->lock);

  double end = seconds_now ();
  if (TIME_PARTS * (end - start) > end - device->reclaimed_when
      && budget (device) < device->capacity / 4)
    device->doublings++;
  device->reclaimed_when = end;
  device->reclaimed_at = device->live;
}

struct device_block *
device_allocate (struct device *device, size_t size)
{
  if (size > device->capacity)
    return NULL;

  size_t room = size;
  int class = size_class (&room);
  pthread_mutex_lock (&device->lock);
  struct device_block *block = reuse (device, class, room);
  if (!block && device->live + room <= device->reclaimed_at + budget (device))
    block = fresh (device, room);
  if (!block)
    {
      reclaim (device);
      block = reuse (device, class, room);
    }
  /* A failure gives the kept blocks back, which may leave room.  */
  for (int tries = 0; !block && tries < 2; tries++)
    block = fresh (device, room);
  /* Only the rounding may have passed the capacity, or the largest block.  */
  if (!block && 0 < size && size < room)
    block = fresh (device, size);
  if (block)
    {
      block->size = size;
      device->live += block->room;
      if (device->live > device->peak)
        device->peak = device->live;
    }
  pthread_mutex_unlock (&device->lock);
  return block;
}

void
device_release (struct device_block *block)
{
  struct device *device = block->device;
  size_t room = block->size;
  int class = size_class (&room);

  pthread_mutex_lock (&device->lock);
  device->live -= block->room;
  if (block->room == room)
    {
      block->next = device->kept[class];
      device->kept[class] = block;
      device->pooled += room;
    }
  else
    {
      device->set->release (device->index, block->memory);
      free (block);
    }
  if (device->reclaimed_at > device->live)
    device->reclaimed_at = device->live;
  pthread_mutex_unlock (&device->lock);
}

static enum morph_answer
exchange (struct device_address address, size_t offset, void *host, size_t size,
          bool to_device, struct morph_run *run)
{
  const struct device *device = address.device;

  if (device->set->copy (device->index, address.memory, address.offset + offset,
                         host, size, to_device, run)
      == MORPH_DONE)
    return MORPH_DONE;
  return morph_refuse (
      run, MORPH_ERROR_DEVICE, "cannot copy %s the device %s %d",
      to_device ? "to" : "from", device->set->name, device->index);
}

enum morph_answer
device_copy (struct device_address to, struct device_address from, size_t size,
             struct morph_run *run)
{
  const struct morph_kernel_set *set = to.device->set;

  if (size == 0)
    return MORPH_DONE;
  if (set == from.device->set && set->transfer)
    {
      enum morph_answer answer = set->transfer (
          to.device->index, to.memory, to.offset, from.device->index,
          from.memory, from.offset, size, run);
      if (answer != MORPH_DECLINED)
        return answer;
    }

  /* What a failed kernel has left must go no further.  */
  if (device_wait (from.device, run) != MORPH_DONE)
    return MORPH_REFUSED;
  char *relay = NULL;
  if (!to.device->is_host && !from.device->is_host
      && !(relay = morph_run_allocate (run, size < PIECE ? size : PIECE)))
    return MORPH_REFUSED;

  for (size_t done = 0; done < size; done += PIECE)
    {
      size_t piece = size - done < PIECE ? size - done : PIECE;
      char *host = relay ? relay
                   : from.device->is_host
                       ? (char *)from.memory + from.offset + done
                       : (char *)to.memory + to.offset + done;
      if (done > 0)
        morph_run_poll (run);
      if (!from.device->is_host
          && exchange (from, done, host, piece, false, run) != MORPH_DONE)
        return MORPH_REFUSED;
      if ((relay || from.device->is_host)
          && exchange (to, done, host, piece, true, run) != MORPH_DONE)
        return MORPH_REFUSED;
    }
  return MORPH_DONE;
}
