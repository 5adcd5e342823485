/* Reading a .npz archive, with libzip.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/numpy/npz.h"

#include "core/layout.h"
#include "core/pool.h"
#include "core/threads.h"

#include <string.h>
#include <zip.h>
#include <zlib.h>

enum
{
  PIECE_SIZE = 2 << 20,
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

static zip_int64_t
serve_bytes (struct npz *archive, void *buffer, zip_uint64_t wanted)
{
  int64_t rest = archive->source->size - archive->position;
  int64_t size = wanted < (uint64_t)rest ? (int64_t)wanted : rest;

  if (source_read (archive->run, archive->source, archive->position, buffer,
                   size)
      != MORPH_DONE)
    return -1;
  archive->position += size;
  return size;
}

/* libzip reads through this, which shows where a member's bytes lie.  */
static zip_int64_t
serve_zip (void *state, void *data, zip_uint64_t size, zip_source_cmd_t command)
{
  struct npz *archive = state;
  zip_error_t error = { .zip_err = ZIP_ER_INCONS };
  zip_stat_t *status = data;
  int64_t position;

  switch (command)
    {
    case ZIP_SOURCE_SUPPORTS:
      return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_READ:
      return serve_bytes (archive, data, size);
    case ZIP_SOURCE_SEEK:
      position = zip_source_seek_compute_offset (
          archive->position, archive->source->size, data, size, &error);
      if (position < 0)
        return -1;
      archive->position = position;
      return 0;
    case ZIP_SOURCE_TELL:
      return archive->position;
    case ZIP_SOURCE_STAT:
      status->size = (zip_uint64_t)archive->source->size;
      status->valid |= ZIP_STAT_SIZE;
      return sizeof *status;
    case ZIP_SOURCE_ERROR:
      return zip_error_to_data (&error, data, size);
    default:
      return 0;
    }
}

static zip_t *
open_zip (struct npz *archive, zip_error_t *error)
{
  zip_source_t *bytes = zip_source_function_create (serve_zip, archive, error);
  zip_t *zip = bytes ? zip_open_from_source (bytes, ZIP_RDONLY, error) : NULL;

  if (!zip)
    zip_source_free (bytes);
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
  archive->run = run;
  archive->source = source;
  archive->zip = open_zip (archive, &error);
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
      int64_t size = min64 (PIECE_SIZE, archive->left);
      if (!read_bytes (run, archive, memory, size))
        return MORPH_REFUSED;
      if (header)
        {
          decode_elements (header->dtype, header->swapped, memory, size);
          memory += size;
        }
      morph_run_poll (run);
    }
  return MORPH_DONE;
}

static enum morph_answer
pass_over_rest (struct morph_run *run, struct npz *archive)
{
  char *piece = morph_run_allocate (run, PIECE_SIZE);

  return piece ? read_rest (run, archive, NULL, piece) : MORPH_REFUSED;
}

static enum morph_answer
read_header (struct morph_run *run, struct npz *archive,
             const zip_stat_t *member, struct npy_header *header)
{
  char prefix[NPY_PREFIX_SIZE] = { 0 };
  int64_t total = (int64_t)member->size;

  if (!open_member (run, archive, member)
      || !read_bytes (run, archive, prefix, min64 (NPY_PREFIX_SIZE, total)))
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
  archive->stored = member->comp_method == ZIP_CM_STORE;
  archive->checksum = member->crc;
  archive->header_checksum = crc32_z (0, (Bytef *)bytes, header->size);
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
  /* Only the checksum tells a foreign member from a damaged one.  */
  if (header->foreign)
    return pass_over_rest (run, archive);
  if (member.size <= TRUSTED_SIZE
      || member.size / TRUSTED_INFLATION <= member.comp_size)
    return MORPH_DONE;

  if (member.size > pool_capacity ())
    return run_refuse_memory (run, member.size);
  if (pass_over_rest (run, archive) != MORPH_DONE)
    return MORPH_REFUSED;
  return read_header (run, archive, &member, header);
}

struct reading
{
  struct npz *archive;
  const struct npy_header *header;
  char *elements;
  uLong *checksums; /* One for each piece.  */
};

static int64_t
piece_size (const struct npz *archive, int64_t index)
{
  return min64 (PIECE_SIZE, archive->left - index * PIECE_SIZE);
}

static void
read_piece (void *data, int64_t index, int worker)
{
  const struct reading *reading = data;
  const struct npz *archive = reading->archive;
  int64_t start = index * PIECE_SIZE, size = piece_size (archive, index);
  char *piece = reading->elements + start;

  (void)worker;
  if (source_read (archive->run, archive->source, archive->position + start,
                   piece, size)
      != MORPH_DONE)
    return;
  reading->checksums[index] = crc32_z (0, (Bytef *)piece, size);
  decode_elements (reading->header->dtype, reading->header->swapped, piece,
                   size);
}

/* Read the rest of a stored member on all threads.  libzip does not read ahead
   in one, so it begins at the archive's position.  */
static enum morph_answer
read_stored (struct morph_run *run, struct npz *archive,
             const struct npy_header *header, void *elements)
{
  int64_t count = ceiling_quotient (archive->left, PIECE_SIZE);
  struct reading reading = { archive, header, elements,
                             morph_run_allocate (run, count * sizeof (uLong)) };
  uLong checksum = archive->header_checksum;

  if (!reading.checksums
      || parallel_for (run, count, read_piece, &reading) != MORPH_DONE)
    return MORPH_REFUSED;
  for (int64_t index = 0; index < count; index++)
    checksum = crc32_combine (checksum, reading.checksums[index],
                              piece_size (archive, index));
  if (checksum != archive->checksum)
    return morph_refuse (run, MORPH_ERROR_FORMAT,
                         "the archive is damaged (CRC error)");
  return MORPH_DONE;
}

enum morph_answer
npz_read_elements (struct morph_run *run, struct npz *archive,
                   const struct npy_header *header, void *elements)
{
  return archive->stored ? read_stored (run, archive, header, elements)
                         : read_rest (run, archive, header, elements);
}
