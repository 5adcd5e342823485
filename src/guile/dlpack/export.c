/* Our arrays as DLPack's managed tensors.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "guile/dlpack/dlpack.h"

#include <gc/gc.h>

/* Uncollectable, so that it keeps EXPORT alive.  */
struct root
{
  struct dlpack_export *export;
  struct root *next;
};

/* A deleter may run on a thread that the collector does not know, so it only
   clears pointers, and leaves its root here for the next export to free.  */
static _Atomic (struct root *) spent_roots;

static void
delete_export (struct dlpack_export *export)
{
  struct root *root = atomic_exchange (&export->root, NULL);

  if (!root)
    return;
  export->keep = SCM_BOOL_F;
  /* From here on, EXPORT may be collected.  */
  __atomic_store_n (&root->export, NULL, __ATOMIC_RELEASE);
  root->next = spent_roots;
  while (!atomic_compare_exchange_weak (&spent_roots, &root->next, root))
    continue;
}

static void
delete_versioned (struct morph_dl_versioned *self)
{
  delete_export ((struct dlpack_export *)self);
}

static void
delete_older (struct morph_dl_managed *self)
{
  delete_export ((struct dlpack_export *)self);
}

static void
add_root (struct dlpack_export *export)
{
  for (struct root *spent = atomic_exchange (&spent_roots, NULL); spent;)
    {
      struct root *next = spent->next;
      GC_free (spent);
      spent = next;
    }

  struct root *root = GC_malloc_uncollectable (sizeof *root);
  if (!root)
    raise_error (MORPH_ERROR_MEMORY, "there is no memory left");
  root->export = export;
  export->root = root;
}

struct dlpack_export *
find_export (void *address)
{
  struct dlpack_export *export = address;

  if (GC_base (address) != address || GC_size (address) < sizeof *export
      || export->tag != &spent_roots)
    return NULL;
  if (!export->root)
    raise_error (MORPH_ERROR_VALUE, "the tensor's deleter has already run");
  return export;
}

void *
scm_to_address (SCM pointer, const char *what)
{
  if (!SCM_POINTER_P (pointer) || !SCM_POINTER_VALUE (pointer))
    raise_error (MORPH_ERROR_VALUE, "expected a pointer to %s, got %s", what,
                 SCM_POINTER_P (pointer) ? "a null pointer" : "no pointer");
  return SCM_POINTER_VALUE (pointer);
}

static struct morph_dl_tensor *
tensor_of (struct dlpack_export *export)
{
  return export->is_versioned ? &export->versioned.dl_tensor
                              : &export->older.dl_tensor;
}

/* A pointer to a managed tensor for ARRAY, which owns SIDECAR, an alist or #f.
 */
PRIMITIVE ("%export-dlpack", 4, export_dlpack,
           (SCM array, SCM sidecar, SCM versioned, SCM copied))
{
  struct dlpack_export *export = scm_gc_calloc (sizeof *export, "dlpack");

  export->is_versioned = scm_is_true (versioned);
  if (export->is_versioned)
    export->versioned = (struct morph_dl_versioned){
      .version = { MORPH_DL_MAJOR_VERSION, MORPH_DL_MINOR_VERSION },
      .deleter = delete_versioned,
      .flags = MORPH_DL_READ_ONLY | (scm_is_true (copied) ? MORPH_DL_COPIED : 0)
    };
  else
    export->older.deleter = delete_older;
  *tensor_of (export) = scm_to_tensor (array);
  export->sidecar = scm_to_sidecar (sidecar);
  export->keep = scm_cons (array, sidecar);
  export->tag = &spent_roots;
  if (export->sidecar)
    check_sidecar (tensor_of (export), export->sidecar);
  add_root (export);
  return scm_from_pointer (export, NULL);
}

static void
fold_offset (struct morph_dl_tensor *tensor)
{
  if ((dlpack_on_host (tensor->device)
       || tensor->device.device_type == MORPH_DL_CUDA)
      && tensor->data)
    {
      tensor->data = morph_dl_start (tensor);
      tensor->byte_offset = 0;
    }
}

/* Make each host or CUDA tensor of the export at POINTER start at its data,
   since PyTorch 2.9 ignores the byte offset.  Return POINTER.  */
PRIMITIVE ("%fold-export-offsets", 1, fold_export_offsets, (SCM pointer))
{
  struct dlpack_export *export = SCM_POINTER_VALUE (pointer);
  const struct morph_sidecar *sidecar = export->sidecar;

  fold_offset (tensor_of (export));
  for (int i = 0; sidecar && i < sidecar->buffer_count; i++)
    fold_offset ((struct morph_dl_tensor *)&sidecar->buffers[i].tensor);
  return pointer;
}

/* Let one of our exports live only as long as POINTER does.  */
PRIMITIVE ("%unroot-export", 1, unroot_export, (SCM pointer))
{
  struct dlpack_export *export = SCM_POINTER_VALUE (pointer);
  SCM keep = export->keep;

  delete_export (export);
  export->keep = keep;
  return SCM_UNSPECIFIED;
}

/* A pointer to the tensor inside one of our exports.  */
PRIMITIVE ("%export-tensor", 1, export_tensor, (SCM pointer))
{
  return scm_from_pointer (tensor_of (SCM_POINTER_VALUE (pointer)), NULL);
}

PRIMITIVE ("%export-sidecar", 1, export_sidecar, (SCM pointer))
{
  struct dlpack_export *export
      = find_export (scm_to_address (pointer, "a managed tensor"));

  return export && export->sidecar
             ? scm_from_pointer ((void *)export->sidecar, NULL)
             : SCM_BOOL_F;
}

/* POINTER is to a tensor, or to one of our exports.  */
PRIMITIVE ("%validate-dlpack", 2, validate_dlpack, (SCM pointer, SCM sidecar))
{
  void *address = scm_to_address (pointer, "a tensor");
  struct dlpack_export *export = find_export (address);

  check_sidecar (export ? tensor_of (export) : address,
                 scm_to_sidecar (sidecar));
  scm_remember_upto_here_2 (pointer, sidecar);
  return SCM_BOOL_T;
}
