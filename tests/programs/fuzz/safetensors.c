/* Fuzz the parsers of safetensors files and of their indexes.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/weights/safetensors.h"
#include "formats/checks.h"
#include "fuzz.h"

static void
check_strings (json_t *object)
{
  const char *key;
  json_t *value;

  json_object_foreach (object, key, value)
    assert (is_utf8 (key, strlen (key)) && json_is_string (value));
}

static void
parse_file (const char *bytes, int64_t size)
{
  struct catalog catalog;
  struct morph_run run;

  run_init (&run, 1, NULL);
  json_t *header
      = safetensors_parse (&run, &(struct source){ bytes, -1, size }, &catalog);
  if (header)
    {
      check_catalog (&catalog, size);
      check_strings (safetensors_metadata (header));
    }
  finish_run (&run, header != NULL);
  json_decref (header);
}

/* A header alone, behind its length, which mutations would seldom get right. */
static void
parse_header (const char *bytes, uint64_t size)
{
  const size_t data_size = 16;
  char *file = calloc (1, sizeof size + size + data_size);

  memcpy (file, &size, sizeof size);
  memcpy (file + sizeof size, bytes, size);
  parse_file (file, (int64_t)(sizeof size + size + data_size));
  free (file);
}

static void
parse_index (const char *bytes, int64_t size)
{
  struct morph_run run;

  run_init (&run, 1, NULL);
  json_t *index
      = safetensors_parse_index (&run, &(struct source){ bytes, -1, size });
  if (index)
    check_strings (json_object_get (index, "weight_map"));
  finish_run (&run, index != NULL);
  json_decref (index);
}

int
LLVMFuzzerTestOneInput (const char *bytes, size_t size)
{
  parse_file (bytes, (int64_t)size);
  if (size > 0 && bytes[0] == '{')
    {
      parse_header (bytes, size);
      parse_index (bytes, (int64_t)size);
    }
  return 0;
}
