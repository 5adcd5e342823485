/* Text that grows, for writing source.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "generate/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Make room for COUNT more characters and a null.  */
static bool
reserve (struct text *text, size_t count)
{
  if (!text->failed && text->length + count >= text->capacity)
    {
      size_t capacity = 2 * (text->length + count) + 256;
      char *data = realloc (text->data, capacity);
      text->failed = !data;
      if (data)
        {
          text->data = data;
          text->capacity = capacity;
        }
    }
  return !text->failed;
}

void
text_add (struct text *text, const char *format, ...)
{
  va_list arguments;

  for (size_t count = 0; reserve (text, count);)
    {
      size_t room = text->capacity - text->length;
      va_start (arguments, format);
      count = (size_t)vsnprintf (text->data + text->length, room, format,
                                 arguments);
      va_end (arguments);
      if (count < room)
        {
          text->length += count;
          return;
        }
    }
}

void
text_append (struct text *text, const struct text *other)
{
  text->failed |= other->failed;
  if (other->data)
    text_add (text, "%s", other->data);
}

/* FNV-1a.  */
uint64_t
text_hash (const struct text *text)
{
  uint64_t hash = 0xcbf29ce484222325;

  for (size_t i = 0; i < text->length; i++)
    hash = (hash ^ (unsigned char)text->data[i]) * 0x100000001b3;
  return hash;
}

void
text_release (struct text *text)
{
  free (text->data);
  *text = (struct text){ 0 };
}
