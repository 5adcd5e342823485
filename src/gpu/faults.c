/* Errors that only a running kernel can see.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/faults.h"

#include "gpu/driver.h"

#include <stdlib.h>

/* What is on the device; see `fault' in generate/library/prelude.cl.  */
struct record
{
  int32_t site; /* From 1; or 0, if there was no fault.  */
  int32_t padding;
  int64_t values[FAULT_VALUES];
};

struct site
{
  fault_reporter report;
  const struct morph_kernel *kernel;
  int position;
};

/* Threads share a queue, so each run has a log of its own.  */
struct fault_log
{
  struct fault_log *next;
  struct morph_run *run; /* Null while it is free.  */
  void *memory;          /* A cleared record, or null.  */
  int count, capacity;
  struct site *sites;
};

static struct fault_log *
find_log (const struct gpu_device *device, const struct morph_run *run)
{
  struct fault_log *log = device->logs;

  while (log && log->run != run)
    log = log->next;
  return log;
}

static struct fault_log *
claim_log (struct gpu_device *device, struct morph_run *run)
{
  pthread_mutex_lock (&device->lock);
  struct fault_log *log = find_log (device, run);
  if (!log)
    log = find_log (device, NULL);
  if (!log && (log = calloc (1, sizeof *log)))
    {
      log->next = device->logs;
      device->logs = log;
    }
  if (log)
    log->run = run;
  pthread_mutex_unlock (&device->lock);
  return log;
}

/* Make room in LOG for one more site.  */
static bool
make_room (struct fault_log *log)
{
  if (log->count == log->capacity)
    {
      int capacity = 2 * log->capacity + 16;
      struct site *sites = realloc (log->sites, capacity * sizeof *sites);
      if (!sites)
        return false;
      log->sites = sites;
      log->capacity = capacity;
    }
  return true;
}

void *
faults_open (struct gpu_device *device, struct morph_run *run,
             const struct morph_kernel *kernel, fault_reporter report,
             int32_t *site)
{
  struct fault_log *log = claim_log (device, run);
  const struct record cleared = { 0 };

  if (!log || !make_room (log))
    {
      gpu_lacks_memory (device, "start a kernel", run);
      return NULL;
    }
  if (!log->memory
      && !(log->memory = driver_upload (device, &cleared, sizeof cleared, run)))
    return NULL;
  log->sites[log->count++]
      = (struct site){ report, kernel, morph_run_position (run) };
  *site = log->count;
  return log->memory;
}

enum morph_answer
faults_close (struct gpu_device *device, struct morph_run *run)
{
  struct record record = { 0 };
  enum morph_answer answer = MORPH_DONE;

  pthread_mutex_lock (&device->lock);
  struct fault_log *log = find_log (device, run);
  pthread_mutex_unlock (&device->lock);
  if (!log)
    return MORPH_DONE;

  if (log->count > 0)
    answer = driver_copy (device, log->memory, 0, &record, sizeof record, false,
                          run);
  if (answer == MORPH_DONE && record.site > 0 && record.site <= log->count)
    {
      const struct site *site = &log->sites[record.site - 1];
      site->report (run, site->position, site->kernel, record.values);
    }
  if (answer != MORPH_DONE || record.site)
    {
      driver_release (device, log->memory);
      log->memory = NULL;
    }
  log->count = 0;

  pthread_mutex_lock (&device->lock);
  log->run = NULL;
  pthread_mutex_unlock (&device->lock);
  return record.site ? MORPH_REFUSED : answer;
}
