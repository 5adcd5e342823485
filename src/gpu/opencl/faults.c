/* Errors that only a running kernel can see.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/opencl/faults.h"

#include <stdlib.h>

/* What is on the device; see `fault' in gpu/kernels/prelude.cl.  */
struct record
{
  cl_int site; /* From 1; or 0, if there was no fault.  */
  cl_int padding;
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
  cl_mem memory;         /* A cleared record, or null.  */
  int count, capacity;
  struct site *sites;
};

static struct fault_log *
find_log (const struct opencl_device *device, const struct morph_run *run)
{
  struct fault_log *log = device->logs;

  while (log && log->run != run)
    log = log->next;
  return log;
}

static struct fault_log *
claim_log (struct opencl_device *device, struct morph_run *run)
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

/* Give LOG its memory, and room for one more site.  */
static cl_int
make_room (const struct opencl_device *device, struct fault_log *log)
{
  struct record cleared = { 0 };
  cl_int status = CL_SUCCESS;

  if (log->count == log->capacity)
    {
      int capacity = 2 * log->capacity + 16;
      struct site *sites = realloc (log->sites, capacity * sizeof *sites);
      if (!sites)
        return CL_OUT_OF_HOST_MEMORY;
      log->sites = sites;
      log->capacity = capacity;
    }
  if (!log->memory)
    log->memory = clCreateBuffer (device->context, CL_MEM_COPY_HOST_PTR,
                                  sizeof cleared, &cleared, &status);
  return status;
}

cl_mem
faults_open (struct opencl_device *device, struct morph_run *run,
             const struct morph_kernel *kernel, fault_reporter report,
             cl_int *site)
{
  struct fault_log *log = claim_log (device, run);
  cl_int status = log ? make_room (device, log) : CL_OUT_OF_HOST_MEMORY;

  if (status != CL_SUCCESS)
    {
      opencl_check (device, status, "start a kernel", run);
      return NULL;
    }
  log->sites[log->count++]
      = (struct site){ report, kernel, morph_run_position (run) };
  *site = log->count;
  return log->memory;
}

enum morph_answer
faults_close (struct opencl_device *device, struct morph_run *run)
{
  struct record record = { 0 };
  cl_int status = CL_SUCCESS;

  pthread_mutex_lock (&device->lock);
  struct fault_log *log = find_log (device, run);
  pthread_mutex_unlock (&device->lock);
  if (!log)
    return MORPH_DONE;

  if (log->count > 0)
    status = clEnqueueReadBuffer (device->queue, log->memory, CL_TRUE, 0,
                                  sizeof record, &record, 0, NULL, NULL);
  if (status == CL_SUCCESS && record.site > 0 && record.site <= log->count)
    {
      const struct site *site = &log->sites[record.site - 1];
      site->report (run, site->position, site->kernel, record.values);
    }
  if (status != CL_SUCCESS || record.site)
    {
      clReleaseMemObject (log->memory);
      log->memory = NULL;
    }
  log->count = 0;

  pthread_mutex_lock (&device->lock);
  log->run = NULL;
  pthread_mutex_unlock (&device->lock);
  return record.site ? MORPH_REFUSED
                     : opencl_check (device, status, "run a kernel", run);
}
