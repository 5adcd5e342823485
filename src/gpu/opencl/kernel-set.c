/* The OpenCL kernel set: the table, over the kernels that have registered.  A
   block of memory is a cl_mem.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/opencl/fused/fused.h"

#include <guile-morph/dlpack.h>
#include <stdlib.h>
#include <string.h>

/* A kernel, or its epilogue.  */
struct part
{
  const struct opencl_kernel *definition; /* Null if there is no such part.  */
  struct text source;
  void *state;
  int variant;
  /* In the first variant, the latest one; in the others, the one before.  */
  _Atomic (struct part *) other;
};

struct prepared
{
  const struct morph_kernel *kernel;
  int device;
  struct part own, epilogue;
};

static struct opencl_kernel *definitions;

void
opencl_register_kernel (struct opencl_kernel *kernel)
{
  kernel->next = definitions;
  definitions = kernel;
}

static const char *
device_name (int index)
{
  return opencl_device (index)->name;
}

static size_t
capacity (int index)
{
  return (size_t)opencl_device (index)->memory_size;
}

static void *
allocate (int index, size_t size)
{
  struct opencl_device *device = opencl_start (index, NULL);

  /* Whatever uses this handle is refused, with a better reason than memory.  */
  if (opencl_is_forked ())
    return opencl_device (index);
  if (!device || size > (size_t)device->block_size)
    return NULL;

  /* Packed elements are written a word at a time.  */
  size = (size_t)round_up ((int64_t)size, sizeof (cl_uint));

  /* Drivers put off finding the memory.  Asking for it now lets the executor
     free some and try again, where a kernel could only fail.  */
  cl_mem memory = clCreateBuffer (device->context, 0, size, NULL, NULL);
  if (memory
      && clEnqueueMigrateMemObjects (device->queue, 1, &memory,
                                     CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0,
                                     NULL, NULL)
             != CL_SUCCESS)
    {
      clReleaseMemObject (memory);
      return NULL;
    }
  return memory;
}

static void
release (int index, void *memory)
{
  (void)index;
  if (!opencl_is_forked ())
    clReleaseMemObject (memory);
}

static enum morph_answer
copy (int index, void *memory, size_t offset, void *host, size_t size,
      int to_device, struct morph_run *run)
{
  struct opencl_device *device = opencl_start (index, run);

  /* What was computed after a fault must not be taken for a value.  */
  if (!device || (!to_device && faults_close (device, run) != MORPH_DONE))
    return MORPH_REFUSED;
  return opencl_check (
      device,
      to_device ? clEnqueueWriteBuffer (device->queue, memory, CL_TRUE, offset,
                                        size, host, 0, NULL, NULL)
                : clEnqueueReadBuffer (device->queue, memory, CL_TRUE, offset,
                                       size, host, 0, NULL, NULL),
      "copy an array", run);
}

/* Each device has a context of its own, so only one can reach its memory.  */
static enum morph_answer
transfer (int to_index, void *to, size_t to_offset, int from_index, void *from,
          size_t from_offset, size_t size, struct morph_run *run)
{
  if (to_index != from_index)
    return MORPH_DECLINED;

  struct opencl_device *device = opencl_start (to_index, run);
  if (!device)
    return MORPH_REFUSED;
  return opencl_check (device,
                       clEnqueueCopyBuffer (device->queue, from, to,
                                            from_offset, to_offset, size, 0,
                                            NULL, NULL),
                       "copy an array", run);
}

static void *
share (int index, void *memory, int32_t *type, int32_t *id)
{
  *type = MORPH_DL_OPENCL;
  *id = index;
  return memory;
}

static void
release_part (struct part *part)
{
  if (part->other)
    release_part (part->other);
  free (part->other);
  text_release (&part->source);
  free (part->state);
}

static void
discard (void *opaque)
{
  struct prepared *prepared = opaque;

  release_part (&prepared->own);
  release_part (&prepared->epilogue);
  free (prepared);
}

/* The definition that takes KERNEL on DEVICE, or null.  */
static const struct opencl_kernel *
find_definition (const struct opencl_device *device,
                 const struct morph_kernel *kernel)
{
  const struct opencl_kernel *found = definitions;

  while (found && strcmp (found->name, kernel->name) != 0)
    found = found->next;
  if (!found
      || (kernel->program && !found->has_epilogue && found->run != fused_run))
    return NULL;
  for (int k = 0; k < kernel->input_count + kernel->output_count; k++)
    if (!opencl_has_dtype (device, kernel->layouts[k].dtype)
        || (dtype_is_narrow (kernel->layouts[k].dtype) && !found->takes_narrow))
      return NULL;
  return found->is_slow && found->is_slow (device, kernel) ? NULL : found;
}

static int
variant_of (const struct part *part, const struct opencl_device *device,
            const struct morph_kernel *kernel)
{
  return part->definition->variant ? part->definition->variant (device, kernel)
                                   : 0;
}

static enum morph_answer
prepare_part (struct part *part, const struct opencl_device *device,
              const struct morph_kernel *kernel, struct morph_run *run)
{
  enum morph_answer answer
      = part->definition->prepare (device, kernel, &part->source, &part->state);

  part->variant = variant_of (part, device, kernel);
  return answer == MORPH_REFUSED || part->source.failed ? opencl_check (
             device, CL_OUT_OF_HOST_MEMORY, "write a kernel", run)
                                                        : answer;
}

static enum morph_answer
prepare (int index, const struct morph_kernel *kernel, void **result,
         struct morph_run *run)
{
  static const struct opencl_kernel epilogue
      = { .prepare = fused_prepare, .run = fused_run, .fit = fused_fit };
  const struct opencl_device *device = opencl_device (index);
  const struct opencl_kernel *definition = find_definition (device, kernel);
  if (!definition)
    return MORPH_DECLINED;

  struct prepared *p = malloc (sizeof *p);
  if (!p)
    return opencl_check (device, CL_OUT_OF_HOST_MEMORY, "write a kernel", run);
  *p = (struct prepared){ .kernel = kernel,
                          .device = index,
                          .own.definition = definition };

  morph_run_take_sizes (run);
  enum morph_answer answer = prepare_part (&p->own, device, kernel, run);
  if (answer == MORPH_DONE && kernel->program && definition->has_epilogue)
    {
      p->epilogue.definition = &epilogue;
      answer = prepare_part (&p->epilogue, device, kernel, run);
    }
  if (answer == MORPH_DONE)
    *result = p;
  else
    discard (p);
  return answer;
}

/* Give CALL the source and the state of FIRST's variant for its sizes, or
   return false if there can be none.  */
static bool
fit_part (struct part *first, struct opencl_call *call)
{
  struct part *part = first, *latest = first->other;
  int variant = variant_of (first, call->device, call->kernel);

  for (struct part *next = latest; part; next = next ? next->other : NULL)
    {
      call->source = &part->source;
      call->state = part->state;
      if (part->variant == variant
          && (!part->definition->fit || part->definition->fit (call)))
        return true;
      part = next;
    }

  if (!(part = calloc (1, sizeof *part)))
    return false;
  part->definition = first->definition;
  if (prepare_part (part, call->device, call->kernel, call->run) != MORPH_DONE)
    {
      release_part (part);
      free (part);
      return false;
    }
  do
    part->other = latest;
  while (!atomic_compare_exchange_weak (&first->other, &latest, part));
  call->source = &part->source;
  call->state = part->state;
  return true;
}

/* Only when it has built a kernel can a driver say how large its work-groups
   may be.  If they must be smaller, write the kernel again for those.  */
static enum morph_answer
start_part (struct part *part, struct opencl_call call, bool is_sized)
{
  bool too_large = false;

  call.source = &part->source;
  call.state = part->state;
  call.too_large = &too_large;
  if (is_sized && !fit_part (part, &call))
    return MORPH_REFUSED;
  enum morph_answer answer = part->definition->run (&call);
  if (!too_large)
    return answer;

  struct part smaller = { .definition = part->definition };
  const struct opencl_device *device = call.device;
  call.device = device->smaller;
  if (call.device
      && prepare_part (&smaller, call.device, call.kernel, call.run)
             == MORPH_DONE)
    answer = start_part (&smaller, call, false);
  else
    answer = opencl_check (device, CL_INVALID_WORK_GROUP_SIZE, "start a kernel",
                           call.run);
  release_part (&smaller);
  return answer;
}

static enum morph_answer
start (const void *opaque, const struct morph_binding *bindings,
       const struct morph_scalar *scalars, struct morph_run *run)
{
  struct prepared *p = (struct prepared *)opaque;
  struct opencl_call call = { .kernel = morph_run_kernel (run),
                              .bindings = bindings,
                              .scalars = scalars,
                              .device = opencl_start (p->device, run),
                              .run = run };
  bool is_sized = call.kernel != p->kernel;

  if (!call.device || start_part (&p->own, call, is_sized) != MORPH_DONE
      || (p->epilogue.definition
          && start_part (&p->epilogue, call, is_sized) != MORPH_DONE))
    return MORPH_REFUSED;
  return opencl_check (call.device, clFlush (call.device->queue),
                       "start a kernel", run);
}

static enum morph_answer
wait_for (int index, struct morph_run *run)
{
  struct opencl_device *device = opencl_start (index, run);

  if (!device)
    return MORPH_REFUSED;

  enum morph_answer answer = faults_close (device, run);
  cl_int status = clFinish (device->queue);
  return answer == MORPH_DONE
             ? opencl_check (device, status, "run a kernel", run)
             : answer;
}

const struct morph_kernel_set morph_kernel_set
    = { .version = MORPH_KERNEL_SET_VERSION,
        .name = "opencl",
        .open = opencl_open,
        .device_name = device_name,
        .capacity = capacity,
        .allocate = allocate,
        .release = release,
        .copy = copy,
        .transfer = transfer,
        .share = share,
        .prepare = prepare,
        .discard = discard,
        .run = start,
        .wait = wait_for };
