/* GGML's file format: counts, metadata, the tensors' descriptions, the data.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/weights/gguf.h"

#include "core/dtype.h"
#include "core/layout.h"
#include "formats/checks.h"

#include <inttypes.h>
#include <string.h>

enum
{
  DEFAULT_ALIGNMENT = 32,
  /* The bytes of a header that are read at a time.  */
  WINDOW_SIZE = 1 << 16,
  NAME_LIMIT = 65535,
  DEPTH_LIMIT = 64,
  /* Of tensors, and of metadata entries.  */
  COUNT_LIMIT = 1000000,
  /* Of the items of all arrays that do not hold numbers.  */
  ITEM_LIMIT = 8000000
};

const struct tensor_type gguf_types[] = {
  { "F32", 0, "f32", 1, 4 },
  { "F16", 1, "f16", 1, 2 },
  { "Q4_0", 2, "q4_0", 32, 18 },
  { "Q4_1", 3, "q4_1", 32, 20 },
  { "Q5_0", 6, "q5_0", 32, 22 },
  { "Q5_1", 7, "q5_1", 32, 24 },
  { "Q8_0", 8, "q8_0", 32, 34 },
  { "Q8_1", 9, NULL, 32, 36 },
  { "Q2_K", 10, "q2_k", 256, 84 },
  { "Q3_K", 11, "q3_k", 256, 110 },
  { "Q4_K", 12, "q4_k", 256, 144 },
  { "Q5_K", 13, "q5_k", 256, 176 },
  { "Q6_K", 14, "q6_k", 256, 210 },
  { "Q8_K", 15, NULL, 256, 292 },
  { "IQ2_XXS", 16, NULL, 256, 66 },
  { "IQ2_XS", 17, NULL, 256, 74 },
  { "IQ3_XXS", 18, NULL, 256, 98 },
  { "IQ1_S", 19, NULL, 256, 50 },
  { "IQ4_NL", 20, "iq4_nl", 32, 18 },
  { "IQ3_S", 21, NULL, 256, 110 },
  { "IQ2_S", 22, NULL, 256, 82 },
  { "IQ4_XS", 23, "iq4_xs", 256, 136 },
  { "I8", 24, "s8", 1, 1 },
  { "I16", 25, "s16", 1, 2 },
  { "I32", 26, "s32", 1, 4 },
  { "I64", 27, "s64", 1, 8 },
  { "F64", 28, "f64", 1, 8 },
  { "IQ1_M", 29, NULL, 256, 56 },
  { "BF16", 30, "bf16", 1, 2 },
  { "TQ1_0", 34, NULL, 256, 54 },
  { "TQ2_0", 35, NULL, 256, 66 },
  { "MXFP4", 39, "mxfp4", 32, 17 },
  { "NVFP4", 40, NULL, 64, 36 },
  { "Q1_0", 41, NULL, 128, 18 },
  /* Any other, retired or yet to come, whose size cannot be known.  */
  { NULL, -1, NULL, 1, 0 },
};

enum value_type
{
  VALUE_U32 = 4,
  VALUE_BOOL = 7,
  VALUE_STRING = 8,
  VALUE_ARRAY = 9,
  VALUE_TYPE_COUNT = 13
};

static const enum morph_dtype value_dtypes[VALUE_TYPE_COUNT] = {
  MORPH_u8,  MORPH_s8,   MORPH_u16,        MORPH_s16, MORPH_u32, MORPH_s32,
  MORPH_f32, MORPH_bool, [10] = MORPH_u64, MORPH_s64, MORPH_f64
};

/* Once its run has failed, a reader gives only zeros and empty texts.  */
struct reader
{
  struct morph_run *run;
  const struct source *source;
  int64_t position;
  struct text window; /* What has been read from POSITION on.  */
  int64_t items;
  struct gguf_visitor *visitor;
};

#define REFUSE(reader, ...)                                                    \
  morph_refuse ((reader)->run, MORPH_ERROR_FORMAT, __VA_ARGS__)

#define VISIT(reader, event, ...)                                              \
  do                                                                           \
    if ((reader)->visitor && ok (reader))                                      \
      (reader)->visitor->event ((reader)->visitor, ##__VA_ARGS__);             \
  while (0)

static bool
ok (const struct reader *reader)
{
  return !run_failed (reader->run);
}

/* Check that COUNT of WHAT, each of at least SIZE bytes, can follow.  */
static bool
has_room (struct reader *reader, uint64_t count, uint64_t size,
          const char *what)
{
  uint64_t left = (uint64_t)(reader->source->size - reader->position);

  if (count > left / size)
    REFUSE (reader,
            "the file is truncated or corrupt: at byte %" PRId64
            " it needs %" PRIu64 " %s, but only %" PRIu64 " bytes are left",
            reader->position, count, what, left);
  else if (count > (uint64_t)(WEIGHTS_HEADER_LIMIT - reader->position) / size)
    REFUSE (reader, "the header is above the limit of %d bytes",
            WEIGHTS_HEADER_LIMIT);
  return ok (reader);
}

/* The text lasts as long as the run's temporary memory.  */
static struct text
take (struct reader *reader, uint64_t size)
{
  struct text *window = &reader->window;

  if (has_room (reader, size, 1, "bytes") && size > window->size)
    {
      window->size = (size_t)min64 ((int64_t)size + WINDOW_SIZE,
                                    reader->source->size - reader->position);
      window->bytes = source_copy (reader->run, reader->source,
                                   reader->position, (int64_t)window->size);
    }
  if (!ok (reader))
    return (struct text){ "", 0 };

  struct text taken = { window->bytes, size };
  *window = (struct text){ window->bytes + size, window->size - size };
  reader->position += (int64_t)size;
  return taken;
}

static uint64_t
take_unsigned (struct reader *reader, size_t size)
{
  struct text field = take (reader, size);
  uint64_t value = 0;

  for (size_t i = field.size; i-- > 0;)
    value = value << 8 | (unsigned char)field.bytes[i];
  return value;
}

static struct text
take_string (struct reader *reader)
{
  return take (reader, take_unsigned (reader, 8));
}

static struct text
take_name (struct reader *reader)
{
  int64_t position = reader->position;
  struct text name = take_string (reader);

  if (name.size > NAME_LIMIT)
    REFUSE (reader,
            "the name at byte %" PRId64 " is above the limit of %d bytes",
            position, NAME_LIMIT);
  else if (!is_utf8 (name.bytes, name.size))
    REFUSE (reader, "the name at byte %" PRId64 " is not UTF-8", position);
  return name;
}

/* Metadata.  */

static enum value_type
take_type (struct reader *reader, struct text key)
{
  uint64_t type = take_unsigned (reader, 4);

  if (type < VALUE_TYPE_COUNT)
    return (enum value_type)type;
  REFUSE (reader, "the metadata \"%.*s\" has the unknown type %" PRIu64,
          QUOTE_TEXT (key), type);
  return VALUE_U32;
}

static void read_value (struct reader *reader, struct text key,
                        enum value_type type, int depth);

static void
read_array (struct reader *reader, struct text key, int depth)
{
  enum value_type type = take_type (reader, key);
  uint64_t count = take_unsigned (reader, 8);
  bool compound = type == VALUE_STRING || type == VALUE_ARRAY;
  size_t size = compound ? sizeof (uint64_t) : dtype_size (value_dtypes[type]);

  if (!has_room (reader, count, size, "items of an array"))
    return;
  if (!compound && type != VALUE_BOOL)
    {
      struct text numbers = take (reader, count * size);
      VISIT (reader, numbers, value_dtypes[type], numbers.bytes,
             (int64_t)count);
      return;
    }

  reader->items += (int64_t)count;
  if (reader->items > ITEM_LIMIT)
    REFUSE (reader,
            "the metadata has more than the limit of %d strings, truths and "
            "arrays",
            ITEM_LIMIT);
  if (depth == DEPTH_LIMIT)
    REFUSE (reader,
            "the metadata \"%.*s\" is nested deeper than the limit of %d",
            QUOTE_TEXT (key), DEPTH_LIMIT);
  VISIT (reader, open);
  for (uint64_t i = 0; i < count && ok (reader); i++)
    read_value (reader, key, type, depth + 1);
  VISIT (reader, close);
}

static void
read_value (struct reader *reader, struct text key, enum value_type type,
            int depth)
{
  if (type == VALUE_ARRAY)
    read_array (reader, key, depth);
  else if (type == VALUE_STRING)
    {
      struct text string = take_string (reader);
      VISIT (reader, string, string);
    }
  else
    {
      struct text number = take (reader, dtype_size (value_dtypes[type]));
      if (type == VALUE_BOOL && (unsigned char)number.bytes[0] > 1)
        REFUSE (reader, "the metadata \"%.*s\" has a truth other than 0 or 1",
                QUOTE_TEXT (key));
      VISIT (reader, number, value_dtypes[type], number.bytes);
    }
}

/* Read COUNT entries, and return the alignment of the data.  */
static int64_t
read_metadata (struct reader *reader, uint64_t count)
{
  static const char alignment_key[] = "general.alignment";
  int64_t alignment = 0;

  for (uint64_t i = 0; i < count && ok (reader); i++)
    {
      struct text key = take_name (reader);
      enum value_type type = take_type (reader, key);
      if (key.size == strlen (alignment_key)
          && memcmp (key.bytes, alignment_key, key.size) == 0)
        {
          struct reader ahead = *reader;
          if (alignment != 0)
            REFUSE (reader, "%s is given twice", alignment_key);
          alignment = (int64_t)take_unsigned (&ahead, 4);
          if (type != VALUE_U32 || alignment == 0 || alignment % 8 != 0)
            REFUSE (reader, "%s is not a u32 that is a positive multiple of 8",
                    alignment_key);
        }
      VISIT (reader, key, key);
      read_value (reader, key, type, 0);
    }
  return alignment != 0 ? alignment : DEFAULT_ALIGNMENT;
}

/* Tensors.  */

static enum morph_answer
read_tensor (struct reader *reader, int64_t alignment, struct tensor *tensor)
{
  struct morph_run *run = reader->run;

  tensor->name = take_name (reader);
  uint64_t rank = take_unsigned (reader, 4);
  if (rank > MORPH_MAX_RANK)
    return tensor_refuse (run, tensor,
                          "has rank %" PRIu64 ", above the limit of %d", rank,
                          MORPH_MAX_RANK);
  tensor->rank = (int)rank;
  for (int axis = tensor->rank - 1; axis >= 0; axis--)
    tensor->shape[axis] = (int64_t)take_unsigned (reader, 8);
  tensor->type_id = (int64_t)take_unsigned (reader, 4);
  tensor->start = (int64_t)take_unsigned (reader, 8);
  if (!ok (reader))
    return MORPH_REFUSED;

  const struct tensor_type *type = gguf_types;
  while (type->name && type->id != tensor->type_id)
    type++;
  tensor->type = type;

  int64_t row = rank > 0 ? tensor->shape[rank - 1] : 1;
  if (row % type->block_elements != 0)
    return tensor_refuse (run, tensor,
                          "has rows of %" PRIu64 ", which is not a whole number"
                          " of %s's blocks of %d",
                          (uint64_t)row, type->name, type->block_elements);
  if (tensor->start % alignment != 0)
    return tensor_refuse (run, tensor,
                          "has the offset %" PRIu64 ", which is not a multiple "
                          "of the alignment %" PRId64,
                          (uint64_t)tensor->start, alignment);
  return tensor_measure (run, tensor);
}

static void
read_version (struct reader *reader)
{
  struct text magic = take (reader, 4);
  uint32_t version = (uint32_t)take_unsigned (reader, 4);
  uint32_t swapped = __builtin_bswap32 (version);

  if (!ok (reader))
    return;
  if (memcmp (magic.bytes, "GGUF", 4) != 0)
    REFUSE (reader, "this is not a GGUF file");
  else if (swapped == 2 || swapped == 3)
    REFUSE (reader, "the file is big-endian, and only little-endian is read");
  else if (version != 2 && version != 3)
    REFUSE (reader, "this is GGUF version %" PRIu32 "; only 2 and 3 are read",
            version);
}

static uint64_t
take_count (struct reader *reader, const char *what)
{
  uint64_t count = take_unsigned (reader, 8);

  if (count > COUNT_LIMIT)
    REFUSE (reader, "the file claims %" PRIu64 " %s, above the limit of %d",
            count, what, COUNT_LIMIT);
  return count;
}

enum morph_answer
gguf_parse (struct morph_run *run, const struct source *source,
            struct gguf_visitor *visitor, struct catalog *catalog)
{
  /* An empty name, rank 0, a type and an offset.  */
  const uint64_t least_description = 8 + 4 + 4 + 8;
  struct reader reader = {
    .run = run, .source = source, .window = { "", 0 }, .visitor = visitor
  };

  read_version (&reader);
  uint64_t count = take_count (&reader, "tensors");
  int64_t alignment
      = read_metadata (&reader, take_count (&reader, "metadata entries"));
  if (!has_room (&reader, count, least_description, "tensors"))
    return MORPH_REFUSED;

  struct tensor *tensors = morph_run_allocate (run, count * sizeof *tensors);
  if (!tensors)
    return MORPH_REFUSED;
  for (uint64_t i = 0; i < count; i++)
    {
      tensors[i] = (struct tensor){ 0 };
      if (read_tensor (&reader, alignment, &tensors[i]) != MORPH_DONE)
        return MORPH_REFUSED;
    }
  *catalog = (struct catalog){ tensors, (int64_t)count,
                               round_up (reader.position, alignment) };
  return catalog_check (run, catalog, source->size, false);
}
