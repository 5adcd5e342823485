/* Whether a sidecar agrees with its tensor.  Whatever passes can be read
   without leaving the memory that the tensor and the buffers describe.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/schemes.h"
#include "dlpack/checks.h"
#include "formats/checks.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What is being checked.  */
struct subject
{
  struct morph_run *run;
  const struct morph_dl_tensor *base;
  const struct morph_sidecar *sidecar;
  struct dlpack_layout layout; /* The base's.  */
};

static bool
check_name (struct morph_run *run, const char *what, const char *name)
{
  if (!name
      || strnlen (name, MORPH_SIDECAR_MAX_NAME + 1) > MORPH_SIDECAR_MAX_NAME
      || !is_utf8 (name, strlen (name)))
    return MALFORMED (run, "%s needs a name of at most %d bytes of UTF-8", what,
                      MORPH_SIDECAR_MAX_NAME);
  return true;
}

static bool
check_table (struct morph_run *run, const char *what, const void *table,
             int32_t count)
{
  if (count < 0 || count > MORPH_SIDECAR_MAX_COUNT)
    return MALFORMED (run, "the sidecar has %d %s, which is not from 0 to %d",
                      count, what, MORPH_SIDECAR_MAX_COUNT);
  if (count > 0 && !table)
    return MALFORMED (run, "the sidecar has %d %s, but no table of them", count,
                      what);
  return true;
}

static bool
check_bytes (const struct subject *s, const char *what)
{
  const char *dtype = dlpack_dtype_name (s->base->dtype);

  if (strcmp (dtype, "u8") != 0)
    return MALFORMED (s->run, "the tensor of %s must be u8, not %s", what,
                      dtype);
  return true;
}

static bool
check_packing (const struct subject *s)
{
  const struct morph_sidecar_packing *packing = s->sidecar->packing;
  int bits = packing->dtype.bits;
  struct dlpack_layout elements;

  if (!dlpack_dtype_name (packing->dtype) || bits >= 8)
    return MALFORMED (s->run,
                      "there is no packed dtype of code %d with %d bits",
                      packing->dtype.code, bits);
  if (packing->order != MORPH_LOW_BITS_FIRST)
    return MALFORMED (s->run, "there is no bit order %d", packing->order);
  if (!check_bytes (s, "a packed array")
      || !dlpack_check_layout (s->run, "the packed array", packing->ndim,
                               packing->shape, packing->strides, &elements))
    return false;
  if (!s->layout.row_major)
    return MALFORMED (s->run, "the bytes of a packed array must be row-major");
  if (packing->offset < -elements.low || packing->offset > ELEMENT_LIMIT)
    return MALFORMED (s->run,
                      "from the offset %" PRId64 ", the packed array leaves "
                      "its bytes",
                      packing->offset);

  int64_t bytes = dlpack_bytes (packing->offset + elements.high, bits);
  if (bytes != s->layout.count)
    return MALFORMED (s->run,
                      "the packed array takes %" PRId64
                      " bytes, but the tensor has %" PRId64,
                      bytes, s->layout.count);
  return true;
}

/* Check that PART has the quantized array's other axes, and then WIDTH entries
   for each block of a row.  */
static bool
check_part (const struct subject *s, const char *what,
            const struct morph_dl_tensor *part, int64_t width)
{
  const struct morph_sidecar_quant *quant = s->sidecar->quant;

  if (part->ndim != quant->ndim)
    return MALFORMED (s->run, "the quantized array has rank %d, but %s has %d",
                      quant->ndim, what, part->ndim);
  for (int axis = 0; axis < part->ndim; axis++)
    {
      int64_t needed
          = axis == part->ndim - 1
                ? quant->shape[quant->axis] / quant->block_size * width
                : quant->shape[axis + (axis >= quant->axis)];
      if (part->shape[axis] != needed)
        return MALFORMED (s->run,
                          "the %s array needs the extent %" PRId64 " on axis "
                          "%d of %s, not %" PRId64,
                          quant->scheme, needed, axis, what, part->shape[axis]);
    }
  return true;
}

static bool
check_scale (const struct subject *s, bool separate)
{
  const struct morph_sidecar_quant *quant = s->sidecar->quant;

  if (!separate)
    return quant->scale == -1
           || MALFORMED (s->run,
                         "%s has its scales in its blocks, not in a "
                         "buffer",
                         quant->scheme);
  if (quant->scale < 0 || quant->scale >= s->sidecar->buffer_count)
    return MALFORMED (s->run,
                      "%s needs a scale, and %d is none of the %d "
                      "buffers",
                      quant->scheme, quant->scale, s->sidecar->buffer_count);

  const struct morph_dl_tensor *scale
      = &s->sidecar->buffers[quant->scale].tensor;
  const char *dtype = dlpack_dtype_name (scale->dtype);
  if (strcmp (dtype, "f32") != 0)
    return MALFORMED (s->run, "the scale must be f32, not %s", dtype);
  return check_part (s, "the scale", scale, 1);
}

static const struct
{
  const char *name; /* In upper case.  */
  int elements, bytes;
} schemes[] = {
#define DESCRIBE(name, elements, bytes) { #name, elements, bytes },
  EACH_QUANT_SCHEME (DESCRIBE)
#undef DESCRIBE
};

/* The number of the scheme with NAME, which is in lower case; or -1.  */
static int
find_scheme (const char *name)
{
  if (strpbrk (name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
    return -1;
  for (int scheme = 0; scheme < QUANT_SCHEME_COUNT; scheme++)
    if (strcasecmp (name, schemes[scheme].name) == 0)
      return scheme;
  return -1;
}

static bool
check_quant (const struct subject *s)
{
  const struct morph_sidecar_quant *quant = s->sidecar->quant;
  struct dlpack_layout values;

  if (!check_name (s->run, "the quantization scheme", quant->scheme))
    return false;
  int scheme = find_scheme (quant->scheme);
  if (scheme < 0)
    return MALFORMED (s->run, "there is no quantization scheme %s",
                      quant->scheme);

  bool separate = scheme == QUANT_NF4;
  int64_t size = quant->block_size;
  if (separate ? size < 2 || size % 2 != 0 || size > ELEMENT_LIMIT
                     || quant->block_bytes != size / 2
               : size != schemes[scheme].elements
                     || quant->block_bytes != schemes[scheme].bytes)
    return MALFORMED (
        s->run, "%s has no block of %" PRId64 " values in %" PRId64 " bytes",
        quant->scheme, size, quant->block_bytes);
  if (!check_bytes (s, "a quantized array")
      || !dlpack_check_layout (s->run, "the quantized array", quant->ndim,
                               quant->shape, NULL, &values))
    return false;
  if (quant->axis < 0 || quant->axis >= quant->ndim)
    return MALFORMED (s->run, "the blocks run along axis %d, at rank %d",
                      quant->axis, quant->ndim);
  if (quant->shape[quant->axis] % size != 0)
    return MALFORMED (s->run,
                      "a row of %" PRId64 " is not a whole number of blocks "
                      "of %" PRId64,
                      quant->shape[quant->axis], size);
  return check_part (s, "the tensor", s->base, quant->block_bytes)
         && check_scale (s, separate);
}

static bool
same_device (struct morph_dl_device a, struct morph_dl_device b)
{
  return (dlpack_on_host (a) && dlpack_on_host (b))
         || (a.device_type == b.device_type && a.device_id == b.device_id);
}

static bool
check_buffers (const struct subject *s)
{
  for (int i = 0; i < s->sidecar->buffer_count; i++)
    {
      const struct morph_sidecar_buffer *buffer = &s->sidecar->buffers[i];
      struct dlpack_layout layout;

      if (!check_name (s->run, "a buffer", buffer->name)
          || !dlpack_check_tensor (s->run, "a buffer", &buffer->tensor,
                                   &layout))
        return false;
      if (!same_device (buffer->tensor.device, s->base->device))
        return MALFORMED (s->run, "the buffer %s is not on the tensor's device",
                          buffer->name);
      /* Its meaning would be lost.  */
      if (!s->sidecar->quant || s->sidecar->quant->scale != i)
        return MALFORMED (s->run, "nothing uses the buffer %s", buffer->name);
    }
  return true;
}

/* Return a copy of the COUNT items of SIZE bytes in TABLE, sorted; or null.  */
static const void *
sorted (struct morph_run *run, const void *table, int32_t count, size_t size,
        int (*compare) (const void *, const void *))
{
  void *copy = morph_run_allocate (run, (size_t)count * size);

  if (copy)
    qsort (memcpy (copy, table, (size_t)count * size), (size_t)count, size,
           compare);
  return copy;
}

static int
by_slot_name (const void *a, const void *b)
{
  const struct morph_sidecar_slot *first = a, *second = b;
  return strcmp (first->name, second->name);
}

/* Check SLOT, which must not start before *END, and move *END past it.  */
static bool
check_slot (const struct subject *s, const struct morph_sidecar_slot *slot,
            uint64_t *end)
{
  struct dlpack_layout layout;
  uint64_t size = (uint64_t)s->layout.count;
  int bits = slot->dtype.bits;

  if (!check_name (s->run, "a slot", slot->name)
      || !dlpack_check_layout (s->run, "a slot", slot->ndim, slot->shape, NULL,
                               &layout))
    return false;
  if (!dlpack_dtype_name (slot->dtype) || slot->flags > MORPH_SLOT_STRING)
    return MALFORMED (s->run, "the slot %s has an unknown dtype or flag",
                      slot->name);
  if (slot->byte_offset < *end)
    return MALFORMED (s->run, "the slot %s starts before the last one ends",
                      slot->name);
  *end = slot->byte_offset + (uint64_t)dlpack_bytes (layout.count, bits);
  if (slot->byte_offset > size || *end > size)
    return MALFORMED (s->run,
                      "the slot %s passes the tensor's %" PRIu64 " bytes",
                      slot->name, size);
  if (slot->byte_offset % (uint64_t)dlpack_alignment (slot->dtype) != 0)
    return MALFORMED (s->run, "the slot %s is not aligned for %s", slot->name,
                      dlpack_dtype_name (slot->dtype));
  return true;
}

static bool
check_slots (const struct subject *s)
{
  const struct morph_sidecar_slot *slots = s->sidecar->slots;
  int32_t count = s->sidecar->slot_count;
  uint64_t end = 0;

  if (!check_bytes (s, "a bundle"))
    return false;
  if (s->base->ndim != 1 || !s->layout.row_major)
    return MALFORMED (s->run,
                      "the tensor of a bundle must be a compact vector");
  for (int i = 0; i < count; i++)
    if (!check_slot (s, &slots[i], &end))
      return false;

  slots = sorted (s->run, slots, count, sizeof *slots, by_slot_name);
  for (int i = 1; slots && i < count; i++)
    if (by_slot_name (&slots[i - 1], &slots[i]) == 0)
      return MALFORMED (s->run, "two slots are named %s", slots[i].name);
  return slots != NULL;
}

static bool
check_extent (const struct subject *s,
              const struct morph_sidecar_extent *extent)
{
  const struct morph_sidecar *sidecar = s->sidecar;
  int32_t ndim = s->base->ndim;
  const int64_t *shape = s->base->shape;

  if (!check_name (s->run, "an extent", extent->name))
    return false;
  if (sidecar->slots ? extent->slot < 0 || extent->slot >= sidecar->slot_count
                     : extent->slot != -1)
    return MALFORMED (s->run, "the extent %s is in slot %d, of %d",
                      extent->name, extent->slot, sidecar->slot_count);
  if (sidecar->slots)
    ndim = sidecar->slots[extent->slot].ndim,
    shape = sidecar->slots[extent->slot].shape;
  else if (sidecar->packing)
    ndim = sidecar->packing->ndim, shape = sidecar->packing->shape;
  else if (sidecar->quant)
    ndim = sidecar->quant->ndim, shape = sidecar->quant->shape;

  if (extent->axis < 0 || extent->axis >= ndim)
    return MALFORMED (s->run, "the extent %s is on axis %d, at rank %d",
                      extent->name, extent->axis, ndim);
  if (extent->capacity != shape[extent->axis])
    return MALFORMED (s->run,
                      "the extent %s has the capacity %" PRId64 ", but its "
                      "axis has %" PRId64,
                      extent->name, extent->capacity, shape[extent->axis]);
  if (extent->minimum < 0 || extent->minimum > extent->capacity)
    return MALFORMED (s->run,
                      "the extent %s has the minimum %" PRId64 " and the "
                      "capacity %" PRId64,
                      extent->name, extent->minimum, extent->capacity);
  return true;
}

static int
by_extent_place (const void *a, const void *b)
{
  const struct morph_sidecar_extent *first = a, *second = b;
  return first->slot != second->slot ? first->slot - second->slot
                                     : first->axis - second->axis;
}

static int
by_extent_name (const void *a, const void *b)
{
  const struct morph_sidecar_extent *first = a, *second = b;
  return strcmp (first->name, second->name);
}

static bool
check_extents (const struct subject *s)
{
  const struct morph_sidecar_extent *all = s->sidecar->extents;
  int32_t count = s->sidecar->extent_count;

  for (int i = 0; i < count; i++)
    if (!check_extent (s, &all[i]))
      return false;

  all = sorted (s->run, all, count, sizeof *all, by_extent_place);
  for (int i = 1; all && i < count; i++)
    if (by_extent_place (&all[i - 1], &all[i]) == 0)
      return MALFORMED (s->run, "the extents %s and %s are on one axis",
                        all[i - 1].name, all[i].name);

  all = all ? sorted (s->run, all, count, sizeof *all, by_extent_name) : NULL;
  for (int i = 1; all && i < count; i++)
    if (by_extent_name (&all[i - 1], &all[i]) == 0
        && (all[i - 1].minimum != all[i].minimum
            || all[i - 1].capacity != all[i].capacity))
      return MALFORMED (s->run, "two different extents are named %s",
                        all[i].name);
  return all != NULL;
}

bool
sidecar_check (struct morph_run *run, const struct morph_dl_tensor *base,
               const struct morph_sidecar *sidecar)
{
  struct subject s = { .run = run, .base = base, .sidecar = sidecar };

  if (!base)
    return MALFORMED (run, "there is no tensor");
  if (!dlpack_check_tensor (run, "the tensor", base, &s.layout))
    return false;
  if (!sidecar)
    return true;
  if (sidecar->version != MORPH_SIDECAR_VERSION)
    return MALFORMED (run, "the sidecar has version %u, not %d",
                      sidecar->version, MORPH_SIDECAR_VERSION);
  if (sidecar->size != sizeof *sidecar)
    return MALFORMED (run, "the sidecar has the size %u, not %zu",
                      sidecar->size, sizeof *sidecar);
  if (!!sidecar->packing + !!sidecar->quant + !!sidecar->slots > 1)
    return MALFORMED (run, "a tensor can be only one of packed, quantized and "
                           "a bundle");
  return check_table (run, "extents", sidecar->extents, sidecar->extent_count)
         && check_table (run, "slots", sidecar->slots, sidecar->slot_count)
         && check_table (run, "buffers", sidecar->buffers,
                         sidecar->buffer_count)
         && check_buffers (&s) && (!sidecar->packing || check_packing (&s))
         && (!sidecar->quant || check_quant (&s))
         && (!sidecar->slots || check_slots (&s))
         && (sidecar->extent_count == 0 || check_extents (&s));
}

int
morph_dlpack_validate (const struct morph_dl_tensor *tensor,
                       const struct morph_sidecar *sidecar, char *reason,
                       size_t size)
{
  struct morph_run run;

  run_init (&run, 1, NULL);
  bool valid = sidecar_check (&run, tensor, sidecar);
  run_release (&run);
  if (reason)
    (void)snprintf (reason, size, "%s", valid ? "" : run.reason);
  return valid;
}
