/* DLPack's dtypes, and the check of a tensor on its own.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "dlpack/checks.h"

#include "core/layout.h"
#include "formats/checks.h"

#include <inttypes.h>
#include <string.h>

static const struct
{
  const char *name;
  uint8_t code, bits;
} dtypes[] = {
  { "f32", MORPH_DL_FLOAT, 32 },    { "f64", MORPH_DL_FLOAT, 64 },
  { "f16", MORPH_DL_FLOAT, 16 },    { "bf16", MORPH_DL_BFLOAT, 16 },
  { "s64", MORPH_DL_INT, 64 },      { "u64", MORPH_DL_UINT, 64 },
  { "s32", MORPH_DL_INT, 32 },      { "u32", MORPH_DL_UINT, 32 },
  { "s16", MORPH_DL_INT, 16 },      { "u16", MORPH_DL_UINT, 16 },
  { "s8", MORPH_DL_INT, 8 },        { "u8", MORPH_DL_UINT, 8 },
  { "s4", MORPH_DL_INT, 4 },        { "u4", MORPH_DL_UINT, 4 },
  { "c32", MORPH_DL_COMPLEX, 64 },  { "c64", MORPH_DL_COMPLEX, 128 },
  { "bool", MORPH_DL_BOOL, 8 },     { "f8e4m3fn", MORPH_DL_F8E4M3FN, 8 },
  { "f8e5m2", MORPH_DL_F8E5M2, 8 }, { "f8e8m0", MORPH_DL_F8E8M0, 8 },
  { "f6e2m3", MORPH_DL_F6E2M3, 6 }, { "f6e3m2", MORPH_DL_F6E3M2, 6 },
  { "f4e2m1", MORPH_DL_F4E2M1, 4 },
};

const char *
dlpack_dtype_name (struct morph_dl_dtype dtype)
{
  for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++)
    if (dtype.code == dtypes[i].code && dtype.bits == dtypes[i].bits
        && dtype.lanes == 1)
      return dtypes[i].name;
  return NULL;
}

struct morph_dl_dtype
dlpack_dtype (const char *name)
{
  for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++)
    if (strcmp (name, dtypes[i].name) == 0)
      return (struct morph_dl_dtype){ dtypes[i].code, dtypes[i].bits, 1 };
  return (struct morph_dl_dtype){ 0 };
}

bool
dlpack_on_host (struct morph_dl_device device)
{
  /* Pinned memory.  */
  enum
  {
    CUDA_HOST = 3,
    ROCM_HOST = 11
  };

  return device.device_type == MORPH_DL_CPU || device.device_type == CUDA_HOST
         || device.device_type == ROCM_HOST;
}

bool
dlpack_check_layout (struct morph_run *run, const char *what, int32_t ndim,
                     const int64_t *shape, const int64_t *strides,
                     struct dlpack_layout *layout)
{
  if (ndim < 0 || ndim > MORPH_MAX_RANK)
    return MALFORMED (run, "%s has rank %d, which is not from 0 to %d", what,
                      ndim, MORPH_MAX_RANK);
  if (ndim > 0 && !shape)
    return MALFORMED (run, "%s has rank %d, but no shape", what, ndim);

  int64_t step = 1;
  bool empty = false;
  for (int axis = ndim - 1; axis >= 0; axis--)
    {
      if (shape[axis] < 0)
        return MALFORMED (run, "%s has the extent %" PRId64 " on axis %d", what,
                          shape[axis], axis);
      layout->strides[axis] = step;
      empty |= shape[axis] == 0;
      if (__builtin_mul_overflow (step, max64 (shape[axis], 1), &step)
          || step > ELEMENT_LIMIT)
        return MALFORMED (run, "%s has more than 2^56 elements", what);
    }

  /* A stride that is never taken may be anything, and is not kept.  */
  layout->count = empty ? 0 : step;
  for (int axis = 0; strides && !empty && axis < ndim; axis++)
    if (shape[axis] > 1)
      layout->strides[axis] = strides[axis];

  struct morph_layout plain
      = { .rank = ndim, .shape = shape, .strides = layout->strides };
  if (!layout_span (&plain, &layout->low, &layout->high)
      || layout->low < -ELEMENT_LIMIT || layout->high > ELEMENT_LIMIT)
    return MALFORMED (run, "the strides of %s reach past 2^56 elements", what);
  layout->row_major = layout_is_contiguous (&plain);
  return true;
}

bool
dlpack_check_tensor (struct morph_run *run, const char *what,
                     const struct morph_dl_tensor *tensor,
                     struct dlpack_layout *layout)
{
  struct morph_dl_dtype lane = tensor->dtype;
  int bits = lane.bits * lane.lanes;

  if (dlpack_is_pair (lane))
    lane.lanes = 1;
  if (!dlpack_dtype_name (lane))
    return MALFORMED (
        run,
        "%s has a dtype that is not known here: code %d, bits %d, "
        "lanes %d",
        what, tensor->dtype.code, lane.bits, tensor->dtype.lanes);
  if (!dlpack_check_layout (run, what, tensor->ndim, tensor->shape,
                            tensor->strides, layout))
    return false;
  if (layout->count == 0)
    return true;
  if (!tensor->data)
    return MALFORMED (run, "%s has elements, but no data", what);

  uintptr_t start, end;
  if (__builtin_add_overflow ((uintptr_t)tensor->data, tensor->byte_offset,
                              &start)
      || __builtin_add_overflow (start, dlpack_bytes (layout->high, bits), &end)
      || start <= (uintptr_t)dlpack_bytes (-layout->low, bits))
    return MALFORMED (run, "%s reaches outside the address space", what);
  return true;
}
