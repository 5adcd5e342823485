/* How much of the machine the process may use.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/resources.h"

#include "core/layout.h"
#include "core/threads.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysinfo.h>
#include <unistd.h>

/* The number that the file of a control group at PATH starts with, divided by
   the second if it has one, and rounded up; but no more than MOST.  */
static int64_t
within_limit (const char *path, int64_t most)
{
  char line[64], *rest;
  FILE *file = fopen (path, "re");

  if (!file)
    return most;
  if (fgets (line, sizeof line, file))
    {
      int64_t limit = strtoll (line, &rest, 10);
      /* No limit is written as "max".  */
      if (rest > line && limit >= 0 && limit < INT64_MAX / 2)
        most = min64 (most, ceiling_quotient (
                                limit, max64 (strtoll (rest, NULL, 10), 1)));
    }
  (void)fclose (file);
  return most;
}

int
available_cpus (void)
{
  cpu_set_t set;
  int64_t cpus = sched_getaffinity (0, sizeof set, &set) == 0
                     ? CPU_COUNT (&set)
                     : sysconf (_SC_NPROCESSORS_ONLN);

  cpus = within_limit ("/sys/fs/cgroup/cpu.max", min64 (cpus, MAX_THREADS));
  return (int)max64 (cpus, 1);
}

size_t
available_memory (void)
{
  struct sysinfo info;

  if (sysinfo (&info) != 0)
    return SIZE_MAX / 4;
  return (size_t)(within_limit ("/sys/fs/cgroup/memory.max",
                                (int64_t)(info.totalram * info.mem_unit))
                  + within_limit ("/sys/fs/cgroup/memory.swap.max",
                                  (int64_t)(info.totalswap * info.mem_unit)));
}
