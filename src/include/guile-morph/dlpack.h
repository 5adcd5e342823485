/* The binary interface of DLPack 1.1, and the sidecar that says what DLPack
   cannot.  The names are our own, so that this header and DLPack's may be
   included together; a pointer to one's struct may be cast to the other's.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef GUILE_MORPH_DLPACK_H
#define GUILE_MORPH_DLPACK_H

#include <stddef.h>
#include <stdint.h>

#ifndef MORPH_API
#define MORPH_API __attribute__ ((visibility ("default")))
#endif

#ifdef __cplusplus
extern "C"
{
#endif

  /* DLPack.  */

  enum
  {
    MORPH_DL_MAJOR_VERSION = 1,
    MORPH_DL_MINOR_VERSION = 1
  };

  enum morph_dl_device_type
  {
    MORPH_DL_CPU = 1,
    MORPH_DL_CUDA = 2,
    MORPH_DL_OPENCL = 4,
    MORPH_DL_EXTENSION = 12
  };

  enum morph_dl_code
  {
    MORPH_DL_INT = 0,
    MORPH_DL_UINT = 1,
    MORPH_DL_FLOAT = 2,
    MORPH_DL_BFLOAT = 4,
    MORPH_DL_COMPLEX = 5,
    MORPH_DL_BOOL = 6,
    MORPH_DL_F8E4M3FN = 10,
    MORPH_DL_F8E5M2 = 12,
    MORPH_DL_F8E8M0 = 14,
    MORPH_DL_F6E2M3 = 15,
    MORPH_DL_F6E3M2 = 16,
    MORPH_DL_F4E2M1 = 17
  };

  enum morph_dl_flag
  {
    MORPH_DL_READ_ONLY = 1,
    MORPH_DL_COPIED = 2,
    MORPH_DL_PADDED = 4 /* An element of less than a byte takes a whole one.  */
  };

  /* DLDevice.  */
  struct morph_dl_device
  {
    int32_t device_type;
    int32_t device_id;
  };

  /* DLDataType.  */
  struct morph_dl_dtype
  {
    uint8_t code;
    uint8_t bits;
    uint16_t lanes;
  };

  /* DLTensor.  */
  struct morph_dl_tensor
  {
    void *data;
    struct morph_dl_device device;
    int32_t ndim;
    struct morph_dl_dtype dtype;
    int64_t *shape;
    int64_t *strides; /* In elements; null for row-major.  */
    uint64_t byte_offset;
  };

  /* DLPackVersion.  */
  struct morph_dl_version
  {
    uint32_t major;
    uint32_t minor;
  };

  /* DLManagedTensorVersioned.  */
  struct morph_dl_versioned
  {
    struct morph_dl_version version;
    void *manager_ctx;
    void (*deleter) (struct morph_dl_versioned *self);
    uint64_t flags;
    struct morph_dl_tensor dl_tensor;
  };

  /* DLManagedTensor, from before DLPack 1.0.  */
  struct morph_dl_managed
  {
    struct morph_dl_tensor dl_tensor;
    void *manager_ctx;
    void (*deleter) (struct morph_dl_managed *self);
  };

  /* The address of the element whose indices are all 0, on the CPU.  */
  static inline void *
  morph_dl_start (const struct morph_dl_tensor *tensor)
  {
    return tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
  }

  /* The sidecar.  The tensor that it goes with is called the base.  Names are
     UTF-8, and end with a null byte.  */

  enum
  {
    MORPH_SIDECAR_VERSION = 1,
    MORPH_SIDECAR_MAX_NAME = 1024, /* Bytes.  */
    MORPH_SIDECAR_MAX_COUNT = 65536
  };

  enum morph_bit_order
  {
    /* Element K is bits K * BITS and up of a little-endian stream.  */
    MORPH_LOW_BITS_FIRST
  };

  /* Elements of less than a byte.  The base is the row-major u8 bytes that
     hold them, and has no spare byte at its end.  */
  struct morph_sidecar_packing
  {
    struct morph_dl_dtype dtype;
    int32_t order;
    int32_t ndim;
    int64_t *shape;
    int64_t *strides; /* In elements; null for row-major.  */
    int64_t offset;   /* In elements, from the base's first byte.  */
  };

  /* Values in blocks along AXIS.  The base is u8.  It has the other axes in
     order, and then the bytes of a row of blocks.  */
  struct morph_sidecar_quant
  {
    const char *scheme;  /* Such as "q4_0" or "nf4".  */
    int64_t block_size;  /* In values.  */
    int64_t block_bytes; /* In the base.  */
    int32_t axis;
    int32_t ndim;
    int64_t *shape;
    /* -1, or the buffer with an f32 for each block, its axes as the base's.  */
    int32_t scale;
  };

  /* Of AXIS, whose extent is CAPACITY, only the first entries count: at least
     MINIMUM.  How many is not part of the array.  */
  struct morph_sidecar_extent
  {
    const char *name;
    int64_t minimum;
    int64_t capacity;
    int32_t axis; /* Of the values, not of the bytes that encode them.  */
    int32_t slot; /* In a bundle, whose axis it is; else -1.  */
  };

  enum morph_slot_flag
  {
    MORPH_SLOT_STRING = 1 /* In Scheme the name is a string, not a symbol.  */
  };

  /* A row-major array inside a bundle, whose base is a compact u8 vector.
     Slots come in the order of their offsets, and do not overlap.  */
  struct morph_sidecar_slot
  {
    const char *name;
    uint32_t flags;
    struct morph_dl_dtype dtype;
    int32_t ndim;
    int64_t *shape;
    uint64_t byte_offset; /* From the base's first byte.  */
  };

  /* Another tensor on the base's device, which lives as long as the base.  */
  struct morph_sidecar_buffer
  {
    const char *name;
    struct morph_dl_tensor tensor;
  };

  /* At most one of PACKING, QUANT and SLOTS is not null.  */
  struct morph_sidecar
  {
    uint32_t version;
    uint32_t size; /* Of this struct.  */
    const struct morph_sidecar_packing *packing;
    const struct morph_sidecar_quant *quant;
    const struct morph_sidecar_extent *extents;
    const struct morph_sidecar_slot *slots;
    const struct morph_sidecar_buffer *buffers;
    int32_t extent_count;
    int32_t slot_count;
    int32_t buffer_count;
  };

  /* Return 1 if TENSOR is well formed and SIDECAR, which may be null, agrees
     with it.  Else return 0, with the cause in the SIZE bytes at REASON.  This
     reads no element, and does not need Guile to be running.  */
  MORPH_API int morph_dlpack_validate (const struct morph_dl_tensor *tensor,
                                       const struct morph_sidecar *sidecar,
                                       char *reason, size_t size);

#ifdef __cplusplus
}
#endif

#endif
