/* How much of the machine the process may use.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CORE_RESOURCES_H
#define MORPH_CORE_RESOURCES_H

#include <stddef.h>
#include <stdint.h>

/* What the process's control groups and their ancestors allow, in version 1 or
   2.  Each is INT64_MAX if there is no limit.  */
struct cgroup_limits
{
  int64_t cpus; /* The quota, rounded up.  */
  int64_t memory, swap, memory_and_swap;
};

/* ROOT stands before each file's absolute name: "" for the system's own.  */
struct cgroup_limits cgroup_limits (const char *root);

/* The bytes that the process may map, by `ulimit -v' and `ulimit -d'.  */
int64_t address_space_limit (void);

/* The number of CPUs, by affinity and the control groups' quotas.  */
int available_cpus (void);

/* The bytes of memory and swap, within all the limits above.  */
size_t available_memory (void);

#endif
