/* Building programs, once for each device and source.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/programs.h"

#include "gpu/driver.h"

#include <stdlib.h>
#include <string.h>

struct program
{
  void *built;    /* The driver's.  */
  bool too_large; /* It needs smaller work-groups.  */
  /* The kernel that was last asked for, whose name is a literal.  */
  const char *name;
  void *kernel;
};

static void
drop_program (const struct gpu_device *device, struct program *program)
{
  if (program && program->built)
    driver_unload (device, program->built);
  free (program);
}

static struct program *
add_program (struct gpu_device *device, const struct text *source,
             struct morph_run *run)
{
  struct program *program = calloc (1, sizeof *program), *dropped = program;
  struct text whole = { 0 };

  write_whole (&whole, &device->target, source);
  if (program && !whole.failed)
    program->built
        = driver_build (device, whole.data, &program->too_large, run);
  text_release (&whole);
  if (program && program->built)
    dropped
        = cache_add (&device->programs, source->data, source->length, program);

  bool kept = dropped != program;
  drop_program (device, dropped);
  if (kept)
    return program;
  /* An earlier reason is kept.  */
  gpu_lacks_memory (device, "build a kernel", run);
  return NULL;
}

void *
gpu_build (const struct gpu_call *call, const char *name)
{
  struct gpu_device *device = call->device;
  const struct text *source = call->source;
  struct program *program
      = source->failed
            ? NULL
            : cache_find (&device->programs, source->data, source->length);

  if (!program && !(program = add_program (device, source, call->run)))
    return NULL;
  if (program->too_large)
    {
      *call->too_large = true;
      return NULL;
    }
  if (!program->kernel || strcmp (program->name, name) != 0)
    program->kernel = driver_find (device, program->built, name, call->run);
  program->name = name;
  return program->kernel;
}
