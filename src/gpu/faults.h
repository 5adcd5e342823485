/* Errors that only a running kernel can see, such as a bad index.  The host
   does not wait between kernels, so the first is written to a log on the
   device, and reported when the run ends.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GPU_FAULTS_H
#define MORPH_GPU_FAULTS_H

#include "gpu/device.h"

enum
{
  FAULT_VALUES = 4
};

/* Call morph_refuse_at for the VALUES that a work-item gave to `fault', while
   KERNEL ran at POSITION.  */
typedef void (*fault_reporter) (struct morph_run *run, int position,
                                const struct morph_kernel *kernel,
                                const int64_t *values);

/* Return RUN's log on DEVICE, and set *SITE to a number by which a fault finds
   REPORT; or refuse and return null.  */
void *faults_open (struct gpu_device *device, struct morph_run *run,
                   const struct morph_kernel *kernel, fault_reporter report,
                   int32_t *site);

/* If RUN has a log, wait for its kernels, report any fault, and close it.  */
enum morph_answer faults_close (struct gpu_device *device,
                                struct morph_run *run);

#endif
