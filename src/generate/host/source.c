/* The source of one unit of native code.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "generate/host/nest.h"

#include <inttypes.h>
#include <stdlib.h>

int
source_function (struct host_source *source, void *function)
{
  for (int i = 0; i < source->function_count; i++)
    if (source->functions[i] == function)
      return i;

  void **functions = reallocarray (
      source->functions, (size_t)source->function_count + 1, sizeof function);
  if (!functions)
    {
      source->body.failed = true;
      return 0;
    }
  source->functions = functions;
  functions[source->function_count] = function;
  return source->function_count++;
}

void
source_finish (struct host_source *source, struct text *whole)
{
  text_append (whole, &source->head);
  text_append (whole, &source->body);
  text_release (&source->head);
  text_release (&source->body);
}

void
write_number (struct text *text, struct plan_number number)
{
  if (number.slot >= 0)
    text_add (text, "slot%d", number.slot);
  else
    text_add (text, "(int64_t)%" PRId64, number.value);
}
