/* Compare our declaration of DLPack's binary interface with DLPack's header.
   tests/io/dlpack-peers.scm builds and runs this.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include <guile-morph/dlpack.h>
#include <stdio.h>

static int differences;

#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#endif

#if defined DLPACK_MAJOR_VERSION

static void
compare (const char *what, long ours, long theirs)
{
  if (ours != theirs)
    {
      printf ("%s is %ld, not %ld\n", what, ours, theirs);
      differences++;
    }
}

#define SAME(ours, theirs) compare (#ours, (long)(ours), (long)(theirs))

#define SAME_TYPE(ours, theirs)                                                \
  (SAME (sizeof (struct ours), sizeof (theirs)),                               \
   SAME (_Alignof(struct ours), _Alignof(theirs)))

#define SAME_FIELD(ours, theirs, field)                                        \
  (SAME (offsetof (struct ours, field), offsetof (theirs, field)),             \
   SAME (sizeof (__typeof__ (((struct ours *)0)->field)),                      \
         sizeof (__typeof__ (((theirs *)0)->field))))

static void
compare_all (void)
{
  SAME_TYPE (morph_dl_version, DLPackVersion);
  SAME_FIELD (morph_dl_version, DLPackVersion, major);
  SAME_FIELD (morph_dl_version, DLPackVersion, minor);

  SAME_TYPE (morph_dl_device, DLDevice);
  SAME_FIELD (morph_dl_device, DLDevice, device_type);
  SAME_FIELD (morph_dl_device, DLDevice, device_id);

  SAME_TYPE (morph_dl_dtype, DLDataType);
  SAME_FIELD (morph_dl_dtype, DLDataType, code);
  SAME_FIELD (morph_dl_dtype, DLDataType, bits);
  SAME_FIELD (morph_dl_dtype, DLDataType, lanes);

  SAME_TYPE (morph_dl_tensor, DLTensor);
  SAME_FIELD (morph_dl_tensor, DLTensor, data);
  SAME_FIELD (morph_dl_tensor, DLTensor, device);
  SAME_FIELD (morph_dl_tensor, DLTensor, ndim);
  SAME_FIELD (morph_dl_tensor, DLTensor, dtype);
  SAME_FIELD (morph_dl_tensor, DLTensor, shape);
  SAME_FIELD (morph_dl_tensor, DLTensor, strides);
  SAME_FIELD (morph_dl_tensor, DLTensor, byte_offset);

  SAME_TYPE (morph_dl_versioned, DLManagedTensorVersioned);
  SAME_FIELD (morph_dl_versioned, DLManagedTensorVersioned, version);
  SAME_FIELD (morph_dl_versioned, DLManagedTensorVersioned, manager_ctx);
  SAME_FIELD (morph_dl_versioned, DLManagedTensorVersioned, deleter);
  SAME_FIELD (morph_dl_versioned, DLManagedTensorVersioned, flags);
  SAME_FIELD (morph_dl_versioned, DLManagedTensorVersioned, dl_tensor);

  SAME_TYPE (morph_dl_managed, DLManagedTensor);
  SAME_FIELD (morph_dl_managed, DLManagedTensor, dl_tensor);
  SAME_FIELD (morph_dl_managed, DLManagedTensor, manager_ctx);
  SAME_FIELD (morph_dl_managed, DLManagedTensor, deleter);

  SAME (MORPH_DL_MAJOR_VERSION, DLPACK_MAJOR_VERSION);
  SAME (MORPH_DL_MINOR_VERSION <= DLPACK_MINOR_VERSION, 1);
  SAME (MORPH_DL_CPU, kDLCPU);
  SAME (MORPH_DL_CUDA, kDLCUDA);
  SAME (MORPH_DL_OPENCL, kDLOpenCL);
  SAME (MORPH_DL_EXTENSION, kDLExtDev);
  SAME (MORPH_DL_INT, kDLInt);
  SAME (MORPH_DL_UINT, kDLUInt);
  SAME (MORPH_DL_FLOAT, kDLFloat);
  SAME (MORPH_DL_BFLOAT, kDLBfloat);
  SAME (MORPH_DL_COMPLEX, kDLComplex);
  SAME (MORPH_DL_BOOL, kDLBool);
  SAME (MORPH_DL_F8E4M3FN, kDLFloat8_e4m3fn);
  SAME (MORPH_DL_F8E5M2, kDLFloat8_e5m2);
  SAME (MORPH_DL_F8E8M0, kDLFloat8_e8m0fnu);
  SAME (MORPH_DL_F6E2M3, kDLFloat6_e2m3fn);
  SAME (MORPH_DL_F6E3M2, kDLFloat6_e3m2fn);
  SAME (MORPH_DL_F4E2M1, kDLFloat4_e2m1fn);
  SAME (MORPH_DL_READ_ONLY, DLPACK_FLAG_BITMASK_READ_ONLY);
  SAME (MORPH_DL_COPIED, DLPACK_FLAG_BITMASK_IS_COPIED);
  SAME (MORPH_DL_PADDED, DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED);
}

#else

/* The linters see this file without DLPack's header.  */
static void
compare_all (void)
{
  printf ("there is no header of DLPack 1.x\n");
  differences++;
}

#endif

int
main (void)
{
  compare_all ();
  printf ("%d differences\n", differences);
  return 0;
}
