/* Dtypes in OpenCL C.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GPU_OPENCL_TYPES_H
#define MORPH_GPU_OPENCL_TYPES_H

#include "gpu/opencl/device.h"
#include "gpu/opencl/text.h"

/* Whether DEVICE's kernels can hold elements of DTYPE.  */
bool opencl_has_dtype (const struct opencl_device *device,
                       enum morph_dtype dtype);

/* The name of DTYPE's stored form: its own, or b8 for bool.  */
const char *opencl_type (enum morph_dtype dtype);

/* Write an expression for VALUE, a variable of dtype FROM, in dtype TO.  */
void opencl_write_cast (struct text *source, enum morph_dtype to,
                        enum morph_dtype from, const char *value);

/* Define the macro NAME as DTYPE's type.  */
void opencl_define_type (struct text *source, const char *name,
                         enum morph_dtype dtype);

/* Define the macro NAME (x) as that cast.  It may evaluate X several times.  */
void opencl_define_cast (struct text *source, const char *name,
                         enum morph_dtype to, enum morph_dtype from);

/* Define the operations of ops.def on a set of DTYPES, one bit for each, as
   functions such as add_s32 and exp_f64; and the reducers of
   gpu/kernels/reducers.cl.  A source does this only once, before it defines
   macros of its own.  */
void opencl_define_operations (struct text *source,
                               const struct opencl_device *device,
                               uint64_t dtypes);

#endif
