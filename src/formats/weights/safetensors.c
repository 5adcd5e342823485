/* The safetensors format: the length of a JSON header, the header, the data.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/weights/safetensors.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>

static const char metadata_key[] = "__metadata__";

const struct tensor_type safetensors_types[] = {
  { "BOOL", 0, "bool", 1, 1 },
  { "I8", 0, "s8", 1, 1 },
  { "I16", 0, "s16", 1, 2 },
  { "I32", 0, "s32", 1, 4 },
  { "I64", 0, "s64", 1, 8 },
  { "U8", 0, "u8", 1, 1 },
  { "U16", 0, "u16", 1, 2 },
  { "U32", 0, "u32", 1, 4 },
  { "U64", 0, "u64", 1, 8 },
  { "F16", 0, "f16", 1, 2 },
  { "BF16", 0, "bf16", 1, 2 },
  { "F32", 0, "f32", 1, 4 },
  { "F64", 0, "f64", 1, 8 },
  { "C64", 0, "c32", 1, 8 },
  { "F8_E4M3", 0, "f8e4m3fn", 1, 1 },
  { "F8_E5M2", 0, "f8e5m2", 1, 1 },
  { "F8_E8M0", 0, "f8e8m0", 1, 1 },
  { "F8_E4M3FNUZ", 0, NULL, 1, 1 },
  { "F8_E5M2FNUZ", 0, NULL, 1, 1 },
  { "F6_E2M3", 0, "f6e2m3", 4, 3 },
  { "F6_E3M2", 0, "f6e3m2", 4, 3 },
  { "F4", 0, "f4e2m1", 2, 1 },
  { 0 },
};

/* The value of a string that has no NUL; else null.  */
static const char *
plain_string (const json_t *value)
{
  const char *text = json_string_value (value);
  return text && strlen (text) == json_string_length (value) ? text : NULL;
}

/* Copy ARRAY's items to NUMBERS, if they are all integers from 0 up.  */
static bool
read_naturals (const json_t *array, int64_t *numbers)
{
  for (size_t i = 0; i < json_array_size (array); i++)
    {
      const json_t *item = json_array_get (array, i);
      numbers[i] = json_integer_value (item);
      if (!json_is_integer (item) || numbers[i] < 0)
        return false;
    }
  return json_is_array (array);
}

/* TENSOR has its name.  */
static enum morph_answer
read_tensor (struct morph_run *run, const json_t *entry, struct tensor *tensor)
{
  const char *dtype = plain_string (json_object_get (entry, "dtype"));
  const json_t *shape = json_object_get (entry, "shape");
  const json_t *offsets = json_object_get (entry, "data_offsets");
  int64_t range[2] = { 0 };

  if (!dtype)
    return tensor_refuse (run, tensor, "has no dtype");
  tensor->type = safetensors_types;
  while (tensor->type->name && strcmp (tensor->type->name, dtype) != 0)
    tensor->type++;
  if (!tensor->type->name)
    return tensor_refuse (run, tensor, "has the unknown type \"%.40s\"", dtype);

  if (json_array_size (shape) > MORPH_MAX_RANK)
    return tensor_refuse (run, tensor, "has rank %zu, above the limit of %d",
                          json_array_size (shape), MORPH_MAX_RANK);
  if (!read_naturals (shape, tensor->shape))
    return tensor_refuse (run, tensor, "needs a shape of integers from 0 up");
  tensor->rank = (int)json_array_size (shape);
  if (tensor_measure (run, tensor) != MORPH_DONE)
    return MORPH_REFUSED;

  if (json_array_size (offsets) != 2 || !read_naturals (offsets, range))
    return tensor_refuse (run, tensor, "needs two data_offsets from 0 up");
  if (range[1] - range[0] != tensor->size)
    return tensor_refuse (run, tensor,
                          "has data_offsets that span %" PRId64
                          " bytes, but its shape takes %" PRId64,
                          range[1] - range[0], tensor->size);
  tensor->start = range[0];
  return MORPH_DONE;
}

static enum morph_answer
check_metadata (struct morph_run *run, json_t *metadata)
{
  const char *key;
  json_t *value;

  if (!json_is_object (metadata) && !json_is_null (metadata))
    return morph_refuse (run, MORPH_ERROR_FORMAT,
                         "the metadata is not a JSON object");
  json_object_foreach (metadata, key, value)
    if (!json_is_string (value))
      return morph_refuse (run, MORPH_ERROR_FORMAT,
                           "the metadata \"%.120s\" is not a string", key);
  return MORPH_DONE;
}

static enum morph_answer
read_header (struct morph_run *run, json_t *header, struct catalog *catalog)
{
  const char *name;
  json_t *entry;

  catalog->tensors = morph_run_allocate (run, json_object_size (header)
                                                  * sizeof (struct tensor));
  if (!catalog->tensors)
    return MORPH_REFUSED;

  json_object_foreach (header, name, entry)
    {
      if (strcmp (name, metadata_key) == 0)
        {
          if (check_metadata (run, entry) != MORPH_DONE)
            return MORPH_REFUSED;
          continue;
        }
      struct tensor *tensor = &catalog->tensors[catalog->count++];
      *tensor = (struct tensor){ .name = { name, strlen (name) } };
      if (read_tensor (run, entry, tensor) != MORPH_DONE)
        return MORPH_REFUSED;
    }
  return MORPH_DONE;
}

static enum morph_answer
find_data (struct morph_run *run, const struct source *source, int64_t *start)
{
  uint64_t length;

  if (source_read (run, source, 0, &length, sizeof length) != MORPH_DONE)
    return MORPH_REFUSED;
  length = le64toh (length);
  if (length > WEIGHTS_HEADER_LIMIT)
    return morph_refuse (run, MORPH_ERROR_FORMAT,
                         "the header claims %" PRIu64
                         " bytes, above the limit of %d",
                         length, WEIGHTS_HEADER_LIMIT);
  *start = (int64_t)(sizeof length + length);
  if (*start > source->size)
    return morph_refuse (run, MORPH_ERROR_FORMAT,
                         "the file is truncated: it has %" PRId64
                         " bytes, but its header claims %" PRIu64,
                         source->size, length);
  return MORPH_DONE;
}

json_t *
safetensors_parse (struct morph_run *run, const struct source *source,
                   struct catalog *catalog)
{
  *catalog = (struct catalog){ 0 };
  if (find_data (run, source, &catalog->data_start) != MORPH_DONE)
    return NULL;

  int64_t size = catalog->data_start - (int64_t)sizeof (uint64_t);
  const char *bytes = source_copy (run, source, sizeof (uint64_t), size);
  json_t *header
      = bytes ? parse_json_object (run, bytes, (size_t)size, "header") : NULL;
  if (header && read_header (run, header, catalog) == MORPH_DONE
      && catalog_check (run, catalog, source->size, true) == MORPH_DONE)
    return header;
  json_decref (header);
  return NULL;
}

json_t *
safetensors_metadata (const json_t *header)
{
  json_t *metadata = json_object_get (header, metadata_key);
  return json_is_object (metadata) ? metadata : NULL;
}

/* The index of shards.  */

static bool
stays_in_folder (const char *path)
{
  if (*path == '/' || *path == '\0')
    return false;
  for (const char *part = path; *part; part += strspn (part, "/"))
    {
      size_t length = strcspn (part, "/");
      if (length == 2 && strncmp (part, "..", 2) == 0)
        return false;
      part += length;
    }
  return true;
}

static enum morph_answer
check_index (struct morph_run *run, const json_t *index)
{
  json_t *map = json_object_get (index, "weight_map"), *shard;
  const json_t *metadata = json_object_get (index, "metadata");
  const char *name;

  if (!json_is_object (map))
    return morph_refuse (run, MORPH_ERROR_FORMAT,
                         "this JSON has no object \"weight_map\", so it is not "
                         "an index of safetensors files");
  if (metadata && !json_is_object (metadata) && !json_is_null (metadata))
    return morph_refuse (run, MORPH_ERROR_FORMAT,
                         "the metadata is not a JSON object");
  json_object_foreach (map, name, shard)
    if (!plain_string (shard) || !stays_in_folder (plain_string (shard)))
      return morph_refuse (run, MORPH_ERROR_FORMAT,
                           "the shard of \"%.120s\" is not the name of a "
                           "file in or under the index's folder",
                           name);
  return MORPH_DONE;
}

json_t *
safetensors_parse_index (struct morph_run *run, const struct source *source)
{
  int64_t size = source->size;

  if (size > WEIGHTS_HEADER_LIMIT)
    {
      morph_refuse (run, MORPH_ERROR_FORMAT,
                    "the index is above the limit of %d bytes",
                    WEIGHTS_HEADER_LIMIT);
      return NULL;
    }

  const char *bytes = source_copy (run, source, 0, size);
  if (!bytes)
    return NULL;

  /* Editors on Windows may put a byte order mark first.  */
  int64_t mark = size >= 3 && memcmp (bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
  json_t *index
      = parse_json_object (run, bytes + mark, (size_t)(size - mark), "index");
  if (index && check_index (run, index) == MORPH_DONE)
    return index;
  json_decref (index);
  return NULL;
}
