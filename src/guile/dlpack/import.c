/* DLPack's managed tensors as arrays over the same memory.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "guile/dlpack/dlpack.h"

#include <gc/gc.h>

static void
delete_versioned (void *address)
{
  struct morph_dl_versioned *managed = address;
  if (managed->deleter)
    managed->deleter (managed);
}

static void
delete_older (void *address)
{
  struct morph_dl_managed *managed = address;
  if (managed->deleter)
    managed->deleter (managed);
}

/* Whether the managed tensor at ADDRESS is plainly of the other kind, in which
   the deleter is elsewhere.  The version of one overlays the data pointer of
   the other, and the context the device.  */
static bool
mistaken (const void *address, bool versioned)
{
  const struct morph_dl_version *version = address;
  int32_t device
      = ((const struct morph_dl_tensor *)address)->device.device_type;
  bool like_version = version->major - 1 < 4096 && version->minor < 4096;
  bool like_device = device >= 1 && device < 64;

  return versioned ? like_device && !like_version
                   : like_version && !like_device;
}

/* Return whether the managed tensor is one of our exports.  Raise an error, and
   leave it alone, if it is not to be had.  */
static bool
claim (void *address, bool versioned)
{
  void *whole = GC_base (address);
  struct dlpack_export *export = whole ? find_export (whole) : NULL;

  if (export && whole != address)
    raise_error (MORPH_ERROR_VALUE,
                 "this is a borrowed tensor, not a managed one\n"
                 "hint: morph->dlpack makes one that can be imported");
  if (export ? export->is_versioned != versioned
             : mistaken (address, versioned))
    raise_error (MORPH_ERROR_FORMAT,
                 "this is %s managed tensor\nhint: pass #:versioned? %s",
                 versioned ? "the older" : "a versioned",
                 versioned ? "#f" : "#t");
  if (export && atomic_exchange (&export->imported, true))
    raise_error (MORPH_ERROR_VALUE,
                 "the tensor has been imported already\n"
                 "hint: call morph->dlpack once for each consumer");
  return export != NULL;
}

/* Raise an error unless a kernel can read elements of DTYPE from START.  */
static void
check_aligned (const void *start, struct morph_dl_dtype dtype)
{
  if ((uintptr_t)start % (uintptr_t)dlpack_alignment (dtype) != 0)
    raise_error (MORPH_ERROR_VALUE,
                 "the tensor's address is not a multiple of %d, as %s needs",
                 dlpack_alignment (dtype), dlpack_dtype_name (dtype));
}

static struct morph_dl_tensor
slot_tensor (const struct morph_dl_tensor *base,
             const struct morph_sidecar_slot *slot)
{
  return (struct morph_dl_tensor){ .data = morph_dl_start (base),
                                   .device = base->device,
                                   .ndim = slot->ndim,
                                   .dtype = slot->dtype,
                                   .shape = slot->shape,
                                   .byte_offset = slot->byte_offset };
}

/* The layout of a TENSOR that has been checked.  */
static struct dlpack_layout
layout_of (const struct morph_dl_tensor *tensor)
{
  struct dlpack_layout layout;

  dlpack_check_layout (NULL, NULL, tensor->ndim, tensor->shape, tensor->strides,
                       &layout);
  return layout;
}

/* Return PAIRS, a tensor with two lanes, as one with a last axis twice as long.
   Its shape and strides are put in SHAPE and LAYOUT.  */
static struct morph_dl_tensor
split_pairs (const struct morph_dl_tensor *pairs, int64_t *shape,
             struct dlpack_layout *layout)
{
  struct morph_dl_tensor split = *pairs;
  int last = pairs->ndim > 0 ? pairs->ndim - 1 : 0;

  check_sidecar (pairs, NULL);
  *layout = layout_of (pairs);
  if (pairs->ndim > 0 && layout->strides[last] != 1)
    raise_error (MORPH_ERROR_UNSUPPORTED,
                 "the tensor's pairs of 4-bit values are not contiguous along "
                 "its last axis\n"
                 "hint: import it untransposed, and transpose the morphism");
  for (int axis = 0; axis < last; axis++)
    {
      shape[axis] = pairs->shape[axis];
      layout->strides[axis] *= 2;
    }
  shape[last] = pairs->ndim > 0 ? 2 * pairs->shape[last] : 2;
  layout->strides[last] = 1;
  split.dtype.lanes = 1;
  split.ndim = last + 1;
  split.shape = shape;
  split.strides = layout->strides;
  return split;
}

/* Raise an error unless all that BASE and SIDECAR describe can be shared.  */
static void
check_import (const struct morph_dl_tensor *base, uint64_t flags,
              const struct morph_sidecar *sidecar)
{
  if (!dlpack_on_host (base->device))
    raise_error (MORPH_ERROR_DEVICE,
                 "the tensor is on a device of type %d, not on the CPU\n"
                 "hint: have its producer copy it to the CPU",
                 base->device.device_type);
  if (!dlpack_dtype_name (base->dtype))
    raise_error (MORPH_ERROR_DTYPE,
                 "no dtype has DLPack's code %d, bits %d and lanes %d",
                 base->dtype.code, base->dtype.bits, base->dtype.lanes);
  if (base->dtype.bits < 8 && (flags & MORPH_DL_PADDED))
    raise_error (MORPH_ERROR_UNSUPPORTED,
                 "the tensor pads each %s to a byte, but here they are packed",
                 dlpack_dtype_name (base->dtype));
  check_sidecar (base, sidecar);
  check_aligned (morph_dl_start (base), base->dtype);
  for (int i = 0; sidecar && i < sidecar->buffer_count; i++)
    check_aligned (morph_dl_start (&sidecar->buffers[i].tensor),
                   sidecar->buffers[i].tensor.dtype);
  for (int i = 0; sidecar && i < sidecar->slot_count; i++)
    check_aligned (morph_dl_start (base), sidecar->slots[i].dtype);
}

/* Uncollectable.  The managed tensor may lie in a bytevector that only POINTER
   keeps alive, and is read after everything else has died.  */
struct lease
{
  SCM pointer;
  void (*deleter) (void *address);
};

static void
end_lease (void *handle)
{
  struct lease ended = *(struct lease *)handle;

  GC_free (handle);
  ended.deleter (SCM_POINTER_VALUE (ended.pointer));
  scm_remember_upto_here_1 (ended.pointer);
}

/* An owner of SIZE bytes, after whose death DELETER is called on POINTER.  */
static SCM
lease (SCM pointer, size_t size, void (*deleter) (void *))
{
  struct lease *handle = GC_malloc_uncollectable (sizeof *handle);

  if (!handle)
    {
      deleter (SCM_POINTER_VALUE (pointer));
      raise_error (MORPH_ERROR_MEMORY, "there is no memory left");
    }
  *handle = (struct lease){ pointer, deleter };
  return storage_owner (handle, size, end_lease);
}

struct lender
{
  SCM owner;
  bool writable;
};

/* The array that is TENSOR, moved on by OFFSET elements.  */
static SCM
borrow (const struct lender *lender, const struct morph_dl_tensor *tensor,
        int64_t offset)
{
  struct dlpack_layout layout = layout_of (tensor);
  int bits = tensor->dtype.bits;
  /* Storage starts with an element that starts a byte.  */
  int64_t group = bits == 4 ? 2 : bits == 6 ? 4 : 1;
  int64_t first = (offset + layout.low) & -group;
  int64_t size
      = layout.count ? dlpack_bytes (offset + layout.high - first, bits) : 0;
  char *start = size ? (char *)morph_dl_start (tensor)
                           + first / group * (group * bits / 8)
                     : NULL;

  return scm_list_5 (
      storage_foreign (lender->owner, start, (size_t)size, lender->writable),
      scm_from_utf8_symbol (dlpack_dtype_name (tensor->dtype)),
      scm_from_extents (tensor->shape, tensor->ndim),
      scm_from_extents (layout.strides, tensor->ndim),
      scm_from_int64 (size ? offset - first : 0));
}

static SCM
borrow_packed (const struct lender *lender, const struct morph_dl_tensor *base,
               const struct morph_sidecar_packing *packing)
{
  struct morph_dl_tensor elements = *base;

  elements.dtype = packing->dtype;
  elements.ndim = packing->ndim;
  elements.shape = packing->shape;
  elements.strides = packing->strides;
  return borrow (lender, &elements, packing->offset);
}

static SCM
borrow_quantized (const struct lender *lender,
                  const struct morph_dl_tensor *base,
                  const struct morph_sidecar *sidecar)
{
  const struct morph_sidecar_quant *quant = sidecar->quant;
  SCM parts = SCM_EOL;

  if (quant->scale >= 0)
    parts = scm_list_1 (
        borrow (lender, &sidecar->buffers[quant->scale].tensor, 0));
  return scm_list_5 (scm_from_utf8_symbol ("quant"),
                     scm_cons (borrow (lender, base, 0), parts),
                     scm_from_utf8_symbol (quant->scheme),
                     scm_from_int64 (quant->block_size),
                     scm_from_int (quant->axis));
}

static SCM
borrow_bundle (const struct lender *lender, const struct morph_dl_tensor *base,
               const struct morph_sidecar *sidecar)
{
  SCM slots = SCM_EOL;

  for (int i = sidecar->slot_count - 1; i >= 0; i--)
    {
      const struct morph_sidecar_slot *slot = &sidecar->slots[i];
      struct morph_dl_tensor tensor = slot_tensor (base, slot);
      SCM name = slot->flags & MORPH_SLOT_STRING
                     ? scm_from_utf8_string (slot->name)
                     : scm_from_utf8_symbol (slot->name);
      slots = scm_cons (scm_list_3 (name, scm_from_uint64 (slot->byte_offset),
                                    borrow (lender, &tensor, 0)),
                        slots);
    }
  return scm_list_3 (scm_from_utf8_symbol ("bundle"), borrow (lender, base, 0),
                     slots);
}

/* Take over the managed tensor at POINTER, and return one of

     (plain array)
     (quant (bytes [scale]) scheme block-size axis)
     (bundle bytes ((name byte-offset array) ...))

   Its deleter runs when their storage has died, or else as an error leaves.  */
PRIMITIVE ("%import-dlpack", 3, import_dlpack,
           (SCM pointer, SCM is_versioned, SCM description))
{
  void *address = scm_to_address (pointer, "a managed tensor");
  bool versioned = scm_is_true (is_versioned);
  void (*deleter) (void *) = versioned ? delete_versioned : delete_older;
  const struct morph_dl_versioned *managed = address;

  bool ours = claim (address, versioned);
  scm_dynwind_begin (0);
  scm_dynwind_unwind_handler (deleter, address, 0);
  if (versioned && managed->version.major != MORPH_DL_MAJOR_VERSION)
    raise_error (MORPH_ERROR_UNSUPPORTED,
                 "the tensor is of DLPack version %u.%u, not 1.x",
                 managed->version.major, managed->version.minor);

  const struct morph_dl_tensor *base
      = versioned ? &managed->dl_tensor : address;
  const struct morph_sidecar *sidecar = scm_to_sidecar (description);
  uint64_t flags = versioned ? managed->flags : 0;
  int64_t shape[MORPH_MAX_RANK];
  struct dlpack_layout split_layout;
  struct morph_dl_tensor split;
  if (dlpack_is_pair (base->dtype))
    {
      split = split_pairs (base, shape, &split_layout);
      base = &split;
    }
  check_import (base, flags, sidecar);
  scm_dynwind_end ();

  struct dlpack_layout layout = layout_of (base);
  /* Our own memory counts toward a collection already.  */
  size_t size = ours ? 0
                     : (size_t)dlpack_bytes (layout.high - layout.low,
                                             base->dtype.bits);
  struct lender lender
      = { scm_cons (lease (pointer, size, deleter), description),
          !(flags & MORPH_DL_READ_ONLY) };

  if (sidecar && sidecar->quant)
    return borrow_quantized (&lender, base, sidecar);
  if (sidecar && sidecar->slots)
    return borrow_bundle (&lender, base, sidecar);
  return scm_list_2 (scm_from_utf8_symbol ("plain"),
                     sidecar && sidecar->packing
                         ? borrow_packed (&lender, base, sidecar->packing)
                         : borrow (&lender, base, 0));
}
