/* The dialects, and joining a source with the files that it includes.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "generate/target.h"

#include <string.h>

const struct dialect opencl_dialect
    = { .name = "OpenCL", .prelude = "generate/dialects/opencl.cl" };

const struct dialect cuda_dialect
    = { .name = "CUDA", .prelude = "generate/dialects/cuda.cu" };

/* The text of the file whose name is the LENGTH bytes at NAME, or null.  */
static const char *
file_text (const char *name, size_t length)
{
  for (const struct source_file *file = source_files; file->name; file++)
    if (strncmp (name, file->name, length) == 0 && !file->name[length])
      return file->text;
  return NULL;
}

/* The text of the file that LINE includes, or null.  */
static const char *
included_text (const char *line)
{
  static const char directive[] = "#include \"";

  if (strncmp (line, directive, strlen (directive)) != 0)
    return NULL;
  line += strlen (directive);
  return file_text (line, strcspn (line, "\""));
}

/* Add SOURCE to WHOLE, with the files that it includes in their places.  */
static void
expand (struct text *whole, const char *source)
{
  while (*source)
    {
      size_t length = strcspn (source, "\n");
      const char *included = included_text (source);

      if (included)
        expand (whole, included);
      else
        text_add (whole, "%.*s\n", (int)length, source);
      source += length + (source[length] != 0);
    }
}

void
write_whole (struct text *whole, const struct target *target,
             const struct text *source)
{
  const char *prelude = target->dialect->prelude;

  text_add (whole,
            "#define GROUP %d\n#define SIDE %d\n"
            "#define HAS_F64 %d\n#define IS_PROCESSOR %d\n",
            target->group, target->side, target->has_f64, target->is_processor);
  expand (whole, file_text (prelude, strlen (prelude)));
  expand (whole, "#include \"generate/library/prelude.cl\"");
  whole->failed |= source->failed;
  if (!whole->failed)
    expand (whole, source->data);
}

void
write_for_host (struct text *whole, const struct text *source)
{
  expand (whole, "#include \"generate/dialects/host.h\"");
  text_append (whole, source);
}
