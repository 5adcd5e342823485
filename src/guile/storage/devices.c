/* Kernel sets in shared libraries, and storage on their devices.  A long link
   tells when nothing can reach a block.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "guile/storage/devices.h"

#include "core/dtype.h"
#include "cpu/kernel.h"
#include "guile/extension.h"

#include <dlfcn.h>
#include <gc/gc.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct device_block *lent;

/* Release the blocks whose storage has died.  */
static void
sweep (void)
{
  struct device_block *ended = NULL;

  pthread_mutex_lock (&lock);
  for (struct device_block **place = &lent; *place;)
    {
      struct device_block *block = *place;
      if (block->link)
        place = &block->next;
      else
        {
          *place = block->next;
          block->next = ended;
          ended = block;
        }
    }
  pthread_mutex_unlock (&lock);

  while (ended)
    {
      struct device_block *block = ended;
      ended = block->next;
      device_release (block);
    }
}

static void
reclaim (void)
{
  GC_gcollect ();
  sweep ();
}

static void *
after_collection (void *hook_data, void *function_data, void *data)
{
  (void)hook_data, (void)function_data, (void)data;
  sweep ();
  return NULL;
}

static void
watch_collections (void)
{
  scm_c_hook_add (&scm_after_gc_c_hook, after_collection, NULL, 0);
}

SCM
device_storage_try (struct device *device, enum morph_dtype dtype,
                    int64_t count)
{
  if (count < 0 || count > INT64_MAX / 32)
    return SCM_BOOL_F;
  struct device_block *block
      = device_allocate (device, (size_t)count * dtype_size (dtype));
  if (!block)
    return SCM_BOOL_F;

  SCM storage = scm_from_pointer (block, NULL);
  block->link = block;
  GC_register_long_link (&block->link, SCM_UNPACK_POINTER (storage));
  pthread_mutex_lock (&lock);
  block->next = lent;
  lent = block;
  pthread_mutex_unlock (&lock);
  return storage;
}

struct morph_binding
device_storage_binding (SCM storage, const struct device *device)
{
  const struct device_block *block
      = SCM_POINTER_P (storage) ? SCM_POINTER_VALUE (storage) : NULL;

  if (!block || block->device != device)
    return (struct morph_binding){ 0 };
  return (struct morph_binding){ .memory = block->memory,
                                 .size = (int64_t)block->size };
}

void *
device_storage_share (SCM storage, int32_t *type, int32_t *id)
{
  const struct device_block *block = scm_to_pointer (storage);
  const struct device *device = block->device;

  if (!device->set->share)
    raise_error (MORPH_ERROR_DEVICE,
                 "the device %s %d does not share its memory\n"
                 "hint: move the array to the CPU with morph-place",
                 device->set->name, device->index);
  return device->set->share (device->index, block->memory, type, id);
}

static struct device *
new_device (const struct morph_kernel_set *set, int index)
{
  struct device *device = device_create (set, index);
  if (!device)
    raise_error (MORPH_ERROR_MEMORY, "cannot allocate a device");
  return device;
}

PRIMITIVE ("%host-device", 0, host_device, (void))
{
  struct device *device = new_device (&cpu_kernel_set, 0);
  device->is_host = true;
  return scm_from_pointer (device, NULL);
}

/* Let libraries that are loaded later find morph_refuse and its kin.  */
static void
publish_interface (void)
{
  Dl_info self;

  if (dladdr ((void *)morph_refuse, &self))
    dlopen (self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
}

static const char *
missing_member (const struct morph_kernel_set *set)
{
  const struct
  {
    const char *name;
    bool present;
  } members[] = { { "name", set->name && set->name[0] },
                  { "open", set->open },
                  { "device_name", set->device_name },
                  { "allocate", set->allocate },
                  { "release", set->release },
                  { "copy", set->copy },
                  { "prepare", set->prepare },
                  { "discard", set->discard },
                  { "run", set->run },
                  { "wait", set->wait } };

  for (size_t i = 0; i < sizeof members / sizeof *members; i++)
    if (!members[i].present)
      return members[i].name;
  return NULL;
}

/* Return (name . pointer) for the table in the shared library FILE, which stays
   loaded.  */
PRIMITIVE ("%load-kernel-set", 1, load_kernel_set, (SCM file))
{
  scm_dynwind_begin (0);
  char *path = scm_to_locale_string (file);
  scm_dynwind_free (path);

  publish_interface ();
  void *library = dlopen (path, RTLD_NOW | RTLD_LOCAL);
  if (!library)
    raise_error (MORPH_ERROR_IO, "cannot load a kernel set: %s", dlerror ());
  struct morph_kernel_set *set = dlsym (library, "morph_kernel_set");
  if (!set)
    raise_error (MORPH_ERROR_FORMAT,
                 "%s is no kernel set: it does not define morph_kernel_set",
                 path);
  if (set->version != MORPH_KERNEL_SET_VERSION)
    raise_error (MORPH_ERROR_UNSUPPORTED,
                 "%s was built for version %d of the kernel-set interface, "
                 "and this is version %d",
                 path, set->version, MORPH_KERNEL_SET_VERSION);
  if (missing_member (set))
    raise_error (MORPH_ERROR_FORMAT, "the kernel set in %s lacks `%s'", path,
                 missing_member (set));
  scm_dynwind_end ();
  return scm_cons (scm_string_to_symbol (scm_from_reason (set->name)),
                   scm_from_pointer (set, NULL));
}

/* Open the set at POINTER, and return (name . pointer) for each device.  */
PRIMITIVE ("%open-kernel-set", 1, open_kernel_set, (SCM pointer))
{
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  const struct morph_kernel_set *set = scm_to_pointer (pointer);
  struct morph_run run;
  int count = 0;

  pthread_once (&once, watch_collections);
  run_init (&run, 1, NULL);
  if (set->open (&count, &run) != MORPH_DONE)
    {
      morph_refuse (&run, MORPH_ERROR_DEVICE, "cannot open the kernel set %s",
                    set->name);
      raise_refusal (&run);
    }
  run_release (&run);

  SCM devices = SCM_EOL;
  for (int i = count - 1; i >= 0; i--)
    {
      struct device *device = new_device (set, i);
      const char *name = set->device_name (i);
      device->reclaim = reclaim;
      devices = scm_acons (scm_from_reason (name ? name : ""),
                           scm_from_pointer (device, NULL), devices);
    }
  return devices;
}

/* The list (live pooled peak), in bytes, of the device at POINTER.  */
PRIMITIVE ("%device-memory-stats", 1, device_memory_stats, (SCM pointer))
{
  struct device *device = scm_to_pointer (pointer);

  sweep ();
  pthread_mutex_lock (&device->lock);
  size_t live = device->live, pooled = device->pooled, peak = device->peak;
  pthread_mutex_unlock (&device->lock);
  return scm_list_3 (scm_from_size_t (live), scm_from_size_t (pooled),
                     scm_from_size_t (peak));
}
