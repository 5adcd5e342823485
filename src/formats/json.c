/* JSON, read by Jansson within limits.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/json.h"

enum
{
  DEPTH_LIMIT = 64,
  VALUE_LIMIT = 2000000
};

/* Jansson takes up to 80 times the memory of its input and cannot be
   interrupted, so the values are counted first.  */
static enum morph_answer
check_limits (struct morph_run *run, const char *bytes, size_t size,
              const char *what)
{
  int64_t depth = 0, values = 0;
  bool quoted = false;

  for (size_t i = 0; i < size; i++)
    {
      char c = bytes[i];
      if (c == '"')
        quoted = !quoted;
      else if (quoted)
        i += c == '\\';
      else if (c == '[' || c == '{')
        depth++, values++;
      else if (c == ']' || c == '}')
        depth--;
      else
        values += c == ',';

      if (depth > DEPTH_LIMIT)
        return morph_refuse (run, MORPH_ERROR_FORMAT,
                             "the %s is nested deeper than the limit of %d",
                             what, DEPTH_LIMIT);
      if (values > VALUE_LIMIT)
        return morph_refuse (run, MORPH_ERROR_FORMAT,
                             "the %s has more than the limit of %d values",
                             what, VALUE_LIMIT);
    }
  return MORPH_DONE;
}

json_t *
parse_json_object (struct morph_run *run, const char *bytes, size_t size,
                   const char *what)
{
  if (check_limits (run, bytes, size, what) != MORPH_DONE)
    return NULL;

  json_error_t error;
  json_t *root = json_loadb (bytes, size,
                             JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
  if (json_is_object (root))
    return root;
  if (root)
    morph_refuse (run, MORPH_ERROR_FORMAT, "the %s is not a JSON object", what);
  else
    morph_refuse (run, MORPH_ERROR_FORMAT,
                  "the %s is not valid JSON: %s (line %d, column %d)", what,
                  error.text, error.line, error.column);
  json_decref (root);
  return NULL;
}
