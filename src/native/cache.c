/* The cache of native code on disk.  It is a folder that only its owner can
   write to, and is always reached through a descriptor, so that nobody can put
   another in its place after the check.  compiler.h gives an entry's format.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "native/cache.h"

#include "config.h"
#include "core/layout.h"
#include "core/run.h"
#include "generate/target.h"
#include "native/compiler.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum
{
  MOST_BYTES = 64 << 20,
  MOST_ENTRY_BYTES = 8 << 20,
  /* A build that takes longer is given up, and what it left is removed.  */
  BUILD_SECONDS = 300,
  FILE_NAME_SIZE = ENTRY_NAME_SIZE + 8
};

static const char build_prefix[] = "build-";

static bool
fail (char *reason, const char *what, int error)
{
  snprintf (reason, REASON_SIZE, "%s%s%s", what, error ? ": " : "",
            error ? strerror (error) : "");
  return false;
}

bool
cache_key_init (struct cache_key *key, const struct text *source, char *reason)
{
  *key = (struct cache_key){ 0 };
  text_add (&key->text, "/* " PACKAGE_STRING ", ");
  if (!compiler_find (&key->compiler, &key->text))
    return fail (reason, "there is no C compiler", 0);
  text_add (&key->text, " */\n");
  write_for_host (&key->text, source);
  if (key->text.failed)
    return fail (reason, "cannot write the source", ENOMEM);
  snprintf (key->name, sizeof key->name, "%016" PRIx64 ".so",
            text_hash (&key->text));
  return true;
}

void
cache_key_release (struct cache_key *key)
{
  text_release (&key->compiler);
  text_release (&key->text);
}

/* Return a descriptor of the folder, which is made if CREATE; or -1.  */
static int
open_folder (bool create, char *reason)
{
  const char *base = getenv ("XDG_CACHE_HOME"), *home = getenv ("HOME");
  struct text path = { 0 };
  struct stat status;

  if (base && *base == '/')
    text_add (&path, "%s/guile-morph", base);
  else if (home && *home == '/')
    text_add (&path, "%s/.cache/guile-morph", home);
  if (!path.data)
    return fail (reason, "neither XDG_CACHE_HOME nor HOME is set", 0) - 1;

  for (char *end = path.data; create && (end = strchr (end + 1, '/'));)
    {
      *end = 0;
      mkdir (path.data, 0700);
      *end = '/';
    }
  int folder = create && mkdir (path.data, 0700) != 0 && errno != EEXIST
                   ? -1
                   : open (path.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0)
    fail (reason, "cannot open the cache", errno);
  else if (fstat (folder, &status) != 0 || status.st_uid != geteuid ()
           || status.st_mode & (S_IWGRP | S_IWOTH))
    {
      fail (reason, "others can write to the cache's folder", 0);
      close (folder);
      folder = -1;
    }
  text_release (&path);
  return folder;
}

/* The CRC that POSIX defines for `cksum'.  */
static uint32_t
checksum (const char *bytes, size_t size)
{
  uint32_t sum = 0;

  for (size_t i = 0, length = size; i < size || length > 0; i++)
    {
      sum ^= (uint32_t)(uint8_t)(i < size ? (size_t)bytes[i] : length) << 24;
      length >>= i < size ? 0 : 8;
      for (int bit = 0; bit < 8; bit++)
        sum = sum << 1 ^ (sum >> 31 ? 0x04c11db7 : 0);
    }
  return ~sum;
}

/* Whether the SIZE BYTES of an entry are whole, and were made from TEXT.  */
static bool
is_entry_of (const char *bytes, size_t size, const struct text *text)
{
  const char *end = size > 0 ? memrchr (bytes, '\n', size - 1) : NULL;
  size_t body = end ? (size_t)(end + 1 - bytes) : 0;
  char line[48];

  return body > text->length
         && memcmp (bytes + body - text->length, text->data, text->length) == 0
         && (size_t)snprintf (line, sizeof line, "%" PRIu32 " %zu\n",
                              checksum (bytes, body), body)
                == size - body
         && memcmp (line, bytes + body, size - body) == 0;
}

/* The loader would crash on a damaged library.  */
static bool
is_sound (int file, const struct cache_key *key)
{
  struct stat status;

  if (fstat (file, &status) != 0 || !S_ISREG (status.st_mode)
      || status.st_uid != geteuid () || status.st_mode & (S_IWGRP | S_IWOTH)
      || status.st_size > MOST_ENTRY_BYTES)
    return false;

  size_t size = (size_t)status.st_size;
  char *bytes = malloc (size + 1);
  bool sound = bytes && read (file, bytes, size) == status.st_size
               && is_entry_of (bytes, size, &key->text);
  free (bytes);
  return sound;
}

void *
cache_load (const struct cache_key *key)
{
  char reason[REASON_SIZE], path[32 + ENTRY_NAME_SIZE];
  int folder = open_folder (false, reason);
  void *library = NULL;

  if (folder < 0)
    return NULL;
  int file = openat (folder, key->name,
                     O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file >= 0 && is_sound (file, key))
    {
      /* The entries that go first are those that were used longest ago.  */
      futimens (file, NULL);
      snprintf (path, sizeof path, "/proc/self/fd/%d/%s", folder, key->name);
      library = dlopen (path, RTLD_NOW | RTLD_LOCAL);
    }
  if (file >= 0)
    close (file);
  close (folder);
  return library;
}

/* Remove the entries of LISTING that were last used before LIMIT, and what dead
   builds have left.  Returns the bytes of the others, and their *MEAN time.  */
static int64_t
sweep (DIR *listing, time_t limit, time_t *mean)
{
  int64_t bytes = 0, count = 0, times = 0;
  struct stat file;

  rewinddir (listing);
  for (struct dirent *entry; (entry = readdir (listing));)
    {
      const char *name = entry->d_name;
      bool is_build = strncmp (name, build_prefix, strlen (build_prefix)) == 0;

      if ((!is_build
           && strcmp (name + strspn (name, "0123456789abcdef"), ".so") != 0)
          || fstatat (dirfd (listing), name, &file, AT_SYMLINK_NOFOLLOW) != 0)
        continue;
      if (file.st_mtime < (is_build ? time (NULL) - BUILD_SECONDS : limit))
        unlinkat (dirfd (listing), name, 0);
      else if (!is_build)
        {
          bytes += file.st_size;
          times += file.st_mtime;
          count++;
        }
    }
  *mean = count > 0 ? times / count : 0;
  return bytes;
}

/* While the cache is too large, remove its older half.  */
static void
trim (int folder)
{
  DIR *listing = fdopendir (openat (folder, ".", O_RDONLY | O_CLOEXEC));
  time_t mean = 0;

  if (!listing)
    return;
  for (int round = 0;
       round < 8 && sweep (listing, mean + (round > 0), &mean) > MOST_BYTES;
       round++)
    ;
  closedir (listing);
}

static const char *
file_of (char *name, const struct build *build, const char *type)
{
  snprintf (name, FILE_NAME_SIZE, "%s.%s", build->stem, type);
  return name;
}

/* Returns 0 or an errno.  */
static int
write_source (int folder, const char *name, const struct text *text)
{
  int file
      = openat (folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0)
    return errno;

  ssize_t written = write (file, text->data, text->length);
  int error = written < 0 ? errno : (size_t)written < text->length ? ENOSPC : 0;
  return close (file) != 0 && !error ? errno : error;
}

bool
cache_start (struct build *build, const struct cache_key *key, char *reason)
{
  int folder = open_folder (true, reason);
  uint64_t number = (uint64_t)getpid ();
  char name[FILE_NAME_SIZE];

  if (folder < 0)
    return false;
  trim (folder);
  /* Other machines may share the folder.  */
  (void)!getrandom (&number, sizeof number, GRND_NONBLOCK);
  snprintf (build->stem, sizeof build->stem, "%s%016" PRIx64, build_prefix,
            number);
  build->start = seconds_now ();

  int error = write_source (folder, file_of (name, build, "c"), &key->text);
  if (error)
    fail (reason, "cannot write to the cache", error);
  else if ((error = compiler_start (key->compiler.data, folder, build->stem,
                                    key->name)))
    fail (reason, "cannot start the compiler", error);
  if (error)
    unlinkat (folder, name, 0);
  close (folder);
  return !error;
}

/* Set REASON to the first error in the log of BUILD, and remove that.  */
static void
read_complaint (int folder, const struct build *build, char *reason)
{
  char name[FILE_NAME_SIZE], log[1024] = "";
  int file
      = openat (folder, file_of (name, build, "log"), O_RDONLY | O_CLOEXEC);

  if (file < 0)
    {
      fail (reason, "cannot load what the compiler has built", 0);
      return;
    }
  (void)!read (file, log, sizeof log - 1);
  const char *error = strstr (log, "error:"), *line = error ? error : log;
  snprintf (reason, REASON_SIZE, "the compiler failed%s%.*s", *line ? ": " : "",
            (int)min64 ((int64_t)strcspn (line, "\n"), REASON_SIZE - 32), line);
  close (file);
  unlinkat (folder, name, 0);
}

bool
cache_has_ended (const struct build *build, char *reason)
{
  int folder = open_folder (false, reason);
  char name[FILE_NAME_SIZE];
  struct stat source;

  if (folder < 0)
    return true;
  bool ended = fstatat (folder, file_of (name, build, "c"), &source, 0) != 0;
  if (ended)
    read_complaint (folder, build, reason);
  else if ((ended = seconds_now () > build->start + BUILD_SECONDS))
    fail (reason, "the compiler did not end", 0);
  close (folder);
  return ended;
}
