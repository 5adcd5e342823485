/* Tensors and sidecars, from their descriptions in Scheme.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "guile/dlpack/dlpack.h"
#include "guile/storage/devices.h"

#include <stdlib.h>
#include <string.h>

static void *
room_for (size_t count, size_t size)
{
  /* Even an empty table has an address.  */
  return scm_gc_calloc ((count ? count : 1) * size, "sidecar");
}

static _Noreturn void
refuse (const char *key, const char *expected)
{
  raise_error (MORPH_ERROR_FORMAT, "the sidecar's %s must be %s", key,
               expected);
}

static int32_t
length_of (SCM list, const char *key)
{
  long length = scm_ilength (list);

  if (length < 0 || length > MORPH_SIDECAR_MAX_COUNT)
    refuse (key, "a list of at most 65536 entries");
  return (int32_t)length;
}

/* The value for KEY in ALIST, or #f.  */
static SCM
field (SCM alist, const char *key)
{
  length_of (alist, "every part");
  return scm_assq_ref (alist, scm_from_utf8_symbol (key));
}

static int64_t
integer (SCM alist, const char *key, int64_t limit)
{
  SCM value = field (alist, key);

  if (!scm_is_signed_integer (value, -limit, limit))
    refuse (key, limit == INT32_MAX ? "an integer of 32 bits"
                                    : "an integer of 64 bits");
  return scm_to_int64 (value);
}

/* A position in a table, with -1 for #f.  */
static int32_t
position (SCM alist, const char *key)
{
  return scm_is_true (field (alist, key))
             ? (int32_t)integer (alist, key, INT32_MAX)
             : -1;
}

static int64_t *
integers (SCM vector, const char *key, int32_t *count)
{
  SCM list = scm_is_vector (vector) ? scm_vector_to_list (vector) : vector;
  *count = length_of (list, key);
  int64_t *numbers = scm_gc_malloc_pointerless (
      ((size_t)*count + 1) * sizeof *numbers, "sidecar");

  for (int i = 0; i < *count; i++, list = SCM_CDR (list))
    {
      if (!scm_is_signed_integer (SCM_CAR (list), INT64_MIN, INT64_MAX))
        refuse (key, "a vector of integers of 64 bits");
      numbers[i] = scm_to_int64 (SCM_CAR (list));
    }
  return numbers;
}

static const char *
text (SCM name, const char *key)
{
  SCM string = scm_is_symbol (name) ? scm_symbol_to_string (name) : name;
  size_t length;

  if (!scm_is_string (string))
    refuse (key, "a symbol or a string");
  char *bytes = scm_to_utf8_stringn (string, &length);
  char *copy = memcpy (room_for (length + 1, 1), bytes, length);
  free (bytes);
  if (strlen (copy) != length)
    refuse (key, "free of null characters");
  return copy;
}

static const char *
text_field (SCM alist, const char *key)
{
  return text (field (alist, key), key);
}

struct morph_dl_tensor
scm_to_tensor (SCM array)
{
  if (scm_ilength (array) != 5
      || !(scm_is_bytevector (SCM_CAR (array))
           || SCM_POINTER_P (SCM_CAR (array))))
    refuse ("array", "a morphism");

  struct morph_dl_tensor tensor
      = { .device = { MORPH_DL_CPU, 0 },
          .dtype = dlpack_dtype (text (scm_cadr (array), "dtype")) };
  tensor.data
      = SCM_POINTER_P (SCM_CAR (array))
            ? device_storage_share (SCM_CAR (array), &tensor.device.device_type,
                                    &tensor.device.device_id)
            : SCM_BYTEVECTOR_CONTENTS (SCM_CAR (array));
  tensor.strides = integers (scm_cadddr (array), "strides", &tensor.ndim);
  tensor.shape = integers (scm_caddr (array), "shape", &tensor.ndim);
  tensor.byte_offset = (uint64_t)dlpack_bytes (
      scm_to_int64 (scm_car (scm_cddddr (array))), tensor.dtype.bits);
  for (int axis = 0; axis < tensor.ndim; axis++)
    if (tensor.shape[axis] == 0)
      tensor.data = NULL, tensor.byte_offset = 0;
  return tensor;
}

static const struct morph_sidecar_packing *
read_packing (SCM alist)
{
  struct morph_sidecar_packing *packing = room_for (1, sizeof *packing);
  int32_t count;

  packing->dtype = dlpack_dtype (text_field (alist, "name"));
  if (integer (alist, "bits", INT32_MAX) != packing->dtype.bits)
    refuse ("bits", "those of its dtype");
  if (strcmp (text_field (alist, "packing"), "low-bits-first") != 0)
    refuse ("packing", "low-bits-first");
  packing->order = MORPH_LOW_BITS_FIRST;
  packing->shape = integers (field (alist, "shape"), "shape", &packing->ndim);
  packing->strides = integers (field (alist, "strides"), "strides", &count);
  if (count != packing->ndim)
    refuse ("strides", "as many as its axes");
  packing->offset = integer (alist, "offset", INT64_MAX);
  return packing;
}

static const struct morph_sidecar_quant *
read_quant (SCM alist)
{
  struct morph_sidecar_quant *quant = room_for (1, sizeof *quant);

  quant->scheme = text_field (alist, "scheme");
  quant->block_size = integer (alist, "block-size", INT64_MAX);
  quant->block_bytes = integer (alist, "block-bytes", INT64_MAX);
  quant->axis = (int32_t)integer (alist, "axis", INT32_MAX);
  quant->shape = integers (field (alist, "shape"), "shape", &quant->ndim);
  quant->scale = position (alist, "scale");
  return quant;
}

static void
read_extent (SCM alist, void *entry)
{
  struct morph_sidecar_extent *extent = entry;

  extent->name = text_field (alist, "name");
  extent->minimum = integer (alist, "min", INT64_MAX);
  extent->capacity = integer (alist, "capacity", INT64_MAX);
  extent->axis = (int32_t)integer (alist, "axis", INT32_MAX);
  extent->slot = position (alist, "slot");
}

static void
read_slot (SCM alist, void *entry)
{
  struct morph_sidecar_slot *slot = entry;

  slot->name = text_field (alist, "name");
  slot->flags = scm_is_string (field (alist, "name")) ? MORPH_SLOT_STRING : 0;
  slot->dtype = dlpack_dtype (text_field (alist, "dtype"));
  slot->shape = integers (field (alist, "shape"), "shape", &slot->ndim);
  slot->byte_offset = (uint64_t)integer (alist, "byte-offset", INT64_MAX);
}

static void
read_buffer (SCM alist, void *entry)
{
  struct morph_sidecar_buffer *buffer = entry;

  buffer->name = text_field (alist, "name");
  buffer->tensor = scm_to_tensor (field (alist, "array"));
}

/* The table for KEY in ALIST, with *COUNT entries of SIZE bytes; or null.  */
static const void *
read_table (SCM alist, const char *key, size_t size, int32_t *count,
            void (*read) (SCM, void *))
{
  SCM list = field (alist, key);

  if (scm_is_false (list))
    return NULL;
  *count = length_of (list, key);
  char *table = room_for ((size_t)*count, size);
  for (int i = 0; i < *count; i++, list = SCM_CDR (list))
    read (SCM_CAR (list), table + (size_t)i * size);
  return table;
}

const struct morph_sidecar *
scm_to_sidecar (SCM object)
{
  if (scm_is_false (object))
    return NULL;
  if (SCM_POINTER_P (object))
    return SCM_POINTER_VALUE (object);
  if (scm_ilength (object) < 0)
    raise_error (MORPH_ERROR_VALUE, "a sidecar is a pointer, an alist or #f");

  struct morph_sidecar *s = room_for (1, sizeof *s);
  SCM packing = field (object, "dtype"), quant = field (object, "quant");
  s->version = MORPH_SIDECAR_VERSION;
  s->size = sizeof *s;
  s->packing = scm_is_true (packing) ? read_packing (packing) : NULL;
  s->quant = scm_is_true (quant) ? read_quant (quant) : NULL;
  s->extents = read_table (object, "extents", sizeof *s->extents,
                           &s->extent_count, read_extent);
  s->slots = read_table (object, "bundle", sizeof *s->slots, &s->slot_count,
                         read_slot);
  s->buffers = read_table (object, "buffers", sizeof *s->buffers,
                           &s->buffer_count, read_buffer);
  if (!!s->packing + !!s->quant + !!s->extents + !!s->slots + !!s->buffers
      != scm_ilength (object))
    refuse ("keys", "among dtype, quant, extents, bundle and buffers");
  return s;
}

void
check_sidecar (const struct morph_dl_tensor *base,
               const struct morph_sidecar *sidecar)
{
  struct morph_run run;

  run_init (&run, 1, NULL);
  if (!sidecar_check (&run, base, sidecar))
    raise_refusal (&run);
  run_release (&run);
}
