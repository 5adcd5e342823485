/* A library to preload, which makes guile-morph's own requests for memory and
   threads fail on demand.  Those of Guile and of other libraries succeed.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* The C library's own names are reserved, those of parameters too.
   NOLINTBEGIN(*-reserved-identifier,*-declaration-parameter-name)  */

void *__libc_malloc (size_t size);
void *__libc_calloc (size_t count, size_t size);
void *__libc_realloc (void *memory, size_t size);
void *__libc_memalign (size_t alignment, size_t size);

static _Atomic int requests, first_failure, failures;

/* Let FIRST requests succeed, and the next COUNT fail.  Return the number of
   requests since the last call.  */
int fail_requests (int first, int count);

int
fail_requests (int first, int count)
{
  int made = requests;

  failures = 0;
  requests = 0;
  first_failure = first;
  failures = count;
  return made;
}

static bool
fails (const void *caller)
{
  Dl_info info;

  if (failures == 0 || !dladdr (caller, &info))
    return false;

  const char *name = strrchr (info.dli_fname, '/');
  if (!name || !strstr (name, "morph"))
    return false;

  int past = requests++ - first_failure;
  if (past < 0 || past >= failures)
    return false;
  errno = ENOMEM;
  return true;
}

#define FAILS fails (__builtin_return_address (0))

void *
malloc (size_t size)
{
  return FAILS ? NULL : __libc_malloc (size);
}

void *
calloc (size_t count, size_t size)
{
  return FAILS ? NULL : __libc_calloc (count, size);
}

void *
realloc (void *memory, size_t size)
{
  return FAILS ? NULL : __libc_realloc (memory, size);
}

void *
aligned_alloc (size_t alignment, size_t size)
{
  return FAILS ? NULL : __libc_memalign (alignment, size);
}

int
posix_memalign (void **place, size_t alignment, size_t size)
{
  void *memory = FAILS ? NULL : __libc_memalign (alignment, size);

  if (!memory)
    return ENOMEM;
  *place = memory;
  return 0;
}

void *
mmap (void *address, size_t size, int protection, int flags, int file,
      off_t offset)
{
  return FAILS ? MAP_FAILED
               : mmap64 (address, size, protection, flags, file, offset);
}

int
pthread_create (pthread_t *thread, const pthread_attr_t *attributes,
                void *(*start) (void *), void *argument)
{
  __typeof__ (pthread_create) *create = dlsym (RTLD_NEXT, "pthread_create");

  return FAILS ? EAGAIN : create (thread, attributes, start, argument);
}

/* NOLINTEND(*-reserved-identifier,*-declaration-parameter-name)  */
