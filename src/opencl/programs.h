/* Building OpenCL C, once for each device and source.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_OPENCL_PROGRAMS_H
#define MORPH_OPENCL_PROGRAMS_H

#include "opencl/device.h"
#include "opencl/text.h"

/* The files that a source may include, by their names under src, ending with a
   null name.  build-aux/embed-sources writes the table.  */
extern const struct opencl_file
{
  const char *name, *text;
} opencl_files[];

/* Return the kernel called NAME in SOURCE, which follows opencl/cl/prelude.cl;
   or refuse RUN and return null.  The caller holds DEVICE's lock for as long as
   it uses the result.  */
cl_kernel opencl_build (struct opencl_device *device, const struct text *source,
                        const char *name, struct morph_run *run);

#endif
