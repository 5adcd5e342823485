/* Primitives for safetensors and GGUF files.  A parser describes a tensor by
   the list (NAME TYPE SHAPE START).  TYPE is the format's name for it, or the
   number of an unknown one, and START counts bytes of the file.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/dtype.h"
#include "formats/checks.h"
#include "formats/weights/gguf.h"
#include "formats/weights/safetensors.h"
#include "guile/io/files.h"

#include <stdlib.h>
#include <string.h>

static SCM
scm_from_text (struct text text)
{
  return scm_from_utf8_stringn (text.bytes, text.size);
}

/* The list of (NAME ENCODING ID) for the TYPES that have an encoding.  */
static SCM
describe_types (const struct tensor_type *types)
{
  SCM list = SCM_EOL;

  for (const struct tensor_type *type = types; type->name; type++)
    if (type->encoding)
      list = scm_cons (scm_list_3 (scm_from_utf8_string (type->name),
                                   scm_from_utf8_symbol (type->encoding),
                                   scm_from_int (type->id)),
                       list);
  return scm_reverse_x (list, SCM_EOL);
}

static SCM
describe_tensors (const struct catalog *catalog)
{
  SCM list = SCM_EOL;

  for (int64_t i = catalog->count - 1; i >= 0; i--)
    {
      const struct tensor *tensor = &catalog->tensors[i];
      SCM shape = scm_from_extents (tensor->shape, tensor->rank);
      SCM type = tensor->type->name ? scm_from_utf8_string (tensor->type->name)
                                    : scm_from_int64 (tensor->type_id);

      list = scm_cons (
          scm_list_4 (scm_from_text (tensor->name), type, shape,
                      scm_from_int64 (catalog->data_start + tensor->start)),
          list);
    }
  return list;
}

/* Safetensors.  */

/* An object is an alist, an array a vector, and null the symbol.  */
static SCM
scm_from_json (json_t *value)
{
  SCM items = SCM_EOL;
  const char *key;
  json_t *item;
  size_t i;

  switch (json_typeof (value))
    {
    case JSON_OBJECT:
      json_object_foreach (value, key, item)
        items = scm_acons (scm_from_utf8_string (key), scm_from_json (item),
                           items);
      return scm_reverse_x (items, SCM_EOL);
    case JSON_ARRAY:
      json_array_foreach (value, i, item)
        items = scm_cons (scm_from_json (item), items);
      return scm_vector (scm_reverse_x (items, SCM_EOL));
    case JSON_STRING:
      return scm_from_utf8_stringn (json_string_value (value),
                                    json_string_length (value));
    case JSON_INTEGER:
      return scm_from_int64 (json_integer_value (value));
    case JSON_REAL:
      return scm_from_double (json_real_value (value));
    case JSON_NULL:
      return scm_from_utf8_symbol ("null");
    default:
      return scm_from_bool (json_is_true (value));
    }
}

static SCM
scm_from_json_object (json_t *value)
{
  return json_is_object (value) ? scm_from_json (value) : SCM_EOL;
}

static void
drop_json (void *value)
{
  json_decref (value);
}

PRIMITIVE ("%safetensors-types", 0, list_safetensors_types, (void))
{
  return describe_types (safetensors_types);
}

/* Two values: the tensors and the metadata.  */
PRIMITIVE ("%parse-safetensors", 1, parse_safetensors, (SCM object))
{
  struct source source = scm_to_source (object);
  struct catalog catalog;
  struct morph_run run;

  run_init (&run, 1, NULL);
  json_t *header = safetensors_parse (&run, &source, &catalog);
  check_file_run (&run, source_name (object));
  guard_run (&run);
  scm_dynwind_unwind_handler (drop_json, header, SCM_F_WIND_EXPLICITLY);
  SCM tensors = describe_tensors (&catalog);
  SCM metadata = scm_from_json_object (safetensors_metadata (header));
  scm_dynwind_end ();
  run_release (&run);
  return scm_values_2 (tensors, metadata);
}

/* Two values: an alist of the tensors' names and files, and the metadata.  */
PRIMITIVE ("%parse-safetensors-index", 1, parse_index, (SCM object))
{
  struct source source = scm_to_source (object);
  struct morph_run run;

  run_init (&run, 1, NULL);
  json_t *index = safetensors_parse_index (&run, &source);
  check_file_run (&run, source_name (object));
  run_release (&run);
  scm_dynwind_begin (0);
  scm_dynwind_unwind_handler (drop_json, index, SCM_F_WIND_EXPLICITLY);
  SCM shards = scm_from_json (json_object_get (index, "weight_map"));
  SCM metadata = scm_from_json_object (json_object_get (index, "metadata"));
  scm_dynwind_end ();
  return scm_values_2 (shards, metadata);
}

/* STRING as JSON text, with its quotes.  */
PRIMITIVE ("%json-quote", 1, json_quote, (SCM string))
{
  SCM bytes = scm_string_to_utf8 (string);
  json_t *value = json_stringn ((const char *)SCM_BYTEVECTOR_CONTENTS (bytes),
                                SCM_BYTEVECTOR_LENGTH (bytes));
  char *text = json_dumps (value, JSON_ENCODE_ANY);

  scm_remember_upto_here_1 (bytes);
  json_decref (value);
  if (!text)
    raise_error (MORPH_ERROR_MEMORY, "there is no room for a header");
  SCM quoted = scm_from_utf8_string (text);
  free (text);
  return quoted;
}

/* GGUF.  */

/* ITEMS has the keys and values so far, or those of the innermost open array,
   last first.  OUTER has the ITEMS of the levels around it.  */
struct builder
{
  struct gguf_visitor visitor;
  SCM items, outer;
  bool wants_strings;
};

static void
push (struct gguf_visitor *visitor, SCM item)
{
  struct builder *builder = (struct builder *)visitor;
  builder->items = scm_cons (item, builder->items);
}

static void
build_string (struct gguf_visitor *visitor, struct text text)
{
  const struct builder *builder = (struct builder *)visitor;

  if (!builder->wants_strings && scm_is_pair (builder->outer))
    return;
  if (is_utf8 (text.bytes, text.size))
    push (visitor, scm_from_text (text));
  else
    {
      SCM bytes = scm_c_make_bytevector (text.size);
      memcpy (SCM_BYTEVECTOR_CONTENTS (bytes), text.bytes, text.size);
      push (visitor, bytes);
    }
}

static void
build_number (struct gguf_visitor *visitor, enum morph_dtype dtype,
              const char *bytes)
{
  struct morph_scalar aligned;

  memcpy (aligned.bytes, bytes, dtype_size (dtype));
  push (visitor, element_to_scm (aligned.bytes, dtype));
}

static void
build_numbers (struct gguf_visitor *visitor, enum morph_dtype dtype,
               const char *bytes, int64_t count)
{
  SCM vector = storage_make (dtype, count);

  if (count > 0)
    memcpy (SCM_BYTEVECTOR_CONTENTS (vector), bytes,
            SCM_BYTEVECTOR_LENGTH (vector));
  push (visitor, vector);
}

static void
open_array (struct gguf_visitor *visitor)
{
  struct builder *builder = (struct builder *)visitor;

  builder->outer = scm_cons (builder->items, builder->outer);
  builder->items = SCM_EOL;
}

static void
close_array (struct gguf_visitor *visitor)
{
  struct builder *builder = (struct builder *)visitor;
  SCM array = scm_vector (scm_reverse_x (builder->items, SCM_EOL));

  builder->items = scm_cons (array, scm_car (builder->outer));
  builder->outer = scm_cdr (builder->outer);
}

PRIMITIVE ("%gguf-types", 0, list_gguf_types, (void))
{
  return describe_types (gguf_types);
}

/* Two values: the tensors and the metadata.  Its arrays of strings, which hold
   a whole vocabulary, are left empty unless STRINGS.  */
PRIMITIVE ("%parse-gguf", 2, parse_gguf, (SCM object, SCM strings))
{
  struct source source = scm_to_source (object);
  struct builder builder = { .visitor = { .key = build_string,
                                          .string = build_string,
                                          .number = build_number,
                                          .numbers = build_numbers,
                                          .open = open_array,
                                          .close = close_array },
                             .items = SCM_EOL,
                             .outer = SCM_EOL,
                             .wants_strings = scm_is_true (strings) };
  struct catalog catalog;
  struct morph_run run;
  SCM metadata = SCM_EOL;

  run_init (&run, 1, NULL);
  guard_run (&run);
  gguf_parse (&run, &source, &builder.visitor, &catalog);
  check_file_run (&run, source_name (object));
  SCM tensors = describe_tensors (&catalog);
  scm_dynwind_end ();
  run_release (&run);
  for (SCM rest = builder.items; scm_is_pair (rest); rest = scm_cddr (rest))
    metadata = scm_acons (scm_cadr (rest), scm_car (rest), metadata);
  return scm_values_2 (tensors, metadata);
}
