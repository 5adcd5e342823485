/* The devices that the driver has found, and what is kept for each.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/device.h"

#include "core/layout.h"
#include "gpu/driver.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum
{
  GROUPS_A_UNIT = 8
};

static struct gpu_device *devices[GPU_MOST_DEVICES];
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

static struct target
target_of (const struct gpu_description *about)
{
  int side = 16;

  while (side > 1 && (int64_t)side * side > about->largest_group)
    side /= 2;
  return (struct target){
    .dialect = driver_dialect,
    .has_f64 = about->has_f64,
    .is_processor = about->is_processor,
    .group = side * side,
    .side = side,
    .busy_groups = GROUPS_A_UNIT * max64 (about->units, 1),
    .local_size = about->local_size,
    .most_arguments = (int)min64 (about->argument_size / 8, GPU_MOST_ARGUMENTS)
  };
}

/* Finish DEVICE, and give it copies with ever smaller work-groups, as far as
   there is memory.  */
static void
add_narrower (struct gpu_device *device)
{
  device->whole = device;
  for (struct gpu_device *each = device; each; each = each->smaller)
    {
      struct gpu_device *twin
          = each->target.side > 1 ? malloc (sizeof *twin) : NULL;
      if (twin)
        {
          *twin = *each;
          twin->target.side /= 2;
          twin->target.group /= 4;
        }
      each->smaller = twin;
      pthread_mutex_init (&each->lock, NULL);
    }
}

bool
gpu_add_device (const struct gpu_description *about)
{
  struct gpu_device *device
      = device_count < GPU_MOST_DEVICES ? calloc (1, sizeof *device) : NULL;

  if (device)
    {
      device->about = *about;
      device->target = target_of (about);
      add_narrower (device);
      devices[device_count++] = device;
    }
  return device;
}

static void
note_fork (void)
{
  forked = true;
}

enum morph_answer
gpu_open (int *count, struct morph_run *run)
{
  struct handlers saved;

  save_handlers (&saved);
  enum morph_answer answer = driver_open (run);
  restore_handlers (&saved);
  if (answer == MORPH_DONE)
    pthread_atfork (NULL, NULL, note_fork);
  *count = device_count;
  return answer;
}

struct gpu_device *
gpu_device (int index)
{
  return devices[index];
}

bool
gpu_is_forked (void)
{
  return forked;
}

/* Using them.  */

struct gpu_device *
gpu_start (int index, struct morph_run *run)
{
  struct gpu_device *device = devices[index];

  if (forked)
    {
      if (run)
        morph_refuse (run, MORPH_ERROR_DEVICE,
                      "%s cannot be used in a forked process\n"
                      "hint: fork before the first use of a device",
                      driver_dialect->name);
      return NULL;
    }
  if (!device->started)
    {
      struct handlers saved;

      pthread_mutex_lock (&device->lock);
      save_handlers (&saved);
      if (!device->started)
        device->started = driver_start (device, run) == MORPH_DONE;
      restore_handlers (&saved);
      pthread_mutex_unlock (&device->lock);
    }
  return device->started ? device : NULL;
}

static enum morph_answer
refuse (const struct gpu_device *device, enum morph_error kind,
        const char *doing, const char *reason, struct morph_run *run)
{
  return run ? morph_refuse (run, kind, "cannot %s on %s: %.*s", doing,
                             device->about.name, (int)strcspn (reason, "\n"),
                             reason)
             : MORPH_REFUSED;
}

enum morph_answer
gpu_lacks_memory (const struct gpu_device *device, const char *doing,
                  struct morph_run *run)
{
  return refuse (device, MORPH_ERROR_MEMORY, doing,
                 "there is not enough memory", run);
}

enum morph_answer
gpu_fails (const struct gpu_device *device, const char *doing,
           const char *reason, struct morph_run *run)
{
  return refuse (device, MORPH_ERROR_DEVICE, doing, reason, run);
}

enum morph_answer
gpu_refuse_build (const struct gpu_device *device, const char *log,
                  struct morph_run *run)
{
  const char *error = log ? strstr (log, "error") : NULL;

  if (!error)
    error = log && *log ? log : "the driver gives no reason";
  return gpu_fails (device, "build a kernel", error, run);
}
