/* Building OpenCL C, once for each device and source.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GPU_OPENCL_PROGRAMS_H
#define MORPH_GPU_OPENCL_PROGRAMS_H

#include "gpu/opencl/kernel.h"

/* The files that a source may include, by their names under src, ending with a
   null name.  build-aux/embed-sources writes the table.  */
extern const struct opencl_file
{
  const char *name, *text;
} opencl_files[];

/* Return the kernel called NAME in CALL's source, which follows
   gpu/kernels/prelude.cl.  Or return null, having refused CALL's run or set its
   `too_large'.  The caller holds the device's lock while it uses the result. */
cl_kernel opencl_build (const struct opencl_call *call, const char *name);

#endif
