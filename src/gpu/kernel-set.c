/* The table of a kernel set, over its driver and the kernels that have
   registered.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/driver.h"
#include "gpu/kernel.h"

#include <stdlib.h>
#include <string.h>

/* A kernel, or its epilogue.  */
struct part
{
  const struct gpu_kernel *definition; /* Null if there is no such part.  */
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

static struct gpu_kernel *definitions;

void
gpu_register_kernel (struct gpu_kernel *kernel)
{
  kernel->next = definitions;
  definitions = kernel;
}

static const char *
device_name (int index)
{
  return gpu_device (index)->about.name;
}

static size_t
capacity (int index)
{
  return (size_t)gpu_device (index)->about.memory_size;
}

static void *
allocate (int index, size_t size)
{
  struct gpu_device *device = gpu_start (index, NULL);

  /* Whatever uses this handle is refused, with a better reason than memory.  */
  if (gpu_is_forked ())
    return gpu_device (index);
  if (!device || size > (size_t)device->about.block_size)
    return NULL;

  /* Packed elements are written a word at a time.  */
  return driver_allocate (device,
                          (size_t)round_up ((int64_t)size, sizeof (uint32_t)));
}

static void
release (int index, void *memory)
{
  if (!gpu_is_forked ())
    driver_release (gpu_device (index), memory);
}

static enum morph_answer
copy (int index, void *memory, size_t offset, void *host, size_t size,
      int to_device, struct morph_run *run)
{
  struct gpu_device *device = gpu_start (index, run);

  /* What was computed after a fault must not be taken for a value.  */
  if (!device || (!to_device && faults_close (device, run) != MORPH_DONE))
    return MORPH_REFUSED;
  return driver_copy (device, memory, offset, host, size, to_device, run);
}

/* Each device has a context of its own, so only one can reach its memory.  */
static enum morph_answer
transfer (int to_index, void *to, size_t to_offset, int from_index, void *from,
          size_t from_offset, size_t size, struct morph_run *run)
{
  if (to_index != from_index)
    return MORPH_DECLINED;

  struct gpu_device *device = gpu_start (to_index, run);
  if (!device)
    return MORPH_REFUSED;
  return driver_transfer (device, to, to_offset, from, from_offset, size, run);
}

static void *
share (int index, void *memory, int32_t *type, int32_t *id)
{
  *type = driver_dlpack_type;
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
static const struct gpu_kernel *
find_definition (const struct gpu_device *device,
                 const struct morph_kernel *kernel)
{
  const struct gpu_kernel *found = definitions;

  while (found && strcmp (found->name, kernel->name) != 0)
    found = found->next;
  if (strcmp (kernel->name, gpu_fused.name) == 0)
    found = &gpu_fused;
  else if (!found || (kernel->program && !found->has_epilogue))
    return NULL;
  for (int k = 0; k < kernel->input_count + kernel->output_count; k++)
    if (!target_has_dtype (&device->target, kernel->layouts[k].dtype)
        || (dtype_is_narrow (kernel->layouts[k].dtype) && !found->takes_narrow))
      return NULL;
  return found->is_slow && found->is_slow (device, kernel) ? NULL : found;
}

static int
variant_of (const struct part *part, const struct gpu_device *device,
            const struct morph_kernel *kernel)
{
  return part->definition->variant ? part->definition->variant (device, kernel)
                                   : 0;
}

static enum morph_answer
prepare_part (struct part *part, const struct gpu_device *device,
              const struct morph_kernel *kernel, struct morph_run *run)
{
  enum morph_answer answer
      = part->definition->prepare (device, kernel, &part->source, &part->state);

  part->variant = variant_of (part, device, kernel);
  return answer == MORPH_REFUSED || part->source.failed
             ? gpu_lacks_memory (device, "write a kernel", run)
             : answer;
}

static enum morph_answer
prepare (int index, const struct morph_kernel *kernel, void **result,
         struct morph_run *run)
{
  const struct gpu_device *device = gpu_device (index);
  const struct gpu_kernel *definition = find_definition (device, kernel);
  if (!definition)
    return MORPH_DECLINED;

  struct prepared *p = malloc (sizeof *p);
  if (!p)
    return gpu_lacks_memory (device, "write a kernel", run);
  *p = (struct prepared){ .kernel = kernel,
                          .device = index,
                          .own.definition = definition };

  morph_run_take_sizes (run);
  enum morph_answer answer = prepare_part (&p->own, device, kernel, run);
  if (answer == MORPH_DONE && kernel->program && definition->has_epilogue)
    {
      p->epilogue.definition = &gpu_fused;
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
fit_part (struct part *first, struct gpu_call *call)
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
start_part (struct part *part, struct gpu_call call, bool is_sized)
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
  const struct gpu_device *device = call.device;
  call.device = device->smaller;
  if (call.device
      && prepare_part (&smaller, call.device, call.kernel, call.run)
             == MORPH_DONE)
    answer = start_part (&smaller, call, false);
  else
    answer = gpu_fails (device, "start a kernel",
                        "the driver allows it no work-item", call.run);
  release_part (&smaller);
  return answer;
}

static enum morph_answer
start (const void *opaque, const struct morph_binding *bindings,
       const struct morph_scalar *scalars, struct morph_run *run)
{
  struct prepared *p = (struct prepared *)opaque;
  struct gpu_call call = { .kernel = morph_run_kernel (run),
                           .bindings = bindings,
                           .scalars = scalars,
                           .device = gpu_start (p->device, run),
                           .run = run };
  bool is_sized = call.kernel != p->kernel;

  if (!call.device || start_part (&p->own, call, is_sized) != MORPH_DONE
      || (p->epilogue.definition
          && start_part (&p->epilogue, call, is_sized) != MORPH_DONE))
    return MORPH_REFUSED;
  return driver_flush (call.device, run);
}

static enum morph_answer
wait_for (int index, struct morph_run *run)
{
  struct gpu_device *device = gpu_start (index, run);

  if (!device)
    return MORPH_REFUSED;

  enum morph_answer answer = faults_close (device, run);
  return driver_finish (device, run) == MORPH_DONE ? answer : MORPH_REFUSED;
}

const struct morph_kernel_set morph_kernel_set
    = { .version = MORPH_KERNEL_SET_VERSION,
        .name = driver_kind,
        .open = gpu_open,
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
