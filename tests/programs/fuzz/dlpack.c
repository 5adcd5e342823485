/* Fuzz the checks of a DLPack tensor and its sidecar.  The input is text: the
   fields in the order in which they are taken below, with spaces between.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "dlpack/checks.h"
#include "fuzz.h"

enum
{
  LONGEST_TABLE = MORPH_MAX_RANK + 2,
  HAS_PACKING = 1,
  HAS_QUANT = 2,
  HAS_SLOTS = 4,
  HAS_EXTENTS = 8,
  HAS_BUFFERS = 16
};

struct input
{
  const char *at, *end;
  struct morph_run *run; /* Its memory holds the structs.  */
};

static const char *
take_word (struct input *in)
{
  const char *space = memchr (in->at, ' ', (size_t)(in->end - in->at));
  size_t size = (size_t)((space ? space : in->end) - in->at);
  char *word = morph_run_allocate (in->run, size + 1);

  memcpy (word, in->at, size);
  word[size] = 0;
  in->at += size + (space != NULL);
  return word;
}

static const char *
take_name (struct input *in)
{
  const char *word = take_word (in);
  return strcmp (word, "_") == 0 ? NULL : word;
}

/* "A^B" is A shifted left by B, which brings the limits within reach.  */
static int64_t
take_number (struct input *in)
{
  char *end;
  uint64_t number = strtoull (take_word (in), &end, 10);

  return (int64_t)(*end == '^' ? number << strtoul (end + 1, NULL, 10) % 64
                               : number);
}

/* Room for COUNT entries of SIZE bytes, or null if COUNT is out of range.  */
static void *
make_table (struct input *in, int32_t count, size_t size)
{
  return count < 0 || count > LONGEST_TABLE
             ? NULL
             : morph_run_allocate (in->run, (size_t)count * size);
}

static int64_t *
take_numbers (struct input *in, int32_t count)
{
  int64_t *numbers = make_table (in, count, sizeof *numbers);

  for (int i = 0; numbers && i < count; i++)
    numbers[i] = take_number (in);
  return numbers;
}

static int64_t *
take_shape (struct input *in, int32_t *ndim)
{
  *ndim = (int32_t)take_number (in);
  return take_numbers (in, *ndim);
}

static int64_t *
take_strides (struct input *in, int32_t ndim)
{
  return take_number (in) ? take_numbers (in, ndim) : NULL;
}

static struct morph_dl_dtype
take_dtype (struct input *in)
{
  struct morph_dl_dtype dtype;

  dtype.code = (uint8_t)take_number (in);
  dtype.bits = (uint8_t)take_number (in);
  dtype.lanes = (uint16_t)take_number (in);
  return dtype;
}

static void
take_tensor (struct input *in, struct morph_dl_tensor *tensor)
{
  tensor->data = (void *)(uintptr_t)take_number (in);
  tensor->device.device_type = (int32_t)take_number (in);
  tensor->device.device_id = (int32_t)take_number (in);
  tensor->dtype = take_dtype (in);
  tensor->shape = take_shape (in, &tensor->ndim);
  tensor->strides = take_strides (in, tensor->ndim);
  tensor->byte_offset = (uint64_t)take_number (in);
}

static void
take_packing (struct input *in, void *entry)
{
  struct morph_sidecar_packing *packing = entry;

  packing->dtype = take_dtype (in);
  packing->order = (int32_t)take_number (in);
  packing->shape = take_shape (in, &packing->ndim);
  packing->strides = take_strides (in, packing->ndim);
  packing->offset = take_number (in);
}

static void
take_quant (struct input *in, void *entry)
{
  struct morph_sidecar_quant *quant = entry;

  quant->scheme = take_name (in);
  quant->block_size = take_number (in);
  quant->block_bytes = take_number (in);
  quant->axis = (int32_t)take_number (in);
  quant->shape = take_shape (in, &quant->ndim);
  quant->scale = (int32_t)take_number (in);
}

static void
take_slot (struct input *in, void *entry)
{
  struct morph_sidecar_slot *slot = entry;

  slot->name = take_name (in);
  slot->flags = (uint32_t)take_number (in);
  slot->dtype = take_dtype (in);
  slot->shape = take_shape (in, &slot->ndim);
  slot->byte_offset = (uint64_t)take_number (in);
}

static void
take_extent (struct input *in, void *entry)
{
  struct morph_sidecar_extent *extent = entry;

  extent->name = take_name (in);
  extent->minimum = take_number (in);
  extent->capacity = take_number (in);
  extent->axis = (int32_t)take_number (in);
  extent->slot = (int32_t)take_number (in);
}

static void
take_buffer (struct input *in, void *entry)
{
  struct morph_sidecar_buffer *buffer = entry;

  buffer->name = take_name (in);
  take_tensor (in, &buffer->tensor);
}

/* A table of entries of SIZE bytes: *COUNT of them, or one if that is null.  */
static const void *
take_table (struct input *in, int32_t *count, size_t size,
            void (*take) (struct input *, void *))
{
  int32_t length = count ? *count = (int32_t)take_number (in) : 1;
  char *table = make_table (in, length, size);

  for (int i = 0; table && i < length; i++)
    take (in, table + (size_t)i * size);
  return table;
}

static void
take_sidecar (struct input *in, struct morph_sidecar *s)
{
  s->version = (uint32_t)take_number (in);
  s->size = (uint32_t)(sizeof *s + take_number (in));

  int64_t parts = take_number (in);
  if (parts & HAS_PACKING)
    s->packing = take_table (in, NULL, sizeof *s->packing, take_packing);
  if (parts & HAS_QUANT)
    s->quant = take_table (in, NULL, sizeof *s->quant, take_quant);
  if (parts & HAS_SLOTS)
    s->slots = take_table (in, &s->slot_count, sizeof *s->slots, take_slot);
  if (parts & HAS_EXTENTS)
    s->extents
        = take_table (in, &s->extent_count, sizeof *s->extents, take_extent);
  if (parts & HAS_BUFFERS)
    s->buffers
        = take_table (in, &s->buffer_count, sizeof *s->buffers, take_buffer);
}

/* Check in wider arithmetic that an accepted BASE lies in the address space,
   and that its slots lie inside it.  */
static void
check_accepted (const struct morph_dl_tensor *base,
                const struct morph_sidecar *sidecar)
{
  int64_t count = count_elements (base->ndim, base->shape);
  __int128 low = 0, high = base->strides ? 1 : count;

  for (int i = 0; sidecar && i < sidecar->slot_count; i++)
    {
      const struct morph_sidecar_slot *slot = &sidecar->slots[i];
      __int128 bits = (__int128)count_elements (slot->ndim, slot->shape)
                      * slot->dtype.bits;
      assert (slot->byte_offset + (bits + 7) / 8 <= count);
    }
  if (count == 0)
    return;
  for (int axis = 0; base->strides && axis < base->ndim; axis++)
    *(base->strides[axis] < 0 ? &low : &high)
        += (__int128)base->strides[axis] * (base->shape[axis] - 1);

  __int128 start = (__int128)(uintptr_t)base->data + base->byte_offset;
  assert (start + low * base->dtype.bits / 8 > 0);
  assert (start + high * base->dtype.bits / 8 <= UINTPTR_MAX);
}

int
LLVMFuzzerTestOneInput (const char *bytes, size_t size)
{
  struct morph_run run;
  struct input in = { bytes, bytes + size, &run };
  struct morph_dl_tensor base;
  struct morph_sidecar parts = { 0 };
  char reason[40];

  run_init (&run, 1, NULL);
  take_tensor (&in, &base);
  const struct morph_sidecar *sidecar = in.at < in.end ? &parts : NULL;
  take_sidecar (&in, &parts);
  if (morph_dlpack_validate (&base, sidecar, reason, sizeof reason))
    check_accepted (&base, sidecar);
  else
    assert (reason[0]);
  run_release (&run);
  return 0;
}
