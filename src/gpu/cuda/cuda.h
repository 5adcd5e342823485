/* What the files of the CUDA driver share.  A block of memory is its address on
   the device.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GPU_CUDA_CUDA_H
#define MORPH_GPU_CUDA_CUDA_H

#include "gpu/driver.h"

#include <cuda.h>

struct driver_device
{
  CUdevice id;
  int architecture; /* Such as 90, for compute capability 9.0.  */
  /* The primary one, which other libraries in the process use too.  */
  CUcontext context;
  CUstream stream;
  struct cublasContext *blas; /* Made on first use, under the device's lock.  */
  bool blas_fails;
};

/* The status of CALL in DEVICE's context.  The thread's own is put back.  */
#define IN_CONTEXT(device, call)                                               \
  ({                                                                           \
    CUresult status_ = cuCtxPushCurrent ((device)->about.own->context);        \
    if (status_ == CUDA_SUCCESS)                                               \
      {                                                                        \
        status_ = (call);                                                      \
        cuCtxPopCurrent (&(CUcontext){ NULL });                                \
      }                                                                        \
    status_;                                                                   \
  })

/* Refuse RUN unless STATUS is success.  DOING completes "cannot ...".  */
enum morph_answer cuda_check (const struct gpu_device *device, CUresult status,
                              const char *doing, struct morph_run *run);

#endif
