/* The kernel "fused" of the CPU: interpreted at first, and then native.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_NATIVE_KERNEL_H
#define MORPH_NATIVE_KERNEL_H

#include "cpu/fused/fused.h"

/* Null if KERNEL, which was prepared as FUSED, runs as native code; or else why
   it does not.  */
const char *fused_excuse (const struct morph_kernel *kernel,
                          struct fused *fused);

#endif
