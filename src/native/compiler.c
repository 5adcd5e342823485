/* The system's C compiler.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "native/compiler.h"

#include "cpu/simd/variant.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

/* The source includes no header of the C library, and links to none.  */
#define FLAGS                                                                  \
  "-std=gnu11 -O3 -ffp-contract=off -fno-math-errno -fno-trapping-math "       \
  "-fno-strict-aliasing -fno-stack-protector -ffreestanding -fPIC -shared "    \
  "-nostdlib -pipe -s -Werror=implicit-function-declaration"

/* For each enum cpu_variant, from the Makefile.  */
extern const char *const variant_flags[];

/* Its arguments are the compiler, the variant's flags, the stem and the name.
   The shell ends at once, so its exit status is not needed: the application may
   reap children or ignore them.  */
static const char script[]
    = "(umask 077; ulimit -t 60\n"
      " { \"$1\" " FLAGS " $2 -o $3.so $3.c && cat $3.c >> $3.so &&\n"
      "   sum=$(cksum < $3.so) && echo \"$sum\" >> $3.so && mv $3.so $4\n"
      " } 2> $3.log && rm -f $3.log\n"
      " rm -f $3.so $3.c) &";

bool
compiler_find (struct text *program, struct text *identity)
{
  const char *name = getenv ("MORPH_CC"), *path = getenv ("PATH");
  struct stat file;
  struct utsname system;

  name = name && *name ? name : "cc";
  path = *name == '/' ? "/" : path ? path : "/usr/bin:/bin";
  for (size_t length; *path; path += length + (path[length] != 0))
    {
      length = strcspn (path, ":");
      program->length = 0;
      text_add (program, "%.*s/%s", (int)length - (*name == '/'), path,
                name + (*name == '/'));
      /* A relative folder would depend on where the process happens to be.  */
      if (*path == '/' && !program->failed && stat (program->data, &file) == 0
          && S_ISREG (file.st_mode) && access (program->data, X_OK) == 0
          && uname (&system) == 0)
        {
          text_add (identity, "compiler %jd %jd on %s: " FLAGS " %s",
                    (intmax_t)file.st_size, (intmax_t)file.st_mtime,
                    system.machine, variant_flags[cpu_variant]);
          return true;
        }
    }
  return false;
}

/* The compiler must not see the application's terminal, files or Ctrl-C.  */
static int
isolate (posix_spawn_file_actions_t *actions, posix_spawnattr_t *attributes,
         int folder)
{
  sigset_t all, none;

  sigfillset (&all);
  sigemptyset (&none);
  posix_spawnattr_setsigdefault (attributes, &all);
  posix_spawnattr_setsigmask (attributes, &none);
  posix_spawnattr_setflags (attributes, POSIX_SPAWN_SETSIGDEF
                                            | POSIX_SPAWN_SETSIGMASK
                                            | POSIX_SPAWN_SETSID);
  int error = posix_spawn_file_actions_addfchdir_np (actions, folder);
  for (int file = 0; file < 3 && !error; file++)
    error = posix_spawn_file_actions_addopen (actions, file, "/dev/null",
                                              O_RDWR, 0);
#if defined __GLIBC__ && __GLIBC__ == 2 && __GLIBC_MINOR__ >= 34
  if (!error)
    error = posix_spawn_file_actions_addclosefrom_np (actions, 3);
#endif
  return error;
}

int
compiler_start (const char *program, int folder, const char *stem,
                const char *name)
{
  const char *words[]
      = { "sh", "-c", script, "sh", program, variant_flags[cpu_variant],
          stem, name, NULL };
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  pid_t shell;

  posix_spawn_file_actions_init (&actions);
  posix_spawnattr_init (&attributes);
  int error = isolate (&actions, &attributes, folder);
  if (!error)
    error = posix_spawn (&shell, "/bin/sh", &actions, &attributes,
                         (char **)words, environ);
  while (!error && waitpid (shell, NULL, 0) < 0 && errno == EINTR)
    ;
  posix_spawnattr_destroy (&attributes);
  posix_spawn_file_actions_destroy (&actions);
  return error;
}
