/* JSON, read by Jansson within limits.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_FORMATS_JSON_H
#define MORPH_FORMATS_JSON_H

#include "core/run.h"

#include <jansson.h>

/* Parse the SIZE BYTES of an object, which errors call WHAT.  Returns a
   reference that the caller must drop, or null after a refusal.  The limits
   make it safe to walk by recursion.  */
json_t *parse_json_object (struct morph_run *run, const char *bytes,
                           size_t size, const char *what);

#endif
