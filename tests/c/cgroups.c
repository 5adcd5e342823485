/* The limits of control groups, read from mock trees of files.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/resources.h"

#include <ftw.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define NONE INT64_MAX
#define SELF "proc/self/cgroup"
#define TOP "sys/fs/cgroup/"

static const struct example
{
  const char *name;
  struct cgroup_limits expected;
  const char *files[10][2];
} examples[] = {
  { "without control groups there is no limit",
    { NONE, NONE, NONE, NONE },
    { { NULL } } },
  { "in version 2, each limit is the least among a group and its ancestors",
    { 2, 1000, 0, NONE },
    { { SELF, "0::/a/b:c/d\n" },
      { TOP "a/memory.max", "1000\n" },
      { TOP "a/cpu.max", "400000 100000\n" },
      { TOP "a/b:c/memory.max", "3000\n" },
      { TOP "a/b:c/cpu.max", "150000 100000\n" },
      { TOP "a/b:c/d/memory.max", "max\n" },
      { TOP "a/b:c/d/cpu.max", "max 100000\n" },
      { TOP "a/b:c/d/memory.swap.max", "0\n" },
      { TOP "a/other/memory.max", "5\n" } } },
  { "a container's own group may be the root",
    { 1, 4096, NONE, NONE },
    { { SELF, "0::/\n" },
      { TOP "memory.max", "4096\n" },
      { TOP "cpu.max", "5000 100000\n" } } },
  { "in version 1, each controller has its own path",
    { 3, 2000, NONE, 2500 },
    { { SELF, "5:pids:/p\n4:memory:/m/n\n2:cpuacct,cpu:/c/d\n0::/\n" },
      { TOP "memory/m/memory.limit_in_bytes", "2000\n" },
      { TOP "memory/m/n/memory.limit_in_bytes", "9223372036854771712\n" },
      { TOP "memory/m/n/memory.memsw.limit_in_bytes", "2500\n" },
      { TOP "memory/c/memory.limit_in_bytes", "5\n" },
      { TOP "cpu/c/cpu.cfs_quota_us", "150000\n" },
      { TOP "cpu/c/cpu.cfs_period_us", "50000\n" },
      { TOP "cpu/c/d/cpu.cfs_quota_us", "-1\n" },
      { TOP "cpu/c/d/cpu.cfs_period_us", "100000\n" } } },
  { "a container may see the host's path, and only its own group",
    { NONE, 7000, NONE, NONE },
    { { SELF, "4:memory:/docker/abc\n" },
      { TOP "memory/memory.limit_in_bytes", "7000\n" } } },
  { "a group outside the namespace does not have its root's limits",
    { NONE, NONE, NONE, NONE },
    { { SELF, "0::/../b\n" }, { TOP "memory.max", "5\n" } } },
  { "malformed files set no limit",
    { NONE, NONE, NONE, NONE },
    { { SELF, "nonsense\n\n1:cpu\n0::/a" },
      { TOP "a/memory.max", "" },
      { TOP "a/memory.swap.max", "12kB" },
      { TOP "a/cpu.max", "100 0" } } },
};

static void
write_file (const char *root, const char *name, const char *text)
{
  char path[200];

  (void)snprintf (path, sizeof path, "%s/%s", root, name);
  for (char *slash = path; (slash = strchr (slash + 1, '/')); *slash = '/')
    {
      *slash = '\0';
      mkdir (path, 0700);
    }
  FILE *file = fopen (path, "w");
  if (!file || fputs (text, file) < 0 || fclose (file) != 0)
    abort ();
}

static int
remove_entry (const char *path, const struct stat *status, int type,
              struct FTW *place)
{
  (void)status, (void)type, (void)place;
  return remove (path);
}

static bool
holds (const struct example *example)
{
  char root[] = "cgroups-XXXXXX";

  if (!mkdtemp (root))
    return false;
  for (int i = 0; example->files[i][0]; i++)
    write_file (root, example->files[i][0], example->files[i][1]);
  struct cgroup_limits limits = cgroup_limits (root);
  nftw (root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
  return memcmp (&limits, &example->expected, sizeof limits) == 0;
}

int
main (void)
{
  int status = EXIT_SUCCESS;

  for (size_t i = 0; i < sizeof examples / sizeof *examples; i++)
    {
      bool passed = holds (&examples[i]);
      printf ("%s %s\n", passed ? "PASS" : "FAIL", examples[i].name);
      if (!passed)
        status = EXIT_FAILURE;
    }
  return status;
}
