/* How much of the machine the process may use.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/resources.h"

#include "core/layout.h"
#include "core/threads.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

static FILE *
open_in (const char *folder, const char *name)
{
  char path[PATH_MAX];

  return snprintf (path, sizeof path, "%s/%s", folder, name) < (int)sizeof path
             ? fopen (path, "re")
             : NULL;
}

/* Word INDEX, 0 or 1, of the file NAME in FOLDER, as a number.  No limit is
   written as "max" or -1; that, or no such file, gives INT64_MAX.  */
static int64_t
read_number (const char *folder, const char *name, int index)
{
  char words[2][32], *end;
  FILE *file = open_in (folder, name);

  if (!file)
    return INT64_MAX;
  int count = fscanf (file, "%31s %31s", words[0], words[1]);
  (void)fclose (file);
  int64_t number = index < count ? strtoll (words[index], &end, 10) : -1;
  return number < 0 || *end ? INT64_MAX : number;
}

static void
lower (int64_t *limit, const char *folder, const char *name)
{
  *limit = min64 (*limit, read_number (folder, name, 0));
}

static void
lower_cpus (int64_t *cpus, int64_t quota, int64_t period)
{
  if (quota < INT64_MAX && period > 0)
    *cpus = min64 (*cpus, (quota - 1) / period + 1);
}

/* Lower LIMITS to those of the group in FOLDER.  */
static void
read_group (struct cgroup_limits *limits, const char *folder)
{
  lower_cpus (&limits->cpus, read_number (folder, "cpu.max", 0),
              read_number (folder, "cpu.max", 1));
  lower (&limits->memory, folder, "memory.max");
  lower (&limits->swap, folder, "memory.swap.max");
  /* Version 1.  */
  lower_cpus (&limits->cpus, read_number (folder, "cpu.cfs_quota_us", 0),
              read_number (folder, "cpu.cfs_period_us", 0));
  lower (&limits->memory, folder, "memory.limit_in_bytes");
  lower (&limits->memory_and_swap, folder, "memory.memsw.limit_in_bytes");
}

/* Read the group at PATH and its ancestors, in the hierarchy of CONTROLLER.
   Folders may be missing: a container often has only its own group mounted, at
   the top.  */
static void
read_hierarchy (struct cgroup_limits *limits, const char *root,
                const char *controller, const char *path)
{
  char folder[PATH_MAX];
  int length = snprintf (folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root,
                         controller, path);

  /* A group outside the process's namespace is not under what it can see.  */
  if (length >= (int)sizeof folder || strncmp (path, "/..", 3) == 0)
    return;
  for (char *top = folder + length - strlen (path), *end = folder + length; end;
       end = strrchr (top, '/'))
    {
      *end = '\0';
      read_group (limits, folder);
    }
}

struct cgroup_limits
cgroup_limits (const char *root)
{
  struct cgroup_limits limits = { INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX };
  FILE *file = open_in (root, "proc/self/cgroup");
  char line[PATH_MAX];

  if (!file)
    return limits;
  /* A line is NUMBER:CONTROLLERS:PATH, with no controllers in version 2.  */
  while (fgets (line, sizeof line, file))
    {
      char *rest = line;
      strsep (&rest, ":");
      char *controllers = strsep (&rest, ":");
      const char *path = strsep (&rest, "\n");
      for (const char *name; path && (name = strsep (&controllers, ","));)
        if (!*name || strcmp (name, "cpu") == 0 || strcmp (name, "memory") == 0)
          read_hierarchy (&limits, root, name, path);
    }
  (void)fclose (file);
  return limits;
}

static int64_t
soft_limit (int resource)
{
  struct rlimit limit;

  return getrlimit (resource, &limit) == 0 && limit.rlim_cur < INT64_MAX
             ? (int64_t)limit.rlim_cur
             : INT64_MAX;
}

int64_t
address_space_limit (void)
{
  return min64 (soft_limit (RLIMIT_AS), soft_limit (RLIMIT_DATA));
}

int
available_cpus (void)
{
  cpu_set_t set;
  int64_t cpus = sched_getaffinity (0, sizeof set, &set) == 0
                     ? CPU_COUNT (&set)
                     : sysconf (_SC_NPROCESSORS_ONLN);

  cpus = min64 (min64 (cpus, MAX_THREADS), cgroup_limits ("").cpus);
  return (int)max64 (cpus, 1);
}

size_t
available_memory (void)
{
  struct cgroup_limits limits = cgroup_limits ("");
  struct sysinfo info;

  if (sysinfo (&info) != 0)
    return SIZE_MAX / 4;
  int64_t memory
      = min64 (limits.memory, (int64_t)info.totalram * info.mem_unit);
  int64_t swap = min64 (limits.swap, (int64_t)info.totalswap * info.mem_unit);
  return (size_t)min64 (min64 (memory + swap, limits.memory_and_swap),
                        address_space_limit ());
}
