/* The functions of embed.h, each a call of the Scheme procedure that it names.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "folders.h"
#include "guile/dlpack/dlpack.h"

#include <guile-morph/embed.h>
#include <stdlib.h>

static void
extend_path (const char *name, const char *folder)
{
  SCM path = scm_c_public_variable ("guile", name);
  SCM added = scm_list_1 (scm_from_locale_string (folder));

  scm_variable_set_x (path,
                      scm_append (scm_list_2 (scm_variable_ref (path), added)));
}

void
morph_init (void)
{
  if (scm_is_false (
          scm_sys_search_load_path (scm_from_utf8_string ("morph.scm"))))
    {
      extend_path ("%load-path", MODULE_FOLDER);
      extend_path ("%load-compiled-path", OBJECT_FOLDER);
    }
  scm_c_public_ref ("morph", "realize");
  scm_c_public_ref ("morph dlpack", "morph->dlpack");
}

SCM
morph_from_dlpack (struct morph_dl_versioned *tensor,
                   const struct morph_sidecar *sidecar)
{
  return scm_call_3 (scm_c_public_ref ("morph dlpack", "dlpack->morph"),
                     scm_from_pointer (tensor, NULL),
                     scm_from_utf8_keyword ("sidecar"),
                     scm_from_pointer ((void *)sidecar, NULL));
}

struct morph_dl_versioned *
morph_to_dlpack (SCM x, const struct morph_sidecar **sidecar)
{
  struct dlpack_export *export = scm_to_pointer (
      scm_call_1 (scm_c_public_ref ("morph dlpack", "morph->dlpack"), x));

  if (sidecar)
    *sidecar = export->sidecar;
  return &export->versioned;
}

struct buffer
{
  struct morph_dl_versioned managed;
  void (*release) (void *context);
};

static void
delete_buffer (struct morph_dl_versioned *managed)
{
  struct buffer *buffer = (struct buffer *)managed;

  if (buffer->release)
    buffer->release (managed->manager_ctx);
  free (buffer);
}

SCM
morph_from_buffer (void *data, const char *dtype, int rank,
                   const int64_t *shape, const int64_t *strides, uint64_t flags,
                   void (*release) (void *context), void *context)
{
  struct morph_dl_dtype type = dlpack_dtype (dtype ? dtype : "");
  struct buffer *buffer = type.bits ? malloc (sizeof *buffer) : NULL;

  begin_origin (scm_from_utf8_symbol (__func__));
  if (!buffer)
    {
      if (release)
        release (context);
      if (type.bits)
        raise_error (MORPH_ERROR_MEMORY, "there is no memory left");
      raise_error (MORPH_ERROR_DTYPE, "%s is not a dtype",
                   dtype ? dtype : "a null pointer");
    }

  /* The import is the last to read SHAPE and STRIDES.  */
  *buffer = (struct buffer){
    .managed = { .version = { MORPH_DL_MAJOR_VERSION, MORPH_DL_MINOR_VERSION },
                 .manager_ctx = context,
                 .deleter = delete_buffer,
                 .flags = flags & ~MORPH_FROZEN,
                 .dl_tensor = { .data = data,
                                .device = { MORPH_DL_CPU, 0 },
                                .ndim = rank,
                                .dtype = type,
                                .shape = (int64_t *)shape,
                                .strides = (int64_t *)strides } },
    .release = release
  };
  SCM x = scm_call_3 (scm_c_public_ref ("morph dlpack", "dlpack->morph"),
                      scm_from_pointer (&buffer->managed, NULL),
                      scm_from_utf8_keyword ("frozen?"),
                      scm_from_bool (flags & MORPH_FROZEN));
  scm_dynwind_end ();
  return x;
}

void
morph_realize_into (SCM x, void *data, size_t size)
{
  begin_origin (scm_from_utf8_symbol (__func__));
  if (!data && size > 0)
    raise_error (MORPH_ERROR_VALUE, "the buffer is a null pointer");
  scm_call_2 (scm_c_public_ref ("morph", "realize-into!"), x,
              storage_foreign (SCM_BOOL_F, data, size, true));
  scm_dynwind_end ();
}
