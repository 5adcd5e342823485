/* Reading a .npz archive, with libzip.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/npz.h"

#include "core/pool.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zip.h>

enum
{
  PIECE_SIZE = 1 << 20,
  /* No deflate stream grows by more.  */
  INFLATION_LIMIT = 1032,
  /* A member that claims to be above both is made to prove it.  */
  TRUSTED_SIZE = 16 << 20,
  TRUSTED_INFLATION = 4
};

static enum morph_answer
refuse_zip (struct morph_run *run, zip_error_t *error)
{
  if (zip_error_code_zip (error) == ZIP_ER_MEMORY)
    return morph_refuse (run, MORPH_ERROR_MEMORY, "no memory for the archive");
  return morph_refuse (run, MORPH_ERROR_FORMAT,
                       "the archive is damaged or truncated (%s)",
                       zip_error_strerror (error));
}

static zip_t *
open_zip (const struct source *source, zip_error_t *error)
{
  zip_t *zip;

  if (source->file < 0)
    {
      zip_source_t *bytes = zip_source_buffer_create (
          source->memory, (zip_uint64_t)source->size, 0, error);
      zip = bytes ? zip_open_from_source (bytes, ZIP_RDONLY, error) : NULL;
      if (!zip)
        zip_source_free (bytes);
      return zip;
    }

  int code = ZIP_ER_OPEN, file = fcntl (source->file, F_DUPFD_CLOEXEC, 0);
  zip = file < 0 ? NULL : zip_fdopen (file, 0, &code);
  if (!zip)
    zip_error_set (error, code, errno);
  if (!zip && file >= 0)
    close (file);
  return zip;
}

/* Members that shared their bytes could inflate without bound.  */
static enum morph_answer
check_sizes (struct morph_run *run, struct npz *archive, uint64_t room)
{
  for (int64_t index = 0; index < archive->count; index++)
    {
      zip_stat_t member;
      if (zip_stat_index (archive->zip, index, 0, &member) != 0)
        return refuse_zip (run, zip_get_error (archive->zip));
      if (member.comp_size > room)
        return morph_refuse (run, MORPH_ERROR_FORMAT,
                             "the members claim more bytes than the archive "
                             "has");
      room -= member.comp_size;
      if (member.comp_method == ZIP_CM_STORE
              ? member.size > member.comp_size
              : member.size / INFLATION_LIMIT > member.comp_size)
        return morph_refuse (run, MORPH_ERROR_FORMAT,
                             "%.100s claims to inflate from %llu to %llu "
                             "bytes; the limit is %d times, if it is "
                             "compressed",
                             member.name, (unsigned long long)member.comp_size,
                             (unsigned long long)member.size, INFLATION_LIMIT);
    }
  return MORPH_DONE;
}

enum morph_answer
npz_open (struct morph_run *run, const struct source *source,
          struct npz *archive)
{
  zip_error_t error;

  zip_error_init (&error);
  archive->zip = open_zip (source, &error);
  if (!archive->zip)
    refuse_zip (run, &error);
  zip_error_fini (&error);
  if (!archive->zip)
    return MORPH_REFUSED;
  archive->count = zip_get_num_entries (archive->zip, 0);
  return check_sizes (run, archive, (uint64_t)source->size);
}

static void
close_member (struct npz *archive)
{
  if (archive->member)
    zip_fclose (archive->member);
  archive->member = NULL;
}

void
npz_close (struct npz *archive)
{
  close_member (archive);
  if (archive->zip)
    zip_discard (archive->zip);
  archive->zip = NULL;
}

const char *
npz_name (const struct npz *archive, int64_t index)
{
  const char *name = zip_get_name (archive->zip, index, 0);
  return name ? name : "";
}

static bool
open_member (struct morph_run *run, struct npz *archive,
             const zip_stat_t *member)
{
  close_member (archive);
  archive->left = (int64_t)member->size;
  archive->member = zip_fopen_index (archive->zip, member->index, 0);
  if (!archive->member)
    refuse_zip (run, zip_get_error (archive->zip));
  return archive->member;
}

/* Read SIZE bytes; at the member's end, see that no more come.  */
static bool
read_bytes (struct morph_run *run, struct npz *archive, void *buffer,
            int64_t size)
{
  char extra;
  int64_t count = zip_fread (archive->member, buffer, (zip_uint64_t)size);
  int64_t surplus = 0;

  archive->left -= size;
  /* libzip compares the checksum when a read finds the end.  */
  if (count == size && archive->left == 0)
    surplus = zip_fread (archive->member, &extra, 1);
  if (count < 0 || surplus < 0)
    refuse_zip (run, zip_file_get_error (archive->member));
  else if (count != size || surplus > 0)
    morph_refuse (run, MORPH_ERROR_FORMAT,
                  "its size is not the one that the archive claims");
  return !run_failed (run);
}

/* Read the rest of the member to MEMORY or, without a HEADER, each piece over
   the last.  */
static enum morph_answer
read_rest (struct morph_run *run, struct npz *archive,
           const struct npy_header *header, char *memory)
{
  while (archive->left > 0)
    {
      int64_t size = archive->left < PIECE_SIZE ? archive->left : PIECE_SIZE;
      if (!read_bytes (run, archive, memory, size))
        return MORPH_REFUSED;
      if (header)
        {
          npy_decode (header, memory, size);
          memory += size;
        }
      morph_run_poll (run);
    }
  return MORPH_DONE;
}

static enum morph_answer
read_header (struct morph_run *run, struct npz *archive,
             const zip_stat_t *member, struct npy_header *header)
{
  char prefix[NPY_PREFIX_SIZE] = { 0 };
  int64_t total = (int64_t)member->size;

  if (!open_member (run, archive, member)
      || !read_bytes (run, archive, prefix,
                      total < NPY_PREFIX_SIZE ? total : NPY_PREFIX_SIZE))
    return MORPH_REFUSED;
  if (memcmp (prefix, NPY_MAGIC, NPY_MAGIC_SIZE) != 0)
    {
      *header = (struct npy_header){ .foreign = "no .npy array" };
      return MORPH_DONE;
    }
  if (npy_parse_prefix (run, prefix, total, header) != MORPH_DONE)
    return MORPH_REFUSED;

  char *bytes = morph_run_allocate (run, (size_t)header->size);
  if (!bytes
      || !read_bytes (run, archive, bytes + sizeof prefix,
                      header->size - NPY_PREFIX_SIZE))
    return MORPH_REFUSED;
  memcpy (bytes, prefix, sizeof prefix);
  return npy_parse_header (run, bytes, total, header);
}

enum morph_answer
npz_read_header (struct morph_run *run, struct npz *archive, int64_t index,
                 struct npy_header *header)
{
  zip_stat_t member;

  if (zip_stat_index (archive->zip, index, 0, &member) != 0)
    return refuse_zip (run, zip_get_error (archive->zip));
  if (member.encryption_method != ZIP_EM_NONE
      || (member.comp_method != ZIP_CM_STORE
          && member.comp_method != ZIP_CM_DEFLATE))
    return morph_refuse (run, MORPH_ERROR_FORMAT,
                         "it is encrypted, or compressed by another method "
                         "than deflate");
  if (read_header (run, archive, &member, header) != MORPH_DONE)
    return MORPH_REFUSED;
  if (header->foreign || member.size <= TRUSTED_SIZE
      || member.size / TRUSTED_INFLATION <= member.comp_size)
    return MORPH_DONE;

  if (member.size > pool_capacity ())
    return run_refuse_memory (run, member.size);
  char *piece = morph_run_allocate (run, PIECE_SIZE);
  if (!piece || read_rest (run, archive, NULL, piece) != MORPH_DONE)
    return MORPH_REFUSED;
  return read_header (run, archive, &member, header);
}

enum morph_answer
npz_read_elements (struct morph_run *run, struct npz *archive,
                   const struct npy_header *header, void *elements)
{
  return read_rest (run, archive, header, elements);
}
