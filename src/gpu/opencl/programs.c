/* Building OpenCL C, once for each device and source.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/opencl/programs.h"

#include <stdlib.h>
#include <string.h>

enum
{
  MOST_KERNELS = 16,
  NAME_SIZE = 64
};

/* The kernels of one source.  */
struct program
{
  cl_uint count;
  bool too_large; /* One of them needs smaller work-groups.  */
  cl_kernel kernels[MOST_KERNELS];
  char names[MOST_KERNELS][NAME_SIZE];
};

static void
drop_program (void *opaque)
{
  struct program *program = opaque;

  for (cl_uint i = 0; i < program->count; i++)
    clReleaseKernel (program->kernels[i]);
  free (program);
}

/* The text of the file that LINE includes, or null.  */
static const char *
included_text (const char *line)
{
  static const char directive[] = "#include \"";

  if (strncmp (line, directive, strlen (directive)) != 0)
    return NULL;
  line += strlen (directive);
  for (const struct opencl_file *file = opencl_files; file->name; file++)
    {
      size_t length = strlen (file->name);
      if (strncmp (line, file->name, length) == 0 && line[length] == '"')
        return file->text;
    }
  return NULL;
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

/* Refuse with the first error in PROGRAM's log.  */
static void
refuse_build (const struct opencl_device *device, cl_program program,
              struct morph_run *run)
{
  size_t size = 0;

  clGetProgramBuildInfo (program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL,
                         &size);
  char *log = calloc (size + 1, 1);
  if (log)
    clGetProgramBuildInfo (program, device->id, CL_PROGRAM_BUILD_LOG, size, log,
                           NULL);

  const char *error = log ? strstr (log, "error") : NULL;
  if (!error)
    error = log && *log ? log : "the driver gives no reason";
  morph_refuse (run, MORPH_ERROR_DEVICE, "cannot build a kernel for %s: %.*s",
                device->name, (int)strcspn (error, "\n"), error);
  free (log);
}

static cl_int
find_kernels (const struct opencl_device *device, struct program *program,
              cl_program built)
{
  cl_int status = clCreateKernelsInProgram (built, MOST_KERNELS,
                                            program->kernels, &program->count);
  if (status != CL_SUCCESS)
    program->count = 0;
  for (cl_uint i = 0; status == CL_SUCCESS && i < program->count; i++)
    {
      size_t most = 0;
      status = clGetKernelInfo (program->kernels[i], CL_KERNEL_FUNCTION_NAME,
                                NAME_SIZE, program->names[i], NULL);
      if (status == CL_SUCCESS)
        status = clGetKernelWorkGroupInfo (program->kernels[i], device->id,
                                           CL_KERNEL_WORK_GROUP_SIZE,
                                           sizeof most, &most, NULL);
      program->too_large |= most < (size_t)device->group;
    }
  return status;
}

static enum morph_answer
compile (const struct opencl_device *device, const char *whole,
         struct program *program, struct morph_run *run)
{
  const char *options = device->rounds_quotients
                            ? "-w -cl-fp32-correctly-rounded-divide-sqrt"
                            : "-w";
  cl_int status;
  cl_program built
      = clCreateProgramWithSource (device->context, 1, &whole, NULL, &status);

  if (built)
    {
      status = clBuildProgram (built, 1, &device->id, options, NULL, NULL);
      if (status == CL_SUCCESS)
        status = find_kernels (device, program, built);
      else if (status == CL_BUILD_PROGRAM_FAILURE)
        refuse_build (device, built, run);
      /* Its kernels keep it alive.  */
      clReleaseProgram (built);
    }
  return opencl_check (device, status, "build a kernel", run);
}

static struct program *
add_program (struct opencl_device *device, const struct text *source,
             struct morph_run *run)
{
  struct program *program = calloc (1, sizeof *program);
  struct text whole = { .failed = source->failed || !program };

  text_add (&whole, "#define GROUP %d\n#define SIDE %d\n#define HAS_F64 %d\n",
            device->group, device->side, device->has_f64);
  expand (&whole, "#include \"gpu/kernels/prelude.cl\"");
  if (!whole.failed)
    expand (&whole, source->data);

  bool built = program && !whole.failed
               && compile (device, whole.data, program, run) == MORPH_DONE;
  text_release (&whole);
  if (built
      && cache_add (&device->kernels, source->data, source->length, program,
                    drop_program))
    return program;
  if (program && !built)
    drop_program (program);
  /* An earlier reason is kept.  */
  opencl_check (device, CL_OUT_OF_HOST_MEMORY, "build a kernel", run);
  return NULL;
}

cl_kernel
opencl_build (const struct opencl_call *call, const char *name)
{
  struct opencl_device *device = call->device;
  const struct text *source = call->source;
  struct program *program
      = source->failed
            ? NULL
            : cache_find (&device->kernels, source->data, source->length);

  if (!program && !(program = add_program (device, source, call->run)))
    return NULL;
  if (program->too_large)
    {
      *call->too_large = true;
      return NULL;
    }
  for (cl_uint i = 0; i < program->count; i++)
    if (strcmp (program->names[i], name) == 0)
      return program->kernels[i];
  opencl_check (device, CL_INVALID_KERNEL_NAME, "find a kernel", call->run);
  return NULL;
}
