/* The safetensors format, and the index of a file split into shards.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_FORMATS_WEIGHTS_SAFETENSORS_H
#define MORPH_FORMATS_WEIGHTS_SAFETENSORS_H

#include "formats/json.h"
#include "formats/weights/tensors.h"

extern const struct tensor_type safetensors_types[];

/* Fill in CATALOG from the header of SOURCE.  Returns that header,
   which holds the tensors' names and which the caller must drop; or null after
   a refusal.  */
json_t *safetensors_parse (struct morph_run *run, const struct source *source,
                           struct catalog *catalog);

/* The object of strings in a parsed HEADER, or null.  */
json_t *safetensors_metadata (const json_t *header);

/* Parse the index in SOURCE, and return it likewise.  Its "weight_map"
   maps names to files in or under the index's folder, and its "metadata" is an
   object, null or absent.  */
json_t *safetensors_parse_index (struct morph_run *run,
                                 const struct source *source);

#endif
