/* Building programs, once for each device and source.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GPU_PROGRAMS_H
#define MORPH_GPU_PROGRAMS_H

#include "gpu/kernel.h"

/* Return the kernel called NAME in CALL's source.  Or return null, having
   refused CALL's run or set its `too_large'.  The caller holds the device's
   lock while it uses the result. */
void *gpu_build (const struct gpu_call *call, const char *name);

#endif
